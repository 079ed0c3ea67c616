"""Test that the reference's responses belong to their prompts, and were not joined wrongly."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from groundlens_ops.arrays import Floats, Mask
from groundlens_ops.calibration.candidate import Candidate
from groundlens_ops.detectors.direction import PairVectors
from groundlens_ops.detectors.words import split_words
from groundlens_ops.geometry import heldout, significance
from groundlens_ops.geometry.significance import Estimate

# More rows than this add no useful power, and the cost is quadratic.
_MOST_ROWS = 600


def pairing_test(
    candidate: Candidate, verified: Mask, rng: np.random.Generator
) -> tuple[float, Estimate | None]:
    """Return the p-value, and the mean rank of a response's own prompt among the others.

    With only one group or one prompt there is nothing to test, and no rank.
    """
    sample = rng.permutation(np.flatnonzero(verified))[:_MOST_ROWS]
    if len(np.unique(candidate.examples.groups[verified])) < 2:
        return 1.0, None
    closeness = _closeness(candidate.examples.rows.take(sample), candidate.measured[sample].vectors)
    if closeness is None:
        return 1.0, None
    groups = heldout.recode(candidate.examples.groups[sample])
    return significance.pairing_p_value(closeness, groups, rng), significance.mean_rank(
        closeness, groups
    )


def _closeness(rows: pa.Table, vectors: PairVectors) -> Floats | None:
    """Return (responses, prompts): the cosine, plus the share of the response's rare words.

    Shared words still tell where vectors do not: for an answer that is one name, or in a language
    that the encoder does not know. None where all prompts are the same.
    """
    contexts = pc.binary_join(rows["context"], "\n")
    prompts = pc.binary_join_element_wise(rows["question"], contexts, "\n").to_pylist()
    if len(set(prompts)) < 2:
        return None
    uses = _stems_by_text(rows["response"].to_pylist() + prompts)
    in_response, in_prompt = uses[: len(prompts)], uses[len(prompts) :]
    rarity = np.log((1 + len(prompts)) / (0.5 + in_prompt.sum(axis=0)))
    shared = ((in_response * rarity) @ in_prompt.T).toarray()
    # An answer of signs alone has no words to share.
    total = np.maximum(in_response @ rarity, np.finfo(float).tiny)
    return vectors.response @ vectors.prompt.T + shared / total[:, None]


def _stems_by_text(texts: Sequence[str]) -> Any:
    """Return a sparse (texts, stems) matrix, with a 1 where a text has a stem."""
    from scipy.sparse import csr_array

    stems = functools.cache(lambda text: np.unique(split_words([text]).traits["prefix"]))
    found = list(map(stems, texts))
    distinct, columns = np.unique(np.concatenate(found), return_inverse=True)
    starts = np.cumsum([0, *map(len, found)])
    return csr_array((np.ones(len(columns)), columns, starts), (len(texts), len(distinct)))
