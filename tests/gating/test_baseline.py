"""The gate does not come to take a regression for normal."""

from unittest.mock import ANY

import numpy as np
import pandas as pd
import pytest

MONDAY = pd.Timestamp("2026-11-02T00:00Z")
GOOD, BAD = 0.03, 0.12


def cause(result):
    """Return the test behind the worst reason, if there is one."""
    reasons = result["domains"]["billing"]["reasons"]
    return reasons[0].split(":")[0] if reasons else None


@pytest.fixture
def gate(cli, simulate):
    """Gate the `number`th window, in which a share `flagged` of the rows is, give or take luck."""
    rng = np.random.default_rng(1)

    def run(number, flagged=GOOD, *options, rows=2000, hours=24, code=0):
        since, until = (MONDAY + pd.Timedelta(hours=hours * n) for n in (number, number + 1))
        is_flagged = rng.random(rows) < flagged
        p_value = np.where(is_flagged, 0.02, rng.uniform(0.051, 1, rows))
        simulate(rows, event_time=since, p_value=p_value, flagged=is_flagged).to_parquet(
            "s.parquet"
        )
        window = ["--since", since.isoformat(), "--until", until.isoformat()]
        quick = ["--set", "gate.write_tables=false"]
        return cli("gate", "s.parquet", *window, *quick, *options, code=code)

    return run


@pytest.fixture
def week(gate):
    assert [gate(day)["outcome"] for day in range(-7, 0)] == ["pass"] * 7


@pytest.mark.slow
def test_a_slow_rise_fails(gate, week):
    for day, flagged in enumerate(np.linspace(GOOD, BAD, 35)):
        if day < 17:  # luck decides on which of these days it first fails
            gate(day, flagged, code=ANY)
        else:
            assert cause(gate(day, flagged, code=1)) == "flag_rate_rise"


@pytest.mark.parametrize(("flagged", "reason"), [(GOOD, None), (BAD, "flag_rate_rise")])
def test_the_baseline_outlives_a_promotion(cli, gate, week, reference, flagged, reason):
    reference.query("domain == 'billing'")[1:].to_csv("reference.csv", index=False)
    assert cli("calibrate", "reference.csv")["domains"]["billing"]["outcome"] == "promoted"
    for day in range(3):
        result = gate(day, flagged, code=1 if reason else 0)
        assert cause(result) == reason and result["domains"]["billing"]["earlier_windows"] >= 7


@pytest.mark.slow
def test_a_lasting_rise_keeps_failing_until_it_is_accepted(gate):
    for hour in range(-5, 0):
        gate(hour, hours=1)
    for hour in range(65):
        assert cause(gate(hour, BAD, hours=1, code=1)) == "flag_rate_rise"
    gate(65, BAD, "--accept", hours=1)
    assert gate(66, BAD, hours=1)["domains"]["billing"]["earlier_windows"] == 1


@pytest.mark.parametrize("days", [1, 10])
def test_bad_backfilled_days_do_not_become_the_baseline(gate, week, days):
    for day in range(-7 - days, -7):
        gate(day, BAD)  # nothing came before them, and the reference alone explains this rate
    result = gate(0, BAD, code=1)
    assert cause(result) == "flag_rate_rise"
    assert result["domains"]["billing"]["earlier_windows"] == 7


def test_good_backfilled_days_join_the_baseline(gate):
    for day in (3, 2, 1):
        gate(day)
    assert gate(4)["domains"]["billing"]["earlier_windows"] == 3


def test_a_bad_first_day_gives_way_to_the_good_ones_after_it(gate):
    for day, flagged in enumerate([BAD, GOOD, GOOD, GOOD]):
        gate(day, flagged)
    assert cause(gate(4, BAD, code=1)) == "flag_rate_rise"


@pytest.mark.slow
def test_a_lasting_improvement_becomes_the_baseline(gate):
    for day in range(28):
        gate(day, BAD if day < 14 else GOOD)
    assert cause(gate(28, BAD, code=1)) == "flag_rate_rise"


def test_falling_volume_fails_until_it_is_accepted(gate, week):
    assert cause(gate(0, rows=500)) == "volume"
    for day, rows in ((1, 125), (2, 31), (3, 125)):
        assert cause(gate(day, rows=rows, code=1)) == "volume"
    gate(4, GOOD, "--accept", rows=125)
    assert [gate(day, rows=125)["outcome"] for day in range(5, 10)] == ["pass"] * 5


def test_weekends_are_no_alarm_once_one_has_been_seen(gate):
    outcomes = [gate(day, rows=400 if day % 7 > 4 else 2000)["outcome"] for day in range(28)]
    assert outcomes[7:] == ["pass"] * 21


@pytest.mark.parametrize("first_hour", [0, 9])
@pytest.mark.slow
def test_nights_are_no_alarm_once_one_has_been_seen(gate, first_hour):
    def outcome(number):
        rows = 100 if number % 8 < 2 else 600
        return gate(number, rows=rows, hours=3)["outcome"]

    outcomes = [outcome(number) for number in range(first_hour // 3, 27)]
    assert set(outcomes[8:]) == {"pass"}
