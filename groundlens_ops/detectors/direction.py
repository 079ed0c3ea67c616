"""Direction: does the answer move away from its question as the domain's verified answers do?

It needs no context, so it judges every row. It checks no facts, but it finds two kinds of answer
that are none: the question given back, and words without order.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from groundlens_ops.arrays import Floats, Ints, Mask
from groundlens_ops.config import EncoderSettings
from groundlens_ops.detectors.arrow_columns import vector_column, vectors_in
from groundlens_ops.detectors.batch import Batch
from groundlens_ops.detectors.claims import is_echo
from groundlens_ops.detectors.protocol import Detector, Signals, State, Weighting
from groundlens_ops.detectors.word_order import OUT_OF_ORDER, is_scrambled
from groundlens_ops.detectors.words import Words, split_words
from groundlens_ops.encoding import load_encoder
from groundlens_ops.geometry import heldout, indices, vmf
from groundlens_ops.geometry.distances import ZERO_LENGTH, cosine_similarity, unit

# Added to an answer's length, so that one name in a three-word answer is no third of it.
_WORDS_ASSUMED = 10


class Direction(Detector):
    """Its signals:

    dgi          The cosine between the step from question to response, and the domain's mean step.
    typicality   The cosine between the response and the mean verified response.
    unsourced    Lower the more names and numbers the response has that the question lacks.
    to_question, to_context, relevance
                 The response's cosine with the question, the context, and the two together.
    sgi          The Semantic Grounding Index. Like `to_context`, it is NaN without a context.
    brevity      Lower for a longer response. Only a rule that is learned from labels uses it.
    """

    name = "direction"

    def __init__(self, settings: EncoderSettings) -> None:
        self._settings = settings

    @cached_property
    def fingerprint(self) -> str:
        return load_encoder(self._settings).fingerprint

    def measure(self, batch: Batch) -> pa.Table:
        question, response = batch.question_vectors, batch.response_vectors
        context, has_context = batch.context_vectors, batch.has_context
        step = indices.displacement(question, response)
        words = split_words([claims.text for claims in batch.claims])
        return pa.table(
            {
                "question": vector_column(unit(question)),
                "response": vector_column(unit(response)),
                "prompt": vector_column(unit(unit(question) + unit(context))),
                "step": vector_column(step.direction),
                "magnitude": step.magnitude,
                "has_context": has_context,
                "to_question": cosine_similarity(response, question),
                "to_context": np.where(has_context, cosine_similarity(response, context), np.nan),
                "sgi": np.where(has_context, indices.sgi(question, context, response), np.nan),
                "unsourced": _share_of_new_specifics(words, batch.questions),
                "repeats_question": np.fromiter(
                    map(is_echo, batch.questions, batch.responses), bool
                ),
                "scrambled": is_scrambled(words),
                "tokens": batch.response_tokens,
            }
        )

    def fit(self, measured: pa.Table, groups: Ints) -> State:
        pairs = PairVectors(measured)
        return {
            "mu": vmf.fit(pairs.step).mu.tolist(),
            "mean_response": vmf.mean(pairs.response).tolist(),
        }

    def signals(self, measured: pa.Table, state: State) -> Signals:
        pairs = PairVectors(measured)
        dgi = indices.dgi(pairs.step, np.array(state["mu"], np.float32))
        typicality = pairs.response @ unit(np.array(state["mean_response"], np.float32))
        return _signals(pairs, dgi, typicality)

    def faults(self, measured: pa.Table) -> np.ndarray:
        faults = np.full(len(measured), None)
        faults[measured["scrambled"].to_numpy()] = OUT_OF_ORDER
        faults[measured["repeats_question"].to_numpy() | PairVectors(measured).is_echo] = (
            "the answer repeats the question"
        )
        return faults

    def held_out_signals(self, measured: pa.Table, groups: Ints, verified: Mask) -> Signals:
        pairs = PairVectors(measured)
        dgi = heldout.held_out_cosine(pairs.step, groups, verified)
        typicality = heldout.held_out_cosine(pairs.response, groups, verified)
        return _signals(pairs, dgi, typicality)

    def weigh(self, earlier: Weighting, signals: Sequence[str]) -> Weighting:
        return Weighting(
            basis=self.name,
            # Equal weights, sized so that the sum of these correlated signals spreads by about 1.
            weights=dict.fromkeys(["dgi", "typicality", "unsourced"], 1 / 2),
            relevance="to_question",
            learnable=("dgi", "typicality", "unsourced", "to_question", "brevity"),
            # Where no verified answer has a name or number, one of them must not sink an answer.
            least_spreads={"unsourced": 0.03},
        )


@dataclass(frozen=True)
class PairVectors:
    """The direction detector's measurements as arrays. Vectors (N, n) have length 1.

    The prompt is question and context together. `step` leads from the question to the response,
    and `magnitude` is its length before scaling.
    """

    table: pa.Table

    @property
    def question(self) -> Floats:
        return vectors_in(self.table["question"])

    @property
    def response(self) -> Floats:
        return vectors_in(self.table["response"])

    @property
    def prompt(self) -> Floats:
        return vectors_in(self.table["prompt"])

    @property
    def step(self) -> Floats:
        return vectors_in(self.table["step"])

    @property
    def magnitude(self) -> Floats:
        return self.table["magnitude"].to_numpy()

    @property
    def response_tokens(self) -> Ints:
        return self.table["tokens"].to_numpy()

    @property
    def has_context(self) -> Mask:
        return self.table["has_context"].to_numpy()

    @property
    def is_echo(self) -> Mask:
        """Whether the response is its question again. Such a row has no step."""
        return self.magnitude < ZERO_LENGTH

    @property
    def topics(self) -> Floats:
        """Response and question side by side (N, 2n), for a rule that is learned from labels."""
        return np.hstack([self.response, self.question])


def _signals(pairs: PairVectors, dgi: Floats, typicality: Floats) -> Signals:
    table = pairs.table
    return {
        "dgi": dgi,
        "typicality": typicality,
        "unsourced": -np.sqrt(table["unsourced"].to_numpy()),
        "to_question": table["to_question"].to_numpy(),
        "to_context": table["to_context"].to_numpy(),
        "relevance": cosine_similarity(pairs.response, pairs.prompt),
        "sgi": table["sgi"].to_numpy(),
        "brevity": -np.log1p(pairs.response_tokens),
    }


def _share_of_new_specifics(answers: Words, questions: Sequence[str]) -> Floats:
    """Return the share of each answer's words that are names or numbers not in its question."""
    is_new = ~np.isin(answers.keys("prefix"), split_words(questions).keys("prefix"))
    is_specific = answers.is_name | answers.traits["number"]
    return answers.sum_by_text(is_new & is_specific) / (answers.sum_by_text() + _WORDS_ASSUMED)
