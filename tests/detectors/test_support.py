"""The support detector. Its model gets retrained, so no test here pins a score."""

import json
import random

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import groundlens_ops
from groundlens_ops.config import EncoderSettings
from groundlens_ops.detectors.batch import Batch
from groundlens_ops.detectors.claims import Reading, read_answer
from groundlens_ops.detectors.evidence import MOST_SPANS, evidence_json
from groundlens_ops.detectors.support import Support, blocks

QUESTION = "What does the Team plan cost?"
PASSAGES = (
    "Invoices are issued on the first day of each month.",
    "The Team plan costs 1,200 euros a year. Refunds reach your card within 14 days.",
    "Our office is in Vienna and opens at 09:00.",
)
SOUND = "The Team plan costs 1,200 euros a year. Refunds reach your card within 14 days."
WRONG = SOUND.replace("1,200", "1,900")
SIGNALS = ["claims", "weakest_claim", "coverage", "selective"]


def judge(rows):
    """Return the signals, fault and evidence of each (question, response, passages)."""
    questions, responses, contexts = map(list, zip(*rows, strict=True))
    claims = [found if (found := read_answer(text)).text else Reading(text) for text in responses]
    unused = np.zeros(len(rows))  # it needs nothing of the encoder
    batch = Batch(pa.table({}), questions, responses, claims, contexts, *[unused] * 4)
    support = Support(EncoderSettings())
    measured = support.measure(batch)
    spans = support.evidence(measured, {}, [[] for _ in rows])
    return pd.DataFrame(support.signals(measured, {})).assign(
        fault=[fault or "" for fault in support.faults(measured)],
        evidence=[
            json.loads(evidence_json(*row, with_text=True))
            for row in zip(spans, responses, contexts, strict=True)
        ],
    )


def answers(*responses, passages=PASSAGES):
    return judge([(QUESTION, response, passages) for response in responses])


def assert_same(found, expected):
    np.testing.assert_allclose(found[SIGNALS], expected[SIGNALS], atol=1e-3, equal_nan=False)
    assert found["fault"].tolist() == expected["fault"].tolist()


def test_a_row_s_scores_do_not_depend_on_its_batch(responses):
    sample = responses.query("context != ''")
    rows = [(row.question, row.response, (row.context,)) for row in sample.itertuples()]
    odd = ["No.", "Yes", "🙂", "It is not", "take", "out 5", "Pro: $49", WRONG, "东京", "not"]
    rows += [(QUESTION, text, passages) for text in odd for passages in (PASSAGES, (text,))]
    rows += [("Is it?", SOUND, ("?!",)), ("Is it?", "takeout", ('{"takeout": false}',))]
    alone = pd.concat([judge([row]) for row in rows], ignore_index=True)
    for order in (np.arange(len(rows)), np.random.default_rng(0).integers(len(rows), size=200)):
        assert_same(judge([rows[i] for i in order]), alone.iloc[order])


def test_repeated_and_blank_passages_change_nothing_but_the_passage_s_number():
    padded = ("", PASSAGES[0], " \n", PASSAGES[0], *PASSAGES[1:], "", *PASSAGES)
    found = answers(SOUND, WRONG, passages=padded)
    assert_same(found, answers(SOUND, WRONG))
    assert found["evidence"][1][0]["passage"] == 4


FORMATS = {
    "emphasis": lambda a, b: f"**{a}** {b.replace('your card', '*your* `card`')}",
    "bullets": lambda a, b: f"- {a}\n- {b}",
    "steps": lambda a, b: f"1. {a}\n2. {b}",
    "heading": lambda a, b: f"## Answer\n\n{a}\n\n> {b}",
    "numbered citations": lambda a, b: f"{a[:-1]} [7]. {b}【4:0†source】",
    "links": lambda a, b: f"{a} {b}\n\nSource: https://example.com/kb/9921",
    "reasoning": lambda a, b: f"<think>Is it 700 dollars in Paris? Hardly.</think>\n{a} {b}",
    "courtesies": lambda a, b: f"Great question! {a} {b} Let me know if you need anything else.",
    "JSON": lambda a, b: json.dumps({"answer": f"{a} {b}"}),
    "fenced JSON": lambda a, b: f"```json\n{json.dumps({'response': f'{a} {b}'}, indent=2)}\n```",
}


