"""How close each response is to each prompt, for the test that they belong together."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from groundlens_ops.arrays import Floats
from groundlens_ops.detectors.measurements import Measurements
from groundlens_ops.detectors.words import split_words

# More rows than this add no useful power, and the cost is quadratic.
MOST_ROWS = 600


def closeness(rows: pa.Table, measured: Measurements) -> Floats | None:
    """(responses, prompts): the cosine, plus the share of the response's rare words in the prompt.

    Words still tell where vectors do not: for an answer that is one name, or in a language that
    the encoder does not know. None where all prompts are the same.
    """
    contexts = pc.binary_join(rows["context"], "\n")
    prompts = pc.binary_join_element_wise(rows["question"], contexts, "\n").to_pylist()
    if len(set(prompts)) < 2:
        return None
    uses = _incidence(rows["response"].to_pylist() + prompts)
    in_response, in_prompt = uses[: len(prompts)], uses[len(prompts) :]
    rarity = np.log((1 + len(prompts)) / (0.5 + in_prompt.sum(axis=0)))
    shared = ((in_response * rarity) @ in_prompt.T).toarray()
    return measured.response @ measured.prompt.T + shared / (in_response @ rarity)[:, None]


def _incidence(texts: Sequence[str]) -> Any:
    """A sparse (texts, stems) matrix of ones."""
    from scipy.sparse import csr_array

    found = {text: np.unique(split_words(text).stem) for text in set(texts)}
    stems = [found[text] for text in texts]
    columns = np.unique(np.concatenate(stems), return_inverse=True)[1]
    return csr_array((np.ones(len(columns)), columns, np.cumsum([0, *map(len, stems)])))
