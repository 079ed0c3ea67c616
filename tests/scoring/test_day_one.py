"""Scoring with no calibration, or none for rows with a context."""

import json
import re
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

import groundlens_ops
from groundlens_ops.cli import main
from groundlens_ops.scoring import plan
from tests.scoring.conftest import on

EMPTY = ("--store", "empty")


def without_reference(project):
    """Delete the two lines, as the settings file says to."""
    file = project / "groundlens.toml"
    file.write_text(re.sub(r"(?m)^\[reference\].*\n.*\n", "", file.read_text()))


def test_an_empty_store_gives_rows_with_a_context_all_but_their_dgi(responses):
    scored, has_context = groundlens_ops.score(responses), responses["context"] != ""
    assert set(scored["status"][~has_context]) == {"uncalibrated"}
    judged = scored[has_context]
    assert set(judged["status"]) == {"provisional"}
    assert judged["calibration_id"].str.startswith("shipped-").all()
    assert judged[["evidence", "support", "sgi", "relevance", "p_value"]].notna().all(axis=None)
    assert judged[["dgi", "dgi_norm"]].isna().all(axis=None)
    assert all(json.loads(evidence) for evidence in judged["evidence"])
    rates = judged["flagged"].groupby(responses["grounded"]).mean()
    assert rates["0"] >= 0.5 and rates["1"] < 0.15
    assert not Path("store").exists()


def test_the_shipped_rule_follows_each_domain_s_budget_and_no_dgi_cut(responses):
    rows = responses[responses["context"] != ""]
    settings = {"domains": {"Billing": {"false_flag_budget": 0.5}}, "scoring": {"dgi_cut": 0.9}}
    scored = groundlens_ops.score(rows, **settings)
    budgets = rows["domain"].map({"billing": 0.5, "bike repair": 0.05})
    assert (scored["flagged"] == (scored["p_value"] <= budgets)).all()


@on("csv", "parquet", "duck")
def test_reruns_do_nothing_until_the_first_calibration(output, responses):
    assert output.score(responses, *EMPTY)["statuses"] == {"provisional": 48, "uncalibrated": 24}
    for options in ([], ["--dgi-cut", "0.9"]):
        assert output.score(responses, *EMPTY, *options)["unchanged"] == 72
    assert output.score(responses)["statuses"] == {"scored": 72}


@on("parquet")
def test_a_changed_budget_brings_provisional_rows_in_line(output, responses):
    output.score(responses, *EMPTY)
    wider = (*EMPTY, "--set", "calibration.false_flag_budget=0.5")
    due = output.read()["p_value"].between(0.05, 0.5, inclusive="right").sum()
    assert output.score(responses, *wider)["scored"] == due > 0
    assert output.score(responses, *wider)["unchanged"] == 72


@on("parquet")
def test_a_mistyped_store_is_named_once_and_costs_no_row_its_scores(output, responses):
    output.score(responses)
    before = output.read()
    shown = CliRunner().invoke(main, ["score", "in.parquet", "--out", "out.parquet", *EMPTY])
    assert shown.stderr.count("There is no calibration in") == 1
    pd.testing.assert_frame_equal(output.read(), before)


@on("parquet")
def test_the_rows_of_one_domain_each_keep_their_own_status(output, responses):
    rows = responses.query("domain == 'astronomy'")[:2].assign(context=["", "Mars is red."])
    assert output.score(rows)["statuses"] == {"scored": 1, "provisional": 1}
    assert output.score(rows)["unchanged"] == 2


@on("parquet")
def test_the_plan_reads_only_answers_that_the_table_holds(output, responses, monkeypatch):
    read, is_skipped = [], plan.is_skipped
    monkeypatch.setattr(
        plan, "is_skipped", lambda texts, how: read.append(len(texts)) or is_skipped(texts, how)
    )
    output.score(responses[:3])
    assert not read
    pattern = f"scoring.skip_patterns={json.dumps([re.escape(responses['response'][1])])}"
    assert output.score(responses[:9], "--set", pattern)["statuses"] == {"skipped": 1, "scored": 6}
    assert read == [3]


@pytest.mark.slow
def test_run_needs_no_reference_but_one_that_is_named_must_exist(project, cli):
    Path("data/reference.csv").unlink()
    assert "There is no file" in cli("run", code=2)["error"]
    without_reference(project)
    result = cli("run")
    assert (result["score"]["scored"], result["gate"]["outcome"]) == (48, "warn")
    assert result["gate"]["domains"]["billing"]["reasons"][0].startswith("provisional:")
    assert "the domain is new" in Path("report.html").read_text()
    assert cli("status") == {"domains": {}}


@pytest.mark.parametrize(
    ("column", "spoil", "reason"),
    [
        ("response", lambda texts: texts[::-1].to_numpy(), "flagged"),
        ("context", lambda texts: texts.where(texts.index % 2 == 0, ""), "unscored"),
    ],
)
def test_the_gate_fails_a_bad_first_day(responses, column, spoil, reason):
    rows = responses[responses["context"] != ""]
    result = groundlens_ops.gate(groundlens_ops.score(rows.assign(**{column: spoil(rows[column])})))
    assert result.outcome == "fail"
    assert result.domains["billing"].reasons[0].startswith(reason)


def test_a_table_without_any_score_never_passes(responses):
    assert not groundlens_ops.gate(groundlens_ops.score(responses.assign(context=""))).passed