@pytest.mark.parametrize("name", FORMATS)
def test_formatting_changes_no_score(name):
    formatted = [FORMATS[name](*text.replace(". ", ".\n").splitlines()) for text in (SOUND, WRONG)]
    found = answers(*formatted)
    assert_same(found, answers(SOUND, WRONG))
    assert "1,900" in found["evidence"][1][0]["text"]


@pytest.mark.parametrize(
    ("sentence", "spellings", "wrong"),
    [
        (
            "The Team plan costs {} a year.",
            ["1,200 euros", "1200 euros", "1200.00 euros", "€1,200", "EUR 1.2k"],
            ["1,300 euros", "$1,200", "1.2 million euros"],
        ),
        (
            "Refunds reach your card within {}.",
            ["14 days", "fourteen days", "two weeks"],
            ["40 days", "fourteen months"],
        ),
        ("Our office opens at {}.", ["09:00", "9 am", "9:00 a.m."], ["9 pm", "10:30"]),
    ],
)
def test_a_respelled_value_is_backed_and_another_value_is_a_fault(sentence, spellings, wrong):
    same, other = (answers(*map(sentence.format, values)) for values in (spellings, wrong))
    assert np.ptp(same["coverage"]) < 0.01 and set(same["fault"]) == {""}
    assert same["claims"].min() > other["claims"].max() + 2
    assert set(other["fault"]) == {"a value differs from its source"}


def test_the_more_is_invented_the_lower_the_score():
    extras = ["", " Members get free cinema vouchers.", " Members get cinema vouchers. Dogs fly."]
    found = answers(*(SOUND + extra for extra in extras))
    assert found["claims"][0] > found["claims"][1:].max() + 1
    assert (np.diff(found["coverage"]) < 0).all()


@pytest.mark.parametrize(
    "response",
    [
        "🙂🙂 Refunds reach your card within 90 days. 👍",
        "# Refunds\n\n* **Refunds** reach [your card](https://example.com/a) within _90 days_ [1].",
        "Invoices are issued each month &amp; refunds reach your card within 90 days\\.",
        "<think>Hm.\r\n</think>\r\n\r\nRefunds reach your card\r\nwithin 90 days.",
        json.dumps({"answer": 'Refunds 🙂 reach\tyour "card" within 90 days.'}),
    ],
)
@pytest.mark.parametrize(
    "passage",
    [
        "🙂 Our café is closed.\r\n\r\n  Refunds reach your card within 14 days. Ask us.",
        "## Terms\n\n- Our café is closed\n- Refunds reach your card within 14 days",
        json.dumps({"text": 'Our "café" 🙂 is closed.\nRefunds reach your card within 14 days.'}),
    ],
)
def test_offsets_refer_to_the_original_texts(response, passage):
    span = answers(response, passages=("", PASSAGES[0], passage))["evidence"][0][0]
    blamed = response[span["start"] : span["end"]]
    assert blamed.startswith(("90", "within", "card", "your", "reach")), "at the start of a word"
    assert blamed.endswith("90 days")
    source = passage[span["source_start"] : span["source_end"]]
    assert (span["passage"], source) == (2, "Refunds reach your card within 14 days")


@pytest.mark.parametrize("passage", ["[[]]", "-", "🙂"])
def test_a_passage_without_words_backs_nothing_and_offsets_stay_within_it(passage):
    found = answers("Blank.", "🙂", SOUND, passages=(passage,))
    assert (found["coverage"] == 0).all()
    assert all(spans[0]["source_end"] <= len(passage) for spans in found["evidence"])


def test_every_notable_span_is_given_with_its_reason():
    response = (
        "The Team plan costs 1,900 euros a year. Invoices are issued on the first day of each "
        "month. Our office is in Lisbon and opens at 09:00. Members get free cinema vouchers."
    )
    spans = answers(response)["evidence"][0]
    expected = {
        "1,900": "a value differs from its source",
        "Lisbon": "a name differs from its source",
        "cinema": "words that the context lacks",
    }
    for word, why in expected.items():
        assert [span["why"] for span in spans if word in span["text"]] == [why]
    assert not any("Invoices" in span["text"] for span in spans)


