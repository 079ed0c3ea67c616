import numpy as np
import pandas as pd
import pytest

import groundlens_ops
from groundlens_ops.geometry.drift import Mean, flag_rate_ceiling


def gate(rows, day=None, **limits):
    window = {"since": f"2027-01-{day:02}", "until": f"2027-01-{day + 1:02}"} if day else {}
    return groundlens_ops.gate(rows, gate=limits, window=window)


def reasons(result, domain="billing"):
    return [reason.split(":")[0] for reason in result.domains[domain].reasons]


@pytest.mark.parametrize(("groups", "rows"), [(20, 300), (100, 1_000_000)])
def test_the_ceiling_keeps_its_level_against_the_reference_s_own_error(groups, rows):
    rng = np.random.default_rng(0)
    references = np.sort(rng.random((20_000, groups)), axis=1)
    true_rates = [np.interp(0.05 * (groups + 1), np.arange(1, groups + 1), r) for r in references]
    flags = Mean(0.05, rows, np.ones(1), np.zeros(1))
    ceiling = flag_rate_ceiling(flags, np.array([0.05]), np.array([groups]), np.ones(1), 0.01)
    assert 0.003 < np.mean(rng.binomial(rows, true_rates) / rows > ceiling) < 0.012


def test_many_rows_do_not_make_a_small_excess_an_alarm(simulate):
    result = gate(simulate(100_000, bad=0.03))
    assert result.outcome == "pass"
    assert 0.12 < result.domains["billing"].detectable_flag_rate < 0.25


def test_one_bad_domain_fails_the_gate_and_is_named(simulate):
    result = gate(pd.concat([simulate(500, bad=0.3), simulate(500, domain="astronomy")]))
    assert [(name, v.outcome) for name, v in result.domains.items()] == [
        ("billing", "fail"),
        ("astronomy", "pass"),
    ]
    assert "billing: flag_rate" in result.headline()
    assert gate(simulate(500, bad=0.3), tolerated_flag_rate=0.5, name="lenient").passed


def test_earlier_windows_reveal_a_rise_that_the_reference_cannot(simulate):
    assert gate(simulate(5000, bad=0.06, day=4), day=4, name="no history").outcome == "pass"
    for day in (1, 2, 3):
        assert gate(simulate(5000, day=day), day=day).outcome == "pass"
    for day in (4, 5):  # a failed window does not become the baseline
        result = gate(simulate(5000, bad=0.06, day=day), day=day)
        assert (result.outcome, reasons(result)) == ("fail", ["flag_rate_rise"])
        assert result.domains["billing"].earlier_windows == 3
    assert result.domains["billing"].detectable_flag_rate < 0.08
    assert gate(simulate(5000, day=2), day=2).domains["billing"].earlier_windows == 1  # a backfill


def test_accepting_a_window_makes_it_the_new_normal(simulate, cli):
    gate(simulate(5000), day=1)
    simulate(5000, bad=0.06, day=2).to_parquet("s.parquet")
    arguments = ["gate", "s.parquet", "--since", "2027-01-02", "--until", "2027-01-03"]
    cli(*arguments, code=1)
    cli(*arguments, "--accept")
    cli(*arguments)
    assert gate(simulate(5000, bad=0.06, day=3), day=3).outcome == "pass"


def test_scores_that_sink_without_being_flagged_are_drift(simulate):
    rows = simulate(2000)
    sunk = rows.assign(p_value=rows["p_value"].clip(upper=0.25))
    assert (gate(sunk).outcome, reasons(gate(sunk))) == ("fail", ["drift"])


def test_one_repeated_question_is_one_piece_of_evidence(simulate):
    repeats = simulate(150, bad=1).assign(text_hash="abc")
    assert gate(pd.concat([simulate(850), repeats])).passed
    assert not gate(pd.concat([simulate(850), simulate(150, bad=1)]), name="other").passed
    for day in (1, 2, 3):
        gate(simulate(850, day=day), day=day, name="daily")
    burst = pd.concat([simulate(850, day=4), simulate(150, bad=1, day=4, text_hash="abc")])
    assert gate(burst, day=4, name="daily").passed


