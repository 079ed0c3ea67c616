"""The keys that format version 1 stored are still made from exactly the same text."""

import hashlib
from datetime import UTC, datetime

import pytest

from groundlens_ops.gating.stored_keys import version_1_summary_key, window_identity

MOMENTS = [
    (None, "None"),
    (datetime(2027, 1, 2, tzinfo=UTC), "2027, 1, 2, 0, 0"),
    (datetime(2027, 1, 2, 3, 4, 5, tzinfo=UTC), "2027, 1, 2, 3, 4, 5"),
    (datetime(2027, 1, 2, 3, 4, 0, 60, tzinfo=UTC), "2027, 1, 2, 3, 4, 0, 60"),
]


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


@pytest.mark.parametrize(("since", "parts"), MOMENTS)
def test_times_are_spelled_as_in_format_version_1(since, parts):
    spelled = f"datetime.datetime({parts}, tzinfo=datetime.timezone.utc)" if since else parts
    window = f"['out.csv t', {spelled}, None, None]"
    assert window_identity("out.csv t", since, None, None) == sha256(window)[:12]
    row = f"[{{'gated_by': 'domain', 'since': None, 'until': {spelled}}}, 'billing']"
    assert version_1_summary_key("domain", None, since, "billing") == sha256(row)[:32]


@pytest.mark.parametrize(
    ("content", "spelled"),
    [
        ([], "[]"),
        (
            [("it's", 40, 2, 19.25), ("é", 0, 0, 0.0)],
            """[("it's", 40, 2, 19.25), ('é', 0, 0, 0.0)]""",
        ),
    ],
)
def test_a_window_without_an_end_is_known_by_its_figures(content, spelled):
    assert window_identity("", None, None, content) == sha256(f"['', None, None, {spelled}]")[:12]