def test_a_sound_answer_has_one_span_that_blames_nothing():
    [span] = answers(SOUND)["evidence"][0]
    assert "why" not in span and span["support"] > 0.5


def test_the_spans_of_a_row_are_bounded():
    assert len(answers(f"{WRONG} " * 2 * MOST_SPANS)["evidence"][0]) == MOST_SPANS


PIECES = [
    *" \n\t.,:?-|*#`[]{}\"'\\$%🙂东\u0301\x00½²Ⅳ", "Yes", "No", "not ", ": no", ": yes\n", "Is it ",
    "5", "1e999", "9" * 400, " million", "March 5", "<think>", "</think>", "null", '{"a": false}',
    '{"a": ""}', "[[]]", "https://example.com", "I don't know.", "Pro: ", "The plan costs ",
]  # fmt: skip
TEXT = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), min_size=1, max_size=8).map("".join)
FILLED = TEXT.filter(str.strip)
BARE = st.sampled_from(["Yes", "No.", "**No**"])
ROWS = st.lists(st.tuples(FILLED, FILLED | BARE, st.tuples(TEXT, FILLED)), min_size=1, max_size=4)


@pytest.mark.slow
@settings(max_examples=150)
@given(ROWS)
def test_any_texts_give_finite_signals_and_spans_within_them(rows):
    found = judge(rows)
    assert np.isfinite(found[SIGNALS]).all(axis=None)
    for (_, response, passages), spans in zip(rows, found["evidence"], strict=True):
        for span in spans:
            assert 0 <= span["start"] <= span["end"] <= len(response)
            assert 0 <= span["source_start"] <= span["source_end"] <= len(passages[span["passage"]])
    assert_same(found[-1:], judge(rows[-1:]))


@pytest.mark.slow
@given(rows=ROWS)
def test_any_texts_are_scored_or_skipped(rows, sample_store):
    frame = pd.DataFrame(rows, columns=["question", "response", "context"])
    scored = groundlens_ops.score(frame.assign(domain="billing"), store=sample_store)
    judged = scored[scored["status"] == "scored"]
    assert np.isfinite(judged[["grounding", "p_value"]].astype(float)).all(axis=None)
    assert scored["reason"][scored["status"] == "invalid"].str.endswith("is empty").all()
    assert set(scored["status"]) <= {"scored", "skipped", "invalid"}


@pytest.fixture
def long_context(reference):
    """Too long to compare whole, and with many prices that resemble the one that is asked for."""
    rng = random.Random(0)
    plans = [
        f"The {''.join(rng.choices('bcdfgaeiou', k=7)).title()} plan costs {price} euros a year."
        for price in range(2_000, 2_900, 3)
    ]
    filler = reference.query("domain == 'bike repair'")["context"].tolist()
    passages = (*filler, " ".join(plans[:200]), *PASSAGES, " ".join(plans[200:]))
    assert len(" ".join(passages).split()) > blocks._WHOLE_CONTEXT
    return passages


def test_in_a_long_context_a_claim_finds_its_source_and_a_wrong_value_shows(long_context):
    moved = SOUND.replace("1,200", "2,003")
    found = answers(SOUND, WRONG, moved, passages=long_context)
    assert found["coverage"][0] == 1 and found["claims"][0] > found["claims"][1] + 2
    assert found["fault"][:2].tolist() == ["", "a value differs from its source"]
    span = found["evidence"][1][0]
    assert "1,900" in span["text"] and span["passage"] == long_context.index(PASSAGES[1])
    assert span["source_text"] == "The Team plan costs 1,200 euros a year"
    assert found["claims"][0] > found["claims"][2] + 1


@pytest.mark.slow
def test_the_shortlist_agrees_with_comparing_everything(long_context, responses, monkeypatch):
    sample = responses.query("context != ''")
    rows = [(r.question, r.response, (*long_context, r.context)) for r in sample.itertuples()]
    shortlisted = judge(rows)
    monkeypatch.setattr(blocks, "_WHOLE_CONTEXT", 10**6)
    whole = judge(rows)
    assert (shortlisted["coverage"] - whole["coverage"]).abs().mean() < 0.05
    assert shortlisted["claims"].corr(whole["claims"]) > 0.9
