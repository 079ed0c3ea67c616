"""Words and their spellings. The arrays must agree with what a plain regular expression finds."""

import numpy as np
import pytest
import regex
from hypothesis import given, settings
from hypothesis import strategies as st

from groundlens_ops.detectors.spelling import TRAITS, joined_form, traits_of
from groundlens_ops.detectors.words import LONGEST_SENTENCE, split_words

UNSPACED = r"[\p{L}&&[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]]"
WORD = regex.compile(rf"(?V1){UNSPACED}|\d+(?:[.,]\d+)*|[[\p{{L}}\p{{M}}]--{UNSPACED}]+")

TEXT = st.text() | st.text("019٧.,-' aBßé\u0301东กั。\n\x00🙂\U00010400\ud800")
LETTERS = st.text("abcsyABéßжΣ", min_size=1, max_size=12)


def traits(word):
    return np.frombuffer(traits_of(word), TRAITS)


def written(text):
    words = split_words([text])
    return [text[start:end] for start, end in zip(words.start, words.end, strict=True)]


@settings(max_examples=150)
@given(TEXT)
def test_any_text_has_the_words_that_a_regular_expression_finds(text):
    words, expected = split_words([text]), list(WORD.finditer(text))
    assert list(zip(words.start, words.end, strict=True)) == [word.span() for word in expected]
    assert words.traits.tobytes() == b"".join(traits_of(word[0]) for word in expected)
    assert ((words.traits["weight"] > 0) & (words.traits["weight"] <= 1)).all()


@given(st.lists(TEXT, max_size=5))
def test_several_texts_at_once_equal_each_alone(texts):
    together = split_words(texts)
    assert together.sum_by_text().tolist() == [len(WORD.findall(text)) for text in texts]
    for number, text in enumerate(texts):
        found, alone = together.where(together.text == number), split_words([text])
        assert (found.start - together.text_starts[number]).tolist() == alone.start.tolist()
        assert (found.end - together.text_starts[number]).tolist() == alone.end.tolist()
        for name in ("sentence", "after_pause", "is_name", "traits"):
            assert getattr(found, name).tolist() == getattr(alone, name).tolist(), name
    assert together.opens_sentence[np.diff(together.text, prepend=-1) > 0].all()


@pytest.mark.parametrize("texts", [[], [""], ["", ""], ["?!", "\n", "🙂 — $"]])
def test_texts_may_have_no_word(texts):
    words = split_words(texts)
    assert len(words) == len(words.traits) == len(words.is_name) == len(words.keys("stem")) == 0
    assert words.sum_by_text().tolist() == [0] * len(texts)


def test_a_number_keeps_its_separators_and_some_scripts_have_a_word_a_character():
    assert written("It's 1,200.50, or 3. A4 东京") == [
        "It", "s", "1,200.50", "or", "3", "A", "4", "东", "京"
    ]  # fmt: skip


def test_each_line_is_a_sentence_and_a_long_one_is_cut():
    words = split_words(["Dr. Doe paid, twice\n\nYes", "on " * (LONGEST_SENTENCE + 2)])
    assert np.bincount(words.sentence).tolist() == [4, 1, LONGEST_SENTENCE, 2]
    assert words.after_pause[:5].tolist() == [True, True, False, True, True]
    assert np.flatnonzero(words.is_name).tolist() == [1]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Invoices", "invoice"), ("carried", "carry"), ("café", "cafe\u0301"), ("café", "CAFE"),
        ("Straße", "STRASSE"), ("ｆｅｅ", "fee"), ("1,000", "1000"), ("١٩٧٤", "1974"),
    ],
)  # fmt: skip
def test_the_same_stem(one, other):
    assert traits(one)["stem"] == traits(other)["stem"]


@pytest.mark.parametrize(
    ("one", "other"), [("Austria", "Australia"), ("100", "1000"), ("1234567", "1234568")]
)
def test_different_stems(one, other):
    assert traits(one)["stem"] != traits(other)["stem"]


def test_a_rare_word_weighs_more_than_a_common_one():
    weights = split_words(["the water derailleur"]).traits["weight"]
    assert weights[0] < 0.2 < weights[1] < weights[2]


@given(LETTERS, LETTERS)
def test_two_words_joined_have_the_form_of_the_one_word(first, second):
    joined = joined_form(traits(first)["form"], traits(second)["form"], traits(second)["shift"])
    assert joined == traits(first + second)["form"]
    assert joined != traits(first + "x" + second)["form"]
