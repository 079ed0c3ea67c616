"""Rows that are flagged whatever their scores, and the reason of every flagged row."""

import numpy as np
import pandas as pd
import pytest

import groundlens_ops
from groundlens_ops.detectors import Detector, Span
from groundlens_ops.geometry.heldout import threshold
from tests.scoring.conftest import on

SHOUTS = {"detectors": [f"{__name__}:Shouting"]}


class Shouting(Detector):
    """Three exclamation marks are a fault, with no signal. Fewer lower the score."""

    name = "shouting"

    def measure(self, batch):
        marks = np.array([response.count("!") for response in batch.responses])
        return {"calm": np.where(marks > 2, np.nan, -marks)}

    def faults(self, measured):
        return ["it shouts" if np.isnan(calm) else None for calm in measured["calm"].to_numpy()]

    def evidence(self, measured, state, earlier):
        loud = [[Span(0, 1, why="it is loud")] * (c == -2) for c in measured["calm"].to_pylist()]
        return [spans + own for spans, own in zip(earlier, loud, strict=True)]


def shouted(rows, first):
    return rows.assign(
        response=rows["response"] + np.where(np.arange(len(rows)) < first, "!!!", "")
    )


@pytest.fixture
def pairs(reference):
    return reference.query("domain == 'astronomy'")


@pytest.fixture
def sound(responses, sample_scores):
    """Answers that are far from being flagged, with and without a context."""
    return responses[(sample_scores["p_value"] > 0.3) & (responses["grounded"] == "1")]


def calibrated(pairs):
    return groundlens_ops.calibrate(pairs, calibration=SHOUTS).domains["astronomy"].calibration


def test_the_reason_is_the_fault_or_else_the_span_or_else_the_signal(pairs, sound):
    calibrated(pairs)
    row = sound.query("domain == 'astronomy'")[:1]
    rows = pd.concat([row.assign(response=row["response"] + "!" * n) for n in range(4)])
    rows = pd.concat([rows, rows[3:].assign(domain="new", response=row["question"])])
    scored = groundlens_ops.score(rows, calibration=SHOUTS)
    assert scored["flagged"].tolist() == [False, True, True, True, True]
    assert scored["reason"].fillna("").tolist() == [
        "",
        "low `calm`",
        "it is loud",
        "fault: it shouts",
        "fault: the answer repeats the question; the domain is new",
    ]
    assert scored["p_value"].iloc[3] == 1 / 51


def test_exactly_the_flagged_rows_of_a_calibrated_domain_have_a_reason(sample_scores):
    assert (sample_scores["reason"].notna() == sample_scores["flagged"]).all()
    assert sample_scores.set_index("id")["reason"]["ans-065"] == "far from the question"


def test_a_verified_fault_uses_up_budget_but_does_not_blunt_the_threshold(pairs):
    held_out = np.array(calibrated(shouted(pairs[:20], 1)).rules["direction+shouting"].held_out)
    assert len(held_out) == 20 and held_out[0] < held_out[1]
    assert threshold(held_out, 0.05) == pytest.approx(held_out[1], abs=1e-5)


def test_faults_do_not_stop_a_rule_from_being_learned(pairs):
    bad = pairs.assign(response=pairs["response"] + " Dragons like tea.", grounded=0)
    labelled = pd.concat([shouted(pairs, 2).assign(grounded=1), shouted(bad, 2)])
    assert len(calibrated(labelled).rules["learned_direction"].held_out) == 50


def test_a_reference_of_nothing_but_faults_gives_a_clear_error(pairs):
    with pytest.raises(groundlens_ops.InputError, match="`calm` must be a finite number"):
        calibrated(shouted(pairs, len(pairs)))


@on("csv", "duck")
def test_a_dgi_cut_decides_a_row_with_a_fault_too_and_only_once(output, sound):
    rows = sound.query("domain == 'billing'")[:2]
    rows = rows.assign(context=["", rows["context"].iloc[1]])
    assert output.score(rows)["flagged"] == 1
    changed = output.score(rows, "--dgi-cut", "-1")
    assert (changed["unchanged"], changed["flagged"]) == (1, 0)
    assert output.score(rows, "--dgi-cut", "-1")["unchanged"] == 2
    assert output.score(rows)["flagged"] == 1


@pytest.mark.parametrize("nothing", ["", " ", "[]", '["", " "]', None])
def test_a_claim_on_an_empty_retrieval_never_passes(store, sound, nothing):
    rows = sound.query("domain == 'billing'")[:3]
    rows = rows.assign(context=nothing, response=[*rows["response"][:2], "I don't know."])
    scored = groundlens_ops.score(rows)
    assert scored["status"].tolist() == ["scored", "scored", "skipped"]
    assert scored["flagged"][:2].all()
    assert scored["reason"][:2].str.startswith("fault: the answer has no context").all()


@pytest.mark.parametrize(("lacking", "is_fault"), [(5, True), (6, False)])
def test_contexts_are_expected_from_nine_in_ten(reference, sound, lacking, is_fault):
    """A new domain goes by the calibrated ones, and a small one by its own pairs."""
    pairs = reference.query("domain == 'billing'")
    pairs = pairs.assign(context=pairs["context"].where(np.arange(50) >= lacking, ""))
    small = [pairs[:5].assign(domain="small without"), pairs[-5:].assign(domain="small with")]
    groundlens_ops.calibrate(pd.concat([pairs, *small]))
    expected = {"billing": is_fault, "new": is_fault, "small without": False, "small with": True}
    rows = sound[:4].assign(context="", domain=list(expected))
    reasons = groundlens_ops.score(rows)["reason"].fillna("")
    assert reasons.str.startswith("fault: ").tolist() == list(expected.values())
