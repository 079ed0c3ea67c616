import re
import time
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from groundlens_ops.detectors.claims import is_echo, read_answer, read_passage, without_reasoning

FEE = "The fee is 15 euros."


def wordings(name):
    lines = (Path(__file__).parent / "wordings" / name).read_text("utf-8").splitlines()
    return lines[1:]


def labels(reading):
    return [reading.text[start:end] for start, end in reading.labels]


def test_talk_claims_nothing():
    assert [answer for answer in wordings("no_claim.txt") if read_answer(answer).text] == []


def test_no_claim_is_lost():
    lost = []
    for line in wordings("claims.txt"):
        answer, _, kept = line.partition(" => ")
        if (kept or answer).strip("#*. ") not in read_answer(answer).text:
            lost.append(answer)
    assert lost == []


def test_only_the_claim_is_left_of_a_wrapped_claim():
    answers = [line.replace("\\n", "\n").replace("@", FEE) for line in wordings("wrappers.txt")]
    assert [answer for answer in answers if read_answer(answer).text != FEE] == []


def test_echoes_are_found_in_many_wordings():
    question = "How long does a refund take?"
    assert [answer for answer in wordings("echoes.txt") if not is_echo(question, answer)] == []


def test_a_claim_after_any_talk_is_kept():
    talk = [answer for answer in wordings("no_claim.txt") if answer[0] not in "<{"]
    claim = "Penguins eat fish."
    assert [answer for answer in talk if read_answer(f"{answer}\n{claim}").text != claim] == []


@pytest.mark.parametrize(
    "answer",
    [
        f"<think>It may be 40.</think>\n\n{FEE}",
        f"It may be 40.</think>{FEE}",
        f"{FEE}\n<reasoning>It may be 40, and",
        f"[THINK]It may be 40.[/THINK]{FEE}",
        "The fee is 15 euros [1][2, 3].",
        "The fee is 15 euros [doc2] [^1].\n\n[^1]: Billing handbook",
        "The fee is 15 euros【4:0†source】.",
        "The fee is 15 euros (Passages 1 and 2).",
        "The fee is 15 euros (Passage 2, point 4).",
        "The fee is 15 euros [terms.pdf#page=17].",
        "The fee is 15 euros ([Billing guide](https://example.com/9)).",
        "The [fee](https://example.com/9) is **15 euros**. ![a chart](chart7.png)",
        f'{FEE} <sup><a href="https://example.com/77">1</a></sup>',
        f"{FEE} https://example.com/kb/9921",
        f"{FEE} Source: terms.pdf, p. 6",
        f"{FEE}\n\n**Sources:**\n1. Billing handbook\n2. https://example.com/9",
        f"<p>{FEE}</p>",
        f"💡 {FEE} 🎉",
        f"## Late fees\n\n{FEE}",
        f"**Overview**\n{FEE}",
        f"Step 2: {FEE}",
        f"1. {FEE}",
        f"> {FEE}",
        f"**Answer:** {FEE}",
        f"According to passage 2, {FEE}",
        f"Passage 2 states that {FEE}",
        f"In summary, {FEE}",
        f"Sure! Based on the provided context, here is a summary in 80 words:\n\n{FEE}",
        f"To pay, follow these steps:\n- {FEE}",
        f"{FEE} I hope this helps! Is there anything else?",
        f"{FEE}\n\n(Word count: 5)",
        f'{{"answer": "{FEE}", "confidence": 0.9, "sources": ["a.pdf"], "escalate": false}}',
        f'```json\n{{"result": {{"text": "{FEE}"}}, "finish_reason": "stop"}}\n```',
    ],
)
def test_style_is_left_out(answer):
    assert read_answer(answer).text == FEE


