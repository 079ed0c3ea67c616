"""Make the lexicon: common English words, each put through MiniLM alone."""

import re
from collections import Counter
from collections.abc import Iterable

import numpy as np
from sentence_transformers import SentenceTransformer
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA

from groundlens_ops.config import DEFAULT_MODEL
from groundlens_ops.detectors.spelling import base_forms
from groundlens_ops.geometry.distances import unit

# These keep the file near 300 KB.
_WORDS, _COMPONENTS, _BYTES_A_WORD = 13_500, 128, 16
# So many of the commonest words get an entry even if they are names, or forms of another word.
_KEPT_ANYWAY = 2_000
# A word that fewer of the texts have may belong to just one source.
_FEWEST_TEXTS = 4


def make_lexicon(texts: Iterable[str]) -> dict[str, np.ndarray]:
    """Each vector is compressed by product quantisation: a byte for each eight components."""
    model = SentenceTransformer(DEFAULT_MODEL, device="cpu")
    vocabulary = model.tokenizer.get_vocab()
    words = _choose_words(sorted(vocabulary, key=vocabulary.get), texts)
    vectors = model.encode(words, batch_size=512)
    vectors = unit(PCA(_COMPONENTS, svd_solver="full").fit_transform(vectors))
    parts = [
        KMeans(256, n_init=1, random_state=0).fit(vectors[:, part::_BYTES_A_WORD])
        for part in range(_BYTES_A_WORD)
    ]
    codebooks = np.stack([part.cluster_centers_ for part in parts])
    return {
        "words": np.frombuffer(" ".join(words).encode(), np.uint8),
        "codes": np.column_stack([part.labels_ for part in parts]).astype(np.uint8),
        "codebooks": np.round(codebooks * 127 / np.abs(codebooks).max()).astype(np.int8),
    }


def _choose_words(tokens: list[str], texts: Iterable[str]) -> list[str]:
    """Return the words that are common in the model's vocabulary or in the texts, commonest first.

    The vocabulary comes from books and an encyclopedia. It lacks many everyday words, and has many
    names, which need no vector since they match whole.
    """
    # It lists the single letters, and then its words from the commonest on.
    known = ["a", "i", "s", "t", *(token for token in tokens if re.fullmatch("[a-z]{2,}", token))]
    uses = Counter(
        word for text in texts for word in sorted(set(re.findall(r"\b[a-z]{2,}\b", text)))
    )
    ranks = {word: rank for rank, word in enumerate(known) if rank < _KEPT_ANYWAY or word in uses}
    for rank, (word, count) in enumerate(uses.most_common()):
        if count >= _FEWEST_TEXTS:
            # The texts are narrow, so they count for less than the vocabulary does.
            ranks[word] = min(ranks.get(word, len(tokens)), 3 * rank + 500)
    chosen: dict[str, None] = {}
    for word in sorted(ranks, key=ranks.__getitem__):
        if len(chosen) < _KEPT_ANYWAY or chosen.keys().isdisjoint(base_forms(word)):
            chosen[word] = None
    return list(chosen)[:_WORDS]
