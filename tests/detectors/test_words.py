import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from groundlens_ops.detectors.skipping import is_skipped
from groundlens_ops.detectors.words import split_words


def stems(text):
    return split_words(text).stem.tolist()


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("1,000", "1000"), ("1.000,50", "1000.5"), ("1 000 000", "1,000,000"), ("3.50", "3,5"),
        ("$20.00", "20"), ("١٩٧٤", "1974"), ("07", "seven"), ("1,00,000", "100000"),
        ("Invoices", "invoice"), ("café", "cafe\u0301"), ("1. Pay [2]", "pay"), ("6-8", "6 8"),
    ],
)  # fmt: skip
def test_the_same_word(one, other):
    assert stems(one) == stems(other)


@pytest.mark.parametrize(
    ("one", "other"),
    [("100", "1000"), ("1.5", "15"), ("0.125", "125"), ("-5", "5"),
     ("1234567", "1234568"), ("1.2.3", "12.3")],
)  # fmt: skip
def test_different_numbers(one, other):
    assert stems(one) != stems(other)


@given(st.integers(0, 10**12))
def test_any_integer_equals_its_grouped_spellings(value):
    assert all(stems(f"{value:,}".replace(",", sign)) == stems(str(value)) for sign in ",.\u202f'")


@given(st.text(min_size=1) | st.text("019.,-' a。\n", min_size=1))
def test_any_text_gives_ordered_words_within_it(text):
    words = split_words(text)
    edges = words.spans.ravel().tolist()
    assert edges == sorted(edges) and edges[0] >= 0 and edges[-1] <= len(text)
    assert (words.weight > 0).all() and words.sentence[0] == 0


def test_sentences_end_in_any_script_but_not_at_initials():
    assert split_words("Dr. J. Doe paid 1.5 euros. Yes!").sentence.tolist() == [0] * 6 + [1]
    assert split_words("你好。再见").sentence.tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize(
    ("answer", "skipped"),
    [
        ("Unable to answer based on given passages.", True),
        ("I’m sorry, but I can’t help with that.", True),
        ("I don't know", True),
        ("Hello! How can I help you today?", True),
        ("I don't know, but it is probably 40 euros.", False),
        ("Unable to answer based on given passages. It was built in 1901.", False),
        ("Hello, the fee is waived.", False),
        ("None", False),
        ("No.", False),
    ],
)
def test_only_whole_answers_are_skipped(answer, skipped):
    assert is_skipped(pa.table({"question": ["Why?"], "response": [answer]}), None).tolist() == [
        skipped
    ]
