import functools
import json
import re
import sys

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from groundlens_ops.detectors.claims import read_answer
from groundlens_ops.detectors.patterns import full_matches
from groundlens_ops.detectors.skipping import is_skipped

PATTERNS = [
    r"\w+", r"\W+", r"[^\W\d_]+", r"[\w-]+ ?", r".*\bé\b.*", r".\B.", r"(?=.*ß)\S+", r"(?<!a)ss",
    r"(?!no).*(?<=é)", r"(.)\1", r"(?P<x>a)(?P=x)?", r"a{e}", r"a{,2}", r"a{}", r"[]a[&|~]+",
    r"[^]a]", r"\N{DIGIT ONE}\d*\Z", r"(?a)\w+", r"(?s)(?-i:A).", r"(?x) a \  s+ # a remark",
    r"straße|σας", r"(?>a+)s*+", r"\[\w\]", r"[\b\\]",
]  # fmt: skip
TEXTS = st.text("aAsSßéÉ1²_- []{}e&\\नि\u0301١σς", min_size=1, max_size=4) | st.sampled_from(
    ["a{e}", "a{}", "STRASSE", "STRAẞE", "ΣΑΣ", "a ss", "[é]", "11", "é", "ss", "aa"]
)


@pytest.mark.parametrize("pattern", PATTERNS)
@settings(max_examples=20)
@given(st.lists(TEXTS, min_size=30, max_size=30))
def test_a_pattern_means_what_it_means_to_python(pattern, texts):
    expected = [bool(re.fullmatch(pattern, text, re.IGNORECASE)) for text in texts]
    assert full_matches(pattern, texts) == expected


def table(chunks, question="When is the fee due?"):
    responses = pa.chunked_array(chunks, pa.string())
    return pa.table({"question": pa.repeat(question, len(responses)), "response": responses})


ANSWERS = ["I can't tell.", "Which fee?", "I can't tell, but it is 40.", "When is the fee due?"]


def test_an_answer_without_a_claim_is_skipped_unless_it_is_an_echo():
    assert is_skipped(table([ANSWERS]), None).tolist() == [True, True, False, False]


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
    assert is_skipped(table([[answer]], "Why?"), None).tolist() == [skipped]


def test_patterns_replace_the_reading():
    assert is_skipped(table([ANSWERS]), ["which fee"]).tolist() == [False, True, False, False]


def test_the_reader_may_be_given():
    read = functools.cache(read_answer)
    assert is_skipped(table([["Hi!", "Hi!"]]), None, read).all()
    assert read.cache_info().hits == 1


def test_any_whitespace_counts_as_one_space():
    spaces = list(filter(str.isspace, map(chr, range(sys.maxunicode))))
    answers = [f"{s}THANK{s * n}you{s}!{s}" for s in spaces for n in (1, 2)]
    found = is_skipped(table([answers, ["thank\u200byou", "thanks" * 99]]), ["thank you"])
    assert found.tolist() == [True] * len(answers) + [False, False]


@pytest.mark.parametrize("patterns", [None, [], ["a"]])
@pytest.mark.parametrize("chunks", [[], [[]], [["a" * 401]]])
def test_there_may_be_no_short_answer(patterns, chunks):
    rows = table(chunks)
    assert is_skipped(rows, patterns).tolist() == [False] * len(rows)


def score(cli, responses, answers, pattern, code=0):
    responses.head(len(answers)).assign(response=answers).to_parquet("in.parquet")
    setting = f"scoring.skip_patterns={json.dumps([pattern])}"
    return cli("score", "in.parquet", "--out", "out.parquet", "--set", setting, code=code)


def test_nested_repeats_give_the_right_answer(cli, store, responses):
    words = "the café opens at nine " * 16
    answers = [f"{words}sorry!", f"Sorry {words}", f"{words}, sorry", "a" * 390 + "- sorry"]
    found = score(cli, responses, answers, r"(\w+ ?)*sorry")
    assert found["statuses"] == {"skipped": 1, "scored": 3}


@pytest.mark.slow
def test_a_pattern_that_would_never_finish_is_named(cli, store, responses):
    pattern = r"(.*)*(.*)*x\1"
    found = score(cli, responses, ["hello there " * 32 + "x,y"], pattern, code=2)
    assert pattern in found["error"]
    assert "hello" not in found["error"]
