import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from groundlens_ops.detectors.claims import read_passage


@pytest.mark.parametrize(
    "lines",
    [
        ["Dr. J. Doe paid 1.5 euros.", "Yes!", "Why?"],
        ["It opened on Jan. 5 at 9 a.m. in the U.S.", "The fee, e.g. Pro, is No. 1."],
        ['He said "Go."', '"Why?" she asked.'],
        ["Take vitamin C.", "It helps."],
        ["It takes 30 min.", "Stir well."],
        ["Sie kommt am 5. Mai.", "Gut."],
        ["यह घर है।", "वह नहीं।"],
        ["لماذا؟", "لا أعرف."],
        ["it rains.", "it pours."],
    ],
)
def test_prose_has_one_sentence_a_line(lines):
    assert read_passage(" ".join(lines)).text.split("\n") == lines


@pytest.mark.parametrize(
    ("passage", "text"),
    [
        ("你好。再见！好", "你好。\n再见！\n好"),
        ("passage 1:Won in 2010.Miss Lee lost.\n\n", "passage 1:Won in 2010.\nMiss Lee lost."),
        (
            "A refund reaches the card that was charged within\nfourteen days.",
            "A refund reaches the card that was charged within fourteen days.",
        ),
        ('{"a": true, "b": false, "c": null, "d": []}', "a: yes\nb: no\nc: unknown\nd: none"),
        ("{'attrs': {'OutdoorSeating': None}}", "attrs Outdoor Seating: unknown"),
        ('Tool result: {"total_cents": 4999}', "Tool result:\ntotal: 4999 cents"),
        ('```json\n{"timeoutMs": 5, "opening_hours": "9"}\n```', "timeout: 5 ms\nopening hours: 9"),
        ('{"text": "Zur\\u00fcck. \\ud83d\\ude00 Ja.\\nNein"}', "text: Zurück.\n😀 Ja.\nNein"),
        ('[{"price": 49, "plan": "Pro"}]', "Pro price: 49\nplan: Pro"),
        ('{"plans": [{"name": "Pro", "sso": false}]}', "plans name: Pro\nplans Pro sso: no"),
        (
            '{"plan": "A", "fee": 1}\n{"plan": "B", "fee": 2}',
            "plan: A\nA fee: 1\nplan: B\nB fee: 2",
        ),
        ('{"plan": "A", "fee": 1}', "plan: A\nfee: 1"),
        ("{'on': datetime.date(2027, 1, 5)}", "on: datetime.date(2027, 1, 5)"),
        ('{"a": true, "b": ', '{"a": true, "b":'),
        ('{"a": true]', '{"a": true]'),
        ("[1] See {this}.", "[1] See {this}."),
    ],
)
def test_passages_are_read(passage, text):
    assert read_passage(passage).text == text


def test_deep_nesting_is_read():
    assert read_passage('{"a": ' * 5000 + "1" + "}" * 5000).text == "a a a a: 1"


LEAVES = st.integers() | st.booleans() | st.none() | st.text("xyé😀 \"'\\\n{],:", max_size=8)
KEYS = st.text("abc", min_size=1, max_size=3)
OBJECTS = st.dictionaries(
    KEYS,
    st.recursive(
        LEAVES, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner), max_leaves=8
    ),
    min_size=1,
)


def leaves(value):
    if isinstance(value, dict | list):
        inner = value.values() if isinstance(value, dict) else value
        return [leaf for item in inner for leaf in leaves(item)]
    return [value]


@settings(max_examples=30, derandomize=True)
@given(OBJECTS, st.sampled_from([json.dumps, repr, lambda value: json.dumps(value, indent=1)]))
def test_every_value_of_an_object_is_read(value, write):
    passage = write(value)
    reading = read_passage(passage)
    numbers = [reading.original(*m.span()) for m in re.finditer(r"-?\d+", reading.text)]
    found = leaves(value)
    assert [int(passage[a:b]) for a, b in numbers] == [n for n in found if type(n) is int]
    for word, constant in [("yes", True), ("no", False), ("unknown", None)]:
        assert len(re.findall(f"(?m): {word}$", reading.text)) == sum(v is constant for v in found)
    for text in [leaf for leaf in found if isinstance(leaf, str)]:
        assert all(word in reading.text for word in text.split())


@settings(max_examples=100, derandomize=True)
@given(st.text("aB1 .!?。\n)é", max_size=40))
def test_prose_keeps_all_but_its_spacing(passage):
    assert "".join(read_passage(passage).text.split()) == "".join(passage.split())