@pytest.mark.parametrize("rows", [20, 60, 1000])
def test_the_detectable_flag_rate_is_where_the_cap_begins_to_fail(simulate, rows):
    def verdict(flagged):
        # Flags without low p-values, as a fixed cut sets them, meet no test but the cap.
        made = simulate(rows, p_value=0.5, flagged=np.arange(rows) < flagged)
        return gate(made, max_flag_rate=0.1).domains["billing"]

    most = round(verdict(0).detectable_flag_rate * rows)
    assert [verdict(most).outcome, verdict(most + 1).outcome] == ["warn", "fail"]


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"status": "uncalibrated", "p_value": None, "flagged": None}, "unscored"),
        ({"status": "invalid", "p_value": None, "flagged": None}, "unscored"),
        ({"status": "skipped", "p_value": None, "flagged": None}, "skipped"),
        ({"support": None}, "without_context"),
    ],
)
def test_rows_that_escape_scoring_fail(simulate, change, reason):
    result = gate(pd.concat([simulate(300), simulate(200).assign(**change)]))
    assert (result.outcome, reasons(result)) == ("fail", [reason])


def test_a_domain_that_thins_out_warns_and_one_that_falls_silent_fails(simulate):
    def day(number, size):
        return gate(
            pd.concat([simulate(size, day=number), simulate(300, day=number, domain="astronomy")]),
            day=number,
        )

    assert [day(n, 400).outcome for n in (1, 2, 3)] == ["pass"] * 3
    assert (day(4, 100).outcome, reasons(day(4, 100))) == ("warn", ["volume"])
    assert (day(5, 0).outcome, reasons(day(5, 0))[0]) == ("fail", "volume")


def test_what_cannot_be_judged_never_passes(simulate, cli):
    for rows in (simulate(0), simulate(5), simulate(500, status="provisional")):
        rows.to_parquet("s.parquet")
        assert cli("gate", "s.parquet", code=1)["outcome"] == "insufficient_data"
    mixed = pd.concat([simulate(5), simulate(500, domain="astronomy")])
    assert gate(mixed).outcome == "pass"
    assert gate(mixed, fail_on=["insufficient_data"]).outcome == "fail"


def test_an_old_calibration_warns(simulate):
    result = gate(simulate(500), max_age_days=1e-9)
    assert (result.outcome, reasons(result), result.passed) == ("warn", ["calibration_age"], True)
    assert not gate(simulate(500), max_age_days=1e-9, fail_on=["warn"]).passed


def test_by_any_column(simulate):
    parts = [
        simulate(300, bad, domain=d, tenant=t)
        for t, bad in ((1, 0), (2, 0.4))
        for d in ("billing", "astronomy")
    ]
    result = gate(pd.concat(parts), by="tenant")
    assert {name: v.outcome for name, v in result.domains.items()} == {"1": "pass", "2": "fail"}


def test_the_wrong_table_or_store_is_an_error(simulate, cli, responses):
    responses.to_csv("raw.csv")
    assert "Is this the scored table?" in cli("gate", "raw.csv", code=2)["error"]
    simulate(50, calibration_id="../other").to_parquet("s.parquet")
    assert "is not in" in cli("gate", "s.parquet", code=2)["error"]


def test_the_summary_and_review_queue_in_each_database(
    database, cli, store, responses, sample_scores
):
    responses.to_parquet("in.parquet")
    cli("score", "in.parquet", "--out", database.url)
    for _ in range(2):
        result = cli("gate", database.url, "--set", "gate.review_rows=2")

    summary = database.run("SELECT * FROM scored_responses_summary").set_index("name")
    assert summary["flag_rate"].to_dict() == pytest.approx(
        sample_scores.groupby("domain")["flagged"].mean().to_dict()
    )
    assert summary["outcome"].to_dict() == {
        name: v["outcome"] for name, v in result["domains"].items()
    }
    worst = sample_scores.sort_values("grounding").groupby("domain").head(2)
    assert set(database.run("SELECT id FROM scored_responses_review")["id"]) == set(worst["id"])


@pytest.mark.slow
def test_the_same_gate_is_an_expectation(simulate, store):
    import great_expectations as gx

    from groundlens_ops.expectations import ExpectGroundingGateToPass

    asset = gx.get_context(mode="ephemeral").data_sources.add_pandas("p").add_dataframe_asset("s")
    batches = asset.add_batch_definition_whole_dataframe("all")
    expectation = ExpectGroundingGateToPass(settings={"store": str(store)})
    results = [
        batches.get_batch({"dataframe": simulate(500, bad)}).validate(expectation)
        for bad in (0, 0.4)
    ]
    assert [(r.success, r.result["observed_value"]) for r in results] == [
        (True, "pass"),
        (False, "fail"),
    ]
