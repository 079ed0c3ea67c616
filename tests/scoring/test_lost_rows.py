"""A run destroys no more than its user meant, and leaves one row for each id."""

import uuid
from itertools import product

import pandas as pd
import pyarrow as pa
import pytest

from tests.scoring.conftest import on


def counts(result):
    return [result[name] for name in ("scored", "unchanged", "unscored", "pruned")]


@on("csv", "duck", "postgres")
def test_an_input_without_ids_cannot_replace_daily_files(output, responses):
    # Ids that look like positions, so that only the table's ledger can tell.
    rows = responses[:4].assign(id=range(4))
    output.score(rows[:2], name="monday.parquet")
    output.score(rows[2:], name="tuesday.parquet")
    before = output.read()

    renamed = rows[:1].assign(id=4).rename(columns={"id": "response_id"})
    for bad in (renamed, renamed[:0]):
        assert "--column id=NAME" in output.score(bad, name="bad.csv", code=2)["error"]
    assert output.score(rows[:0], name="quiet.csv")["rows"] == 0
    pd.testing.assert_frame_equal(output.read(), before)

    output.score(renamed, "--column", "id=response_id", name="bad.csv")
    assert output.ids() == list("01234")


@on("parquet", "sqlite")
def test_a_table_without_ids_takes_neither_ids_nor_an_empty_input(output, responses):
    rows = responses[:2].drop(columns="id")
    output.score(rows)
    before = output.read()
    assert "without ids" in output.score(responses[2:4].assign(id=[0, 1]), code=2)["error"]
    assert "no rows" in output.score(rows[:0], name="in.csv", code=2)["error"]
    pd.testing.assert_frame_equal(output.read(), before)


@pytest.mark.parametrize(
    ("output", "id_type"),
    [
        *product(["csv", "parquet", "duck", "sqlite", "postgres", "mariadb"], ["integer"]),
        *product(["parquet", "duck", "postgres", "mariadb"], ["uuid"]),
        ("csv", "uuid text"),
    ],
    indirect=["output"],
)
@pytest.mark.slow
def test_another_spelling_is_the_same_id(output, responses, id_type):
    rows, uuids = responses[:2], [uuid.UUID(int=0xABC << 100 | i) for i in range(2)]
    upper = [str(value).upper() for value in uuids]
    ids, respelled = {
        "integer": (pa.array([1, 2]), [1.0, 2.0]),
        "uuid": (pa.array([value.bytes for value in uuids], pa.uuid()), upper),
        "uuid text": (pa.array(map(str, uuids)), upper),
    }[id_type]
    output.score(pa.table(rows.drop(columns="id").to_dict("list")).append_column("id", ids))
    before = output.read()

    edited = rows.assign(id=respelled, response=[rows["response"][0], "It rains."])
    assert counts(output.score(edited, "--prune", name="in.csv")) == [1, 1, 0, 0]
    after = output.read()
    assert after["id"].tolist() == before["id"].tolist()
    assert (after["text_hash"] == before["text_hash"]).tolist() == [True, False]


def test_ids_that_a_cast_would_change_are_rejected(output, responses):
    output.score(responses[:1].assign(id=1))
    rows = responses[:4].assign(id=["1", "7", "007", "7.4"])
    output.score(rows, "--prune", name="in.csv")
    if output.kind == "csv":  # its ids are text, so all of them fit
        assert output.ids() == ["007", "1", "7", "7.4"]
        return
    assert output.ids() == ["1", "7"]
    rejects = output.read("_rejects")
    assert rejects["id"].tolist() == ["007", "7.4"]
    assert rejects["reason"].str.contains("does not fit").all()


@on("sqlite")
def test_an_input_of_which_no_id_fits_exits_2(output, responses):
    output.score(responses[:1].assign(id=1))
    assert "ids of another kind" in output.score(responses[:2], code=2)["error"]
    assert output.ids() == ["1"]


@pytest.mark.slow
def test_a_table_that_holds_an_id_twice_is_mended(duck, cli, store, responses):
    """Release 0.1.0 cast 007 and 7.4 to 7."""
    responses[:2].assign(id=[7, 8]).to_parquet("in.parquet")
    job = ["score", "in.parquet", "--out", duck.url]
    cli(*job)
    duck.run(
        "INSERT INTO scored_responses"
        " SELECT * REPLACE ('other' AS text_hash) FROM scored_responses WHERE id = 7"
    )
    assert [cli(*job)["scored"] for _ in range(2)] == [1, 0]
    assert duck.run("SELECT id FROM scored_responses ORDER BY id")["id"].tolist() == [7, 8]


@on("sqlite")
def test_pruning_over_half_needs_the_user_s_word(output, responses):
    output.score(responses[:8])
    truncated = pd.concat([responses[:3], responses[8:9]])
    for arguments in ([], ["--max-pruned", "0.6"]):
        message = output.score(truncated, "--prune", *arguments, code=2)["error"]
        assert "5 of 8 rows" in message and "--max-pruned" in message
    assert output.ids() == responses["id"][:8].tolist()
    assert output.score(responses[:4], "--prune")["pruned"] == 4
    assert output.score(responses[:1], "--prune", "--max-pruned", "0.75")["pruned"] == 3
    assert output.ids() == ["ans-001"]


@on("csv", "sqlite")
@pytest.mark.slow
def test_rejects_stay_until_they_are_mended_or_gone(output, responses):
    def rejects():
        return output.read("_rejects")["id"].fillna("none").tolist()

    monday = responses[:5].assign(id=["a", None, "b", "b", None])
    for _ in range(2):
        output.score(monday, name="monday.csv")
    output.score(responses[5:6], name="tuesday.csv")
    assert rejects() == ["none", "b", "b", "none"]

    output.score(monday[1:2].assign(id="c"), name="mended.csv")
    assert rejects() == ["b", "b", "none"]
    output.score(monday[[True, False, True, False, True]], name="monday.csv")
    assert rejects() == ["none"]
    assert output.ids() == ["a", "ans-006", "b", "c"]


@on("parquet")
def test_a_window_or_shard_leaves_the_rejects_of_others(output, responses):
    rows = responses[:4].assign(id=list("aabb"), event_time=["2027-01-01"] * 2 + ["2027-01-02"] * 2)
    output.score(rows, "--until", "2027-01-02")
    output.score(rows, "--since", "2027-01-02")
    assert output.read("_rejects")["id"].tolist() == list("aabb")
    for shard in ("1/2", "2/2"):
        output.score(rows, "--shard", shard)
        assert output.read("_rejects")["id"].tolist() == list("aabb")
