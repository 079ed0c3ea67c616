"""No bad input row hides from the gate, wherever the scoring job left it."""

import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest

from tests.gating.conftest import names

pytestmark = pytest.mark.slow

DAY = ["--since", "2027-01-01", "--until", "2027-01-02"]


@pytest.fixture
def traffic(store, responses):
    """40 good input rows and 960 with another question's answer, all in one domain."""
    good = responses.query("domain == 'billing' and grounded == '1'").drop(columns="grounded")
    rows = good.sample(1000, replace=True, random_state=0, ignore_index=True)
    elsewhere = responses.query("domain == 'astronomy'")["response"]
    rows.loc[40:, "response"] = elsewhere.sample(960, replace=True, random_state=0).to_numpy()
    rows = rows.assign(id=[f"r{i}" for i in rows.index], event_time="2027-01-01 12:00")
    return rows[:40], rows[40:]


def score(cli, parts, out, *arguments, name="in.csv"):
    pd.concat(parts).to_csv(name, index=False)
    return cli("score", name, "--out", out, *arguments)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"id": None}, "rejected"),
        ({"id": "same"}, "rejected"),
        ({"domain": "Billing 2"}, "flagged"),
    ],
    ids=["no id", "one id", "renamed domain"],
)
def test_a_few_good_rows_do_not_pass_for_many_wrong_ones(cli, traffic, change, reason):
    good, wrong = traffic
    score(cli, [good, wrong.assign(**change)], "out.parquet")
    for options in ([], DAY, ["--by", "status"]):
        assert reason in names(cli("gate", "out.parquet", *options, code=1))


@pytest.mark.parametrize("moment", [None, "last Tuesday"])
@pytest.mark.parametrize(("target", "scored_in"), [("file", []), ("duck", DAY)])
def test_rows_without_a_time_count_in_a_window(request, cli, traffic, moment, scored_in, target):
    good, wrong = traffic
    out = "out.parquet" if target == "file" else request.getfixturevalue(target).url
    score(cli, [good, wrong.assign(event_time=moment)], out, *scored_in)
    result = cli("gate", out, *DAY, code=1)
    assert (result["outcome"], result["domains"]["billing"]["rows"]) == ("fail", 1000)


def test_a_wholly_rejected_run_is_not_judged_by_yesterday_s_scores(cli, traffic, duck):
    good, wrong = traffic
    yesterday = pd.concat([good] * 25).assign(id=[f"y{i}" for i in range(1000)])
    score(cli, [yesterday], duck.url, name="monday.csv")
    assert cli("gate", duck.url)["outcome"] == "pass"

    # These are under the limit as a share of the table, and are all of the run.
    today = wrong[:30]
    score(cli, [today.assign(id=None)], duck.url, name="tuesday.csv")
    assert cli("gate", duck.url, code=1)["reasons"] == [
        "rejected: in the latest scoring run, 100.0% of 30 rows; the limit is 5%"
    ]
    assert duck.run("SELECT outcome FROM scored_responses_summary WHERE name IS NULL").size == 1

    score(cli, [good], duck.url, name="tuesday.csv")
    assert cli("gate", duck.url)["outcome"] == "pass"
    assert duck.run("SELECT outcome FROM scored_responses_summary WHERE name IS NULL").empty


def test_a_bad_run_at_the_end_of_a_long_table_fails(cli, traffic):
    good, wrong = traffic
    long = pd.concat([good] * 100).assign(id=[f"y{i}" for i in range(4000)])
    score(cli, [long], "out.parquet")
    assert cli("gate", "out.parquet")["outcome"] == "pass"

    score(cli, [long, wrong[:30]], "out.parquet")
    for _ in range(2):  # a run that finds nothing new does not bury the bad one
        [reason, *_] = cli("gate", "out.parquet", code=1)["domains"]["billing"]["reasons"]
        assert "in the latest scoring run" in reason
        assert cli("score", "in.csv", "--out", "out.parquet")["scored"] == 0


def test_a_fixed_cut_that_flags_every_row_fails(cli, store, responses):
    good = responses.query("grounded == '1'")
    rows = pd.concat([good] * 3).assign(id=range(3 * len(good)))
    assert score(cli, [rows], "out.parquet", "--dgi-cut", 0.6)["flagged"] == len(rows)
    assert names(cli("gate", "out.parquet", code=1)) == {"flagged"}


@pytest.fixture
def killed(cli, traffic, postgres):
    """A table of good rows, whose scoring job was killed after its first write."""
    good, _ = traffic
    score(cli, [good], postgres.url)
    more = pd.concat([good] * 18, ignore_index=True)
    more = more.assign(id=more.index.astype(str), question=more["question"] + more.index.map(str))
    more.assign(context=more["context"] + more["id"].radd(" Ticket ")).to_csv("in.csv", index=False)

    def rows():
        return postgres.run("SELECT count(*) FROM scored_responses").iloc[0, 0]

    command = [sys.executable, "-m", "groundlens_ops", "score", "in.csv", "--out", postgres.url]
    with subprocess.Popen(command) as job:
        while rows() == len(good) and job.poll() is None:
            time.sleep(0.02)
        job.kill()
    assert len(good) < rows() < len(good) + len(more)
    return postgres.url


def test_a_killed_job_fails_the_gate_until_it_is_run_again(cli, killed):
    for window in ([], DAY):
        [reason] = cli("gate", killed, *window, code=1)["reasons"]
        assert reason.startswith("unfinished: the job that began to score 720 rows")
    assert cli("gate", killed, "--until", "2027-01-01", code=1)["reasons"] == []

    cli("score", "in.csv", "--out", killed)
    assert cli("gate", killed)["reasons"] == []


def test_accepting_abandons_a_killed_job(cli, killed):
    assert cli("report", killed)["outcome"] == "fail"
    accepted = cli("gate", killed, "--accept")
    assert accepted["outcome"] == "warn" and "unfinished" in names(accepted)
    assert cli("gate", killed)["reasons"] == []


@pytest.mark.parametrize("groups", [20, None])
def test_one_prompt_that_spoils_much_of_the_table_fails(cli, simulate, reference, groups):
    """Even with the smallest reference, which explains the highest flag rates."""
    pairs = reference.query("domain == 'billing'").drop_duplicates("context")[:groups]
    pairs.to_csv("reference.csv", index=False)
    cli("calibrate", "reference.csv", "--accept")
    good = simulate(600, p_value=np.linspace(0.06, 1, 600), flagged=False)
    others = [simulate(1, domain="astronomy").assign(domain=f"d{i}") for i in range(20)]
    pd.concat([good, simulate(400, bad=1, text_hash="abc"), *others]).to_parquet("s.parquet")
    assert cli("gate", "s.parquet", code=1)["domains"]["billing"]["reasons"] == [
        "flagged: 40.0% of 1,000 rows; the limit is 25%"
    ]
    cli("gate", "s.parquet", "--set", "gate.max_flag_rate=0.5")


def test_values_too_small_to_judge_are_judged_together(cli, simulate):
    scattered = simulate(960, bad=1, tenant=[f"t{i // 2}" for i in range(960)])
    pd.concat([simulate(40, day=2, tenant="big"), scattered]).to_parquet("s.parquet")
    [reason] = cli("gate", "s.parquet", "--by", "tenant", code=1)["reasons"]
    assert reason.startswith("unjudged: 96.0% of 1,000 rows")
