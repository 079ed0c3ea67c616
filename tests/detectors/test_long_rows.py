"""Any row within the limits is scored, in bounded memory and time, and its claims are all read."""

import json
import random
import subprocess
import sys

import pandas as pd
import pytest

import groundlens_ops
from groundlens_ops.detectors import sizing
from groundlens_ops.schema.rows import LIMITS

pytestmark = pytest.mark.slow

MOST_BYTES = 1.5e9
# Of the processor. Work that grew with the product of two lengths would take hours.
MOST_SECONDS = 120
ANSWER, CONTEXT = LIMITS["response"], LIMITS["context"]
# A child inherits its parent's peak memory, so a small process stands between it and pytest.
MEASURED = """
import resource, subprocess, sys
code = subprocess.call([sys.executable, "-m", "groundlens_ops", *sys.argv[1:]], stdout=sys.stderr)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(code, used.ru_maxrss, round(used.ru_utime))
"""


def peak_bytes(*arguments):
    done = subprocess.run(
        [sys.executable, "-c", MEASURED, *arguments], capture_output=True, text=True, check=True
    )
    code, peak, seconds = map(int, done.stdout.split())
    assert code == 0, done.stderr
    assert seconds < MOST_SECONDS
    return peak * (1 if sys.platform == "darwin" else 1024)


def repeated(text, length):
    """Repetition spares the encoder time, but takes as much memory as any other text."""
    return (text * (length // len(text) + 1))[:length]


def chinese(sentences):
    """Sentences of 25 characters, each character so common that it points to none of them."""
    letters = [chr(0x4E00 + i) for i in range(300)]
    rng = random.Random(0)
    return ["".join(rng.choices(letters, k=24)) + "。" for _ in range(sentences)]


def longest(text):
    return repeated(text, ANSWER - 1) + "?", repeated(text, ANSWER), [repeated(text, CONTEXT)]


def table(rows):
    frame = pd.DataFrame(rows, columns=["question", "response", "context"])
    return frame.assign(domain="billing")


RUNS = ["a", "\u0301\u0316", ",111", "🙂", "a" + " " * 999]
ROWS = {
    "Chinese": lambda: [longest("".join(chinese(10)))],
    "English": lambda: [longest("The invoice is due in 30 days, and a late fee applies.\n")],
    "tiny sentences": lambda: [("Is it?", "No.\n" * 25_000, ["No."])],
    "values": lambda: [longest("Pay $5, 6 kg, 7%, 8 pm, 2027-03-05, 9 or 10 days. ")],
    "JSON": lambda: [("Is it?", "The fee is 5.", [json.dumps([{"fee": 5, "due": None}] * 75_000)])],
    "endless words": lambda: list(map(longest, RUNS)),
    "many passages": lambda: [
        ("Is it?", "It is due.", [filler] * 999_000 + ["It is due."]) for filler in ("", "a")
    ],
}  # fmt: skip


@pytest.mark.parametrize("kind", ROWS)
def test_the_largest_rows_are_scored_in_bounded_memory(kind, store):
    rows = ROWS[kind]()
    table(rows).to_parquet("in.parquet")
    assert peak_bytes("score", "in.parquet", "--out", "out.parquet") < MOST_BYTES
    scored = pd.read_parquet("out.parquet")
    # An answer of accents or emoji alone claims nothing.
    has_words = [any(map(str.isalnum, response)) for _, response, _ in rows]
    assert scored["status"].tolist() == ["scored" if has else "skipped" for has in has_words]
    # Endless words that end at different lengths are different words.
    assert kind == "endless words" or (scored["support"] > 0.5).all()


def test_a_list_in_pythons_spelling_is_read_in_bounded_memory(store):
    passages = ["", "it's [,"] * 150_000 + [None] * 700_000 + ["It is due."]
    table([("Is it?", "It is due.", repr(passages))]).to_parquet("in.parquet")
    assert peak_bytes("score", "in.parquet", "--out", "out.parquet") < MOST_BYTES
    assert json.loads(pd.read_parquet("out.parquet")["evidence"][0])[0]["passage"] == 1_000_000


def test_the_reference_may_hold_such_a_row(store, reference):
    rows = reference[reference["domain"] == "billing"]
    rows = rows.assign(context=[[text] for text in rows["context"]])
    rows = pd.concat([rows, table([longest("".join(chinese(10)))]).assign(id="long")])
    rows.to_parquet("reference.parquet")
    assert peak_bytes("calibrate", "reference.parquet", "--store", "new") < MOST_BYTES


def test_each_claim_of_a_long_answer_finds_its_source_or_is_blamed(store):
    sentences = chinese(1_400)
    passages = ["", "".join(sentences[:1_000]), " ", "".join(sentences[1_000:])]
    copied = "".join(random.Random(0).sample(sentences, 200))
    joined = sentences[3][:12] + sentences[-3][12:]
    rows = [
        ("为什么？", copied + ending, passages)
        for ending in (joined, sentences[-1][:20] + "龍龜鳳麟。")
    ]
    scored = groundlens_ops.score(table(rows), scoring={"evidence_text": True})

    assert scored["support"][0] > scored["support"][1]
    blamed = json.loads(scored["evidence"][1])[0]
    assert blamed["text"] in "龍龜鳳麟" and blamed["passage"] == 3
    assert blamed["source_text"] == sentences[-1][:-1]


def test_a_row_that_is_encoded_in_parts_scores_the_same(store, responses, monkeypatch):
    rows = responses[responses["domain"] == "billing"]
    rows = rows.assign(context=[[text, *rows["context"][:5]] for text in rows["context"]])
    exact = groundlens_ops.score(rows, encoder={"precision": "fp32"})

    monkeypatch.setattr(sizing, "_LONG_ROW", 0)
    in_parts = groundlens_ops.score(rows, encoder={"precision": "fp32"})
    for name in ("dgi", "sgi", "relevance", "support", "grounding"):
        assert in_parts[name].tolist() == pytest.approx(exact[name].tolist(), abs=1e-3), name
    assert in_parts["evidence"].tolist() == exact["evidence"].tolist()
