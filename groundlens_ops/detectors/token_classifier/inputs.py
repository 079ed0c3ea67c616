"""Turn one row into the pairs of prompt and answer that the classifier reads.

A row that fits the model's window is one pair. A longer answer is cut into parts, so that all of it
is read. A longer context is cut too, and each part of the answer is read against the likeliest few.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from tokenizers import Tokenizer

from groundlens_ops.arrays import Ints

# LettuceDetect's English format, which is RAGTruth's. Its models were trained on these very words.
_PROMPT = (
    "Briefly answer the following question:\n{question}\n"
    "Bear in mind that your response should be strictly based on the following {count} passages:\n"
    "{passages}\n"
    "In case the passages do not contain the necessary information to answer the question, please "
    'reply with: "Unable to answer based on given passages."\noutput:'
)
# The most of the window that a question or a part of the answer may take. The rest is context.
_QUESTION_SHARE, _ANSWER_SHARE = 1 / 8, 1 / 3
# Trying every part of the context would take time in proportion to the product of the two lengths.
_MOST_CONTEXT_PARTS = 4
# For "passage 12: ", and for the special tokens and words that a cut has split.
_TOKENS_A_LABEL, _SPARE_TOKENS = 5, 12
# The tokenizer takes about 200 bytes a token, so it gets this many characters at a time.
_CHARACTERS_AT_ONCE = 50_000


@dataclass(frozen=True)
class AnswerPart:
    """The `text` at `start` in the response, and the prompts to read it against."""

    start: int
    text: str
    prompts: list[str]


@dataclass(frozen=True)
class _Piece:
    """Some of a text: where it starts there, and its tokens' ids."""

    start: int
    text: str
    ids: Ints


def prompt(question: str, passages: Sequence[str]) -> str:
    lines = (f"passage {number}: {text}" for number, text in enumerate(passages, 1))
    return _PROMPT.format(question=question, count=len(passages), passages="\n".join(lines))


def answer_parts(
    question: str, passages: Sequence[str], response: str, tokenizer: Tokenizer, window: int
) -> list[AnswerPart]:
    """Return the response in parts. Each fits the window with any of its prompts."""
    passages = [passage for passage in passages if passage.strip()]
    if len(question) + len(response) + sum(map(len, passages)) < _CHARACTERS_AT_ONCE:
        whole = prompt(question, passages)
        if len(tokenizer.encode(whole, response)) <= window:
            return [AnswerPart(0, response, [whole])]

    asked = next(_pieces(question, tokenizer, int(window * _QUESTION_SHARE))).text
    parts = list(_pieces(response, tokenizer, int(window * _ANSWER_SHARE)))
    taken = len(tokenizer.encode(prompt(asked, []))) + max(len(part.ids) for part in parts)
    groups = list(_packed(passages, tokenizer, window - taken - _SPARE_TOKENS))
    return [
        AnswerPart(
            part.start, part.text, [prompt(asked, [p.text for p in groups[i]]) for i in best]
        )
        for part, best in zip(parts, _likeliest(parts, groups), strict=True)
    ]


def _pieces(text: str, tokenizer: Tokenizer, most_tokens: int) -> Iterator[_Piece]:
    """Cut a text into at least one piece, between words where it can."""
    for block in range(0, len(text), _CHARACTERS_AT_ONCE):
        content = text[block : block + _CHARACTERS_AT_ONCE]
        tokens = tokenizer.encode(content, add_special_tokens=False)
        ids, offsets, words = np.array(tokens.ids, np.int32), tokens.offsets, tokens.word_ids
        cuts = [0]
        while (latest := cuts[-1] + most_tokens) < len(ids):
            word_starts = (i for i in range(latest, cuts[-1], -1) if words[i] != words[i - 1])
            cuts.append(next(word_starts, latest))
        starts = [0, *(offsets[cut][0] for cut in cuts[1:]), len(content)]
        for (start, end), piece_ids in zip(pairwise(starts), np.split(ids, cuts[1:]), strict=True):
            yield _Piece(block + start, content[start:end], piece_ids)


def _packed(passages: Sequence[str], tokenizer: Tokenizer, room: int) -> Iterator[list[_Piece]]:
    """Yield the passages in order, in groups of at most `room` tokens. A longer one is cut."""
    group: list[_Piece] = []
    used = 0
    for passage in dict.fromkeys(passages):
        for piece in _pieces(passage, tokenizer, max(room - _TOKENS_A_LABEL, 1)):
            size = len(piece.ids) + _TOKENS_A_LABEL
            if group and used + size > room:
                yield group
                group, used = [], 0
            group.append(piece)
            used += size
    yield group


def _likeliest(parts: Sequence[_Piece], groups: Sequence[list[_Piece]]) -> Iterator[list[int]]:
    """Yield for each part of the answer the groups that share the most rare tokens with it."""
    distinct = [np.unique(np.concatenate([piece.ids for piece in group])) for group in groups]
    ids, group_of = (
        np.concatenate(distinct),
        np.repeat(range(len(groups)), list(map(len, distinct))),
    )
    rarity = 1 / np.bincount(ids)[ids] if len(ids) else ids
    for part in parts:
        shared = np.bincount(group_of, rarity * np.isin(ids, part.ids), len(groups))
        yield np.argsort(-shared, kind="stable")[:_MOST_CONTEXT_PARTS].tolist()
