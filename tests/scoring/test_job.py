from pathlib import Path

import pandas as pd
import pytest


@pytest.fixture(params=["out.parquet", "out.csv"])
def job(request, cli, store):
    """Scores a frame, and returns the counts and the whole output."""
    out = request.param

    def run(frame, *arguments, code=0):
        frame.to_parquet("in.parquet")
        result = cli("score", "in.parquet", "--out", out, *arguments, code=code)
        return result, run.read(out).set_index("id")

    run.read = pd.read_csv if out.endswith("csv") else pd.read_parquet
    run.rejects = out.replace("out", "out_rejects")
    return run


@pytest.mark.slow
def test_old_rows_keep_their_calibration_until_rescored(job, cli, responses, reference):
    _, before = job(responses[:60])
    old = before["calibration_id"]["ans-001"]
    reference[1:].to_csv("reference.csv", index=False)
    cli("calibrate", "reference.csv")

    result, after = job(responses)
    assert (result["scored"], result["unchanged"]) == (12, 60)
    pd.testing.assert_frame_equal(after.loc[before.index], before)

    result, after = job(responses, "--rescore-calibration", old)
    assert result["scored"] == 24
    assert old not in set(after["calibration_id"])
    assert [job(responses[:9], "--rescore")[0]["scored"] for _ in range(2)] == [9, 9]


def test_a_rescore_with_the_wrong_encoder_loses_no_score(job, responses):
    job(responses[:2])
    wrong = ["--set", "encoder.prompt=query: ", "--backend", "torch"]
    assert job(responses[:2], "--rescore", *wrong)[1]["dgi"].notna().all()


@pytest.mark.slow
def test_rows_are_picked_up_once_their_domain_is_calibrated(
    job, cli, responses, reference, mirrored
):
    mirrored.to_csv("reference.csv", index=False)
    cli("calibrate", "reference.csv", code=1)
    rows = responses[:3].assign(domain=["mirror", "new", "billing"])
    assert job(rows)[1]["status"].tolist() == ["uncalibrated", "provisional", "scored"]
    assert job(rows)[0]["unchanged"] == 3

    pd.concat([reference[:50].assign(domain=name) for name in ("mirror", "new")]).to_csv(
        "reference.csv"
    )
    cli("calibrate", "reference.csv")
    result, scored = job(rows)
    assert (result["scored"], set(scored["status"])) == (2, {"scored"})


@pytest.mark.slow
def test_null_and_conflicting_ids_are_rejected_and_exact_repeats_are_not(job, responses):
    rows = pd.concat(
        [responses[:5].assign(id=["a", "b", "b", None, " "]), responses[:1].assign(id="a")]
    )
    result, scored = job(rows)
    assert [result[name] for name in ("rows", "scored", "unchanged", "unscored")] == [6, 1, 1, 4]
    assert scored.index.tolist() == ["a"]
    rejects = job.read(job.rejects)
    assert rejects["input_row"].tolist() == [2, 3, 4, 5]
    assert rejects["reason"].tolist() == ["other rows have the same id"] * 2 + ["id is missing"] * 2

    job(responses[:2].assign(id=["a", "b"]))
    assert job.read(job.rejects).empty


@pytest.mark.slow
def test_a_changed_pass_through_value_is_not_left_stale(job, responses):
    rows = responses[:3].assign(id=["=1+1", "'=1+1", "-5"], tenant=[1, 2, 3])
    job(rows)
    job(rows, "--passthrough", "tenant")
    result, scored = job(rows.assign(tenant=[1, 2, 9]), "--passthrough", "tenant")
    assert (result["scored"], scored["tenant"].tolist()) == (1, [1, 2, 9])


@pytest.mark.slow
def test_shards_share_out_the_rows_and_prune_only_their_own(job, responses, assert_same_scores):
    results = [job(responses, "--shard", f"{i}/3", "--prune") for i in (1, 2, 3)]
    assert all(10 < result["scored"] < 40 for result, _ in results)
    assert_same_scores(results[-1][1].reset_index())
    assert job(responses, "--shard", "0/3")[0]["scored"] == 0


@pytest.mark.parametrize(
    ("change", "arguments", "message"),
    [
        (lambda f: f.drop(columns="response"), [], "no column 'response'"),
        (lambda f: f[:0], ["--prune"], "would delete every"),
        (lambda f: f[:0], ["--prune", "--shard", "1/1"], "would delete every"),
        (lambda f: f.assign(id=None), ["--prune"], "would delete every"),
        (lambda f: f, ["--since", "2027-01-01"], "need an `event_time`"),
        (lambda f: f, ["--since", "01/02/2027"], "window.since"),
        (lambda f: f, ["--shard", "5/4"], "i/n"),
        (lambda f: f.drop(columns="id"), ["--shard", "1/2"], "need an `id`"),
        (lambda f: f.assign(status="x"), ["--passthrough", "status"], "scoring uses that name"),
    ],
)
@pytest.mark.slow
def test_bad_input_leaves_the_output_as_it_was(job, responses, change, arguments, message):
    _, before = job(responses[:2])
    result, after = job(change(responses), *arguments, code=2)
    assert message in result["error"]
    pd.testing.assert_frame_equal(after, before)


def test_foreign_files_and_the_input_are_left_alone(cli, store, responses):
    responses.to_csv("in.csv", index=False)
    Path("mine.parquet").write_text("mine")
    Path("link.csv").symlink_to("in.csv")
    assert "did not create" in cli("score", "in.csv", "--out", "mine.parquet", code=2)["error"]
    assert "is the input" in cli("score", "in.csv", "--out", "link.csv", code=2)["error"]
    assert Path("mine.parquet").read_text() == "mine"
