"""A bare "Yes" or "No" has no words to look up. What it claims is in the question."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from groundlens_ops.arrays import Mask
from groundlens_ops.detectors.claims import Reading
from groundlens_ops.detectors.support.features import Described
from groundlens_ops.detectors.values import find_values

_BARE = re.compile(
    r"\W*+(?:(?P<no>no|nope|false|incorrect|nein|non|não|нет|否|不是)"
    r"|yes|yeah|yep|true|correct|ja|sí|si|oui|sim|да|是的?)"
    r"(?:\W++(?:i|you|we|it|they|there|that|he|she)\W++"
    r"(?:is|are|was|were|do|does|did|can|ca|will|wo|has|have|s|re)(?: ?not|n?['’]t)?"
    r"(?: right| correct| true)?)?\W*+",
    re.IGNORECASE,
)
# A question's opening, which its statement would not have.
_ASKING = re.compile(
    r"^\W*+(?:is|are|was|were|do|does|did|can|could|will|has|have) (?:(?:there|i|you|we|it) )?",
    re.IGNORECASE,
)
# Where the source denies the question's words, it backs a "No".
_POLARITY = (
    "polarity_differs_in_phrase", "polarity_differs_at_home", "polarity_differs_everywhere",
    "skips_negation", "stands_in_for_negation", "source_has_negation", "home_says_no",
    "a_line_says_no",
)  # fmt: skip


@dataclass(frozen=True)
class Stated:
    """Each row's claims, and the question whose words may back them.

    "Yes" claims its question. "No" claims only that the context speaks of the question's subject,
    since it may be right whatever the context says of it.
    """

    questions: list[str]
    claims: list[Reading]
    is_bare: Mask
    denies: Mask

    @classmethod
    def of(cls, questions: Sequence[str], answers: Sequence[Reading]) -> Self:
        stated = cls(list(questions), list(answers), *np.zeros((2, len(answers)), bool))
        for row, answer in enumerate(answers):
            if bare := _BARE.fullmatch(answer.text):
                text = _ASKING.sub("", " ".join(questions[row].split()))
                text = _without_values(text) if bare["no"] else text
                # The padding keeps the lengths apart, so that any span points at the whole answer.
                piece = (text + " " * (len(text) == len(answer.text)), 0, len(answer.text))
                stated.claims[row] = Reading.from_pieces([piece], answer)
                stated.questions[row] = ""
                stated.is_bare[row], stated.denies[row] = True, bool(bare["no"])
        return stated

    def describe(self, contexts: Sequence[tuple[str, ...]]) -> Described:
        described = Described.of(self.questions, self.claims, contexts)
        row = described.answers.words.text
        described.features["from_question"] = self.is_bare[row]
        for name in _POLARITY:
            described.features[name][self.denies[row]] = 0
        return described


def _without_values(text: str) -> str:
    edges = [0, *(edge for value in find_values(text) for edge in value[:2]), len(text)]
    return " ".join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
