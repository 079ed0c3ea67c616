"""No table holds rows that were decided in two ways, unless the run says so."""

from pathlib import Path

import pandas as pd
import pytest

from groundlens_ops.detectors import claims
from groundlens_ops.detectors.claims import answer

pytestmark = pytest.mark.parametrize("output", ["parquet"], indirect=True)

OTHER_ENCODER = ["--set", "encoder.prompt=query: ", "--set", "encoder.backend=torch"]


def test_a_changed_dgi_cut_decides_old_rows_too(output, responses):
    rows = responses[:8].assign(domain=["billing"] * 6 + ["new"] * 2)
    output.score(rows)
    before = output.read()
    would_change = before["flagged"] != (before["dgi"] < 0.9)
    assert would_change[:4].any() and would_change[6:].any()

    result = output.score(rows[:4], "--dgi-cut", "0.9")
    assert result["scored"] == would_change[:4].sum()
    assert result["outdated"] == would_change[4:].sum()
    assert output.score(rows, "--dgi-cut", "0.9")["outdated"] == 0
    assert output.read()["flagged"].all()
    assert output.score(rows, "--dgi-cut", "0.9")["unchanged"] == 8

    output.score(rows)
    decision = ["flagged", "reason"]
    pd.testing.assert_frame_equal(output.read()[decision], before[decision])


def test_changed_skip_patterns_decide_old_rows_too(output, responses, monkeypatch):
    rows = responses[:3].assign(response=["I don't know.", "Ask Sam.", "It rains."])

    def skipped_after(rows, *arguments):
        output.score(rows, *arguments)
        return (output.read()["status"] == "skipped").tolist()

    assert skipped_after(rows) == [True, False, False]
    Path("patterns.toml").write_text('[scoring]\nskip_patterns = ["ask sam"]')
    assert skipped_after(rows[:1], "--config", "patterns.toml") == [False, False, False]
    assert skipped_after(rows, "--config", "patterns.toml") == [False, True, False]
    assert skipped_after(rows) == [True, False, False]

    # A later release may read answers differently.
    monkeypatch.setattr(claims, "READING_VERSION", claims.READING_VERSION + 1)
    monkeypatch.setattr(answer, "claimed_parts", lambda s: [] if "rains" in s else [(0, len(s))])
    assert skipped_after(rows) == [False, False, True]


@pytest.mark.slow
def test_a_changed_encoder_scores_old_rows_too(output, cli, responses, reference):
    rows = responses[:4].assign(domain=["billing", "new"] * 2)
    output.score(rows)
    before = output.read()
    reference[reference["domain"] == "billing"].to_csv("billing.csv", index=False)
    cli("calibrate", "billing.csv", "--accept", *OTHER_ENCODER)

    result = output.score(rows[:2], *OTHER_ENCODER)
    assert (result["scored"], result["outdated"]) == (2, 2)
    result = output.score(rows, *OTHER_ENCODER)
    assert (result["scored"], result["outdated"]) == (2, 0)
    after = output.read()
    assert after["status"].tolist() == ["scored", "provisional"] * 2
    assert set(after["calibration_id"]).isdisjoint(before["calibration_id"])
    assert output.score(rows, *OTHER_ENCODER)["unchanged"] == 4


def test_an_unknown_calibration_to_rescore_exits_2(output, responses):
    rows = responses[:2].assign(domain=["billing", "new"])
    output.score(rows)
    result = output.score(rows, "--rescore-calibration", "0123456789abcdef", code=2)
    assert "neither in the store nor" in result["error"]
    pooled = output.read()["calibration_id"][1]
    assert output.score(rows, "--rescore-calibration", pooled)["statuses"] == {"provisional": 1}


@pytest.mark.parametrize(
    ("folder", "calibrating", "scoring", "expected"),
    [
        ("store", [], [], "provisional"),
        ("store", OTHER_ENCODER, [], "provisional"),
        ("store", [], OTHER_ENCODER, "uncalibrated"),
        ("empty", [], [], "uncalibrated"),
    ],
)
def test_status_gives_a_small_domain_the_status_of_its_rows(
    output, cli, responses, reference, folder, calibrating, scoring, expected
):
    reference[:5].assign(domain="small", context="").to_csv("small.csv", index=False)
    has_pool = folder == "store" and not calibrating
    cli("calibrate", "small.csv", "--store", folder, *calibrating, code=0 if has_pool else 1)
    settings = ["--store", folder, *scoring]
    assert output.score(responses[:1].assign(domain="small", context=""), *settings)[
        "statuses"
    ] == {expected: 1}
    assert cli("status", *settings)["domains"]["small"]["state"] == expected


def test_a_domain_named_source_can_be_overridden(output, cli, reference):
    reference[reference["domain"] == "billing"].assign(domain="source").to_csv("source.csv")
    cli("calibrate", "source.csv", "--set", "domains.source.min_kappa=1e9", code=1)
    Path("groundlens.toml").write_text("[domains.source]\nmin_kappa = 1e9")
    cli("calibrate", "source.csv", "--set", "domains.source.min_kappa=1")
    assert cli("status")["domains"]["source"]["state"] == "active"