@pytest.mark.parametrize(
    ("answer", "text", "named"),
    [
        ("**Pro:** $49 a month", "Pro: $49 a month", ["Pro"]),
        ("- Late fee – waived", "Late fee – waived", ["Late fee"]),
        ("**Carrier: DHL**\n\nIt left.", "Carrier: DHL\nIt left.", ["Carrier"]),
        ("### Pro\n- Price: $49", "Pro: Price: $49", ["Pro", "Price"]),
        ("After 30 days: no refund", "After 30 days: no refund", []),
        ("|Plan|Price|Seats|\n|-|-|-|\n|Pro|$49|10|", "Pro: $49 | 10", ["Pro"]),
        ("|Plan|Price|\n|-|-|\n|Pro|Not mentioned|", "", []),
        (
            '{"lateFee_usd": 15, "city": "K\\u00f6ln"}',
            "late Fee: 15 USD\ncity: Köln",
            ["late Fee", "city"],
        ),
        ('{"answer": true}', "yes", []),
        ("```python\nx = a[1]  # thanks\n```", "x = a[1] # thanks", []),
        ("It is 5 m<sup>2</sup>.", "It is 5 m 2.", []),
        ("- **Paris**\n- **Rome**", "Paris\nRome", []),
        ("## Refund policy\nI don't know.", "", []),
        ("A.\n\nSources:\n- a.pdf\n\nOwls hunt.", "A.\nOwls hunt.", []),
        ("Use the `<think>` tag.", "Use the tag.", []),
    ],
)
def test_structure_is_read(answer, text, named):
    reading = read_answer(answer)
    assert (reading.text, labels(reading)) == (text, named)


def test_offsets_refer_to_the_original():
    answer = '<think>é</think>\n```json\n{"answer": "Caf\\u00e9 ✓.\\nIt costs 40."}\n```'
    reading = read_answer(answer)
    found = [reading.original(*word.span()) for word in re.finditer(r"\w+", reading.text)]
    assert [answer[start:end] for start, end in found] == ["Caf\\u00e9", "It", "costs", "40"]


def test_reasoning_is_removed_unless_it_is_all():
    assert without_reasoning(f"<think>Hmm.</think>\n{FEE}") == FEE
    for answer in (f" {FEE} ", "<think>Hmm.</think>", "Write <think> first."):
        assert without_reasoning(answer) is answer


FRAGMENTS = [
    *"\n\n\n    *_`#|<>[](){}\"':,.?!-\\&é。😊İ\r\t\0\ud800",
    *["**", "```", "1. ", "7. ", "|-|-|\n", "<think>", "</think>", "<br>", "&amp;", "[1]", ": "],
    *["Sources:", "I don't know", "passage 2", "but ", "Owls", "fee ", "40", '{"a": ', "- "],
]


@settings(max_examples=400, derandomize=True)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=25).map("".join))
def test_any_text_gives_lines_that_map_back(text):
    for reading in (read_answer(text), read_passage(text)):
        assert not reading.text or all(line.strip() for line in reading.text.split("\n"))
        assert all(0 <= start < end <= len(reading.text) for start, end in reading.labels)
        for word in re.finditer("Owls", reading.text):
            assert text[slice(*reading.original(*word.span()))].strip("\"'") == "Owls"
        start, end = reading.original(0, len(reading.text))
        assert 0 <= start <= end <= len(text)


@pytest.mark.slow
@pytest.mark.parametrize(
    "unit",
    [*" [(<>*`|.,?\"\\{1a我", "[1]", "a, ", "I ", "a.", "<sup>", "<think>", "- ", '{"a":', "www.",
     "passage 1 ", "1, ", "# a\n", "é|", "not ", "(see passage 1, 1 x) ", "```\n{\n```\n"],
)  # fmt: skip
def test_time_is_linear(unit):
    text = "Sorry" + unit * (100_000 // len(unit)) + "x"
    started = time.process_time()
    for sample in (text, text[5:]):
        read_answer(sample), read_passage(sample), is_echo(sample, sample)
    assert time.process_time() - started < 5
