"""A score that the user already has, as a signal."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import groundlens_ops
from groundlens_ops import InputError, Settings
from tests.test_steps import through_snapshots


def using(**options):
    entry = {"path": "score_column", "options": {"column": "Judge score"} | options}
    return {"domains": {"astronomy": {"detectors": [entry]}}}


@pytest.fixture
def pairs(reference):
    rows = reference.query("domain == 'astronomy'")
    return rows.assign(judge_score=np.random.default_rng(0).uniform(0.8, 1, len(rows)).round(3))


@pytest.fixture
def sound(responses):
    return responses.query("domain == 'astronomy' and grounded == '1'")[:3]


@pytest.mark.parametrize(("better", "sign"), [("higher", 1), ("lower", -1)])
def test_a_bad_score_flags_an_answer_that_looks_sound(pairs, sound, better, sign):
    groundlens_ops.calibrate(
        pairs.assign(judge_score=sign * pairs["judge_score"]), **using(better=better)
    )
    rows = sound.assign(judge_score=[sign * 0.95, sign * 0.1, None])
    scored = groundlens_ops.score(rows, **using(better=better))
    assert scored["flagged"].tolist() == [False, True, pd.NA]
    assert scored["basis"].iloc[0] == "direction+judge_score"
    assert scored["reason"].iloc[1] == f"{'low' if sign > 0 else 'high'} `judge_score`"
    assert scored["reason"].iloc[2] == "the signal `judge_score` is not a finite number"


@pytest.mark.slow
def test_it_is_read_from_a_csv_and_an_edit_is_scored_again(pairs, sound, responses, cli):
    Path("groundlens.toml").write_text(
        "[domains.astronomy]\n"
        'detectors = [{ path = "score_column", options = { column = "judge_score" } }]'
    )
    pairs.assign(judge_score=["", *pairs["judge_score"][1:]]).to_csv("pairs.csv", index=False)
    assert cli("calibrate", "pairs.csv")["domains"]["astronomy"]["quarantined"] == 1

    def flags(scores):
        sound.assign(judge_score=scores).to_csv("in.csv", index=False)
        result = cli("score", "in.csv", "--out", "out.parquet")
        return result["scored"], pd.read_parquet("out.parquet").sort_values("id")[
            "flagged"
        ].tolist()

    assert flags([" 0.9", "TRUE", "1"]) == (3, [False] * 3)
    assert flags([" 0.9", "false", "1"]) == (1, [False, True, False])

    sound.to_csv("in.csv", index=False)
    assert "no column 'judge_score'" in cli("score", "in.csv", "--out", "new.csv", code=2)["error"]
    responses.query("domain == 'billing'").to_csv("in.csv", index=False)
    assert cli("score", "in.csv", "--out", "new.csv")["statuses"] == {"provisional": 24}


@pytest.mark.slow
def test_the_scores_are_part_of_that_domain_s_calibration_alone(pairs, reference):
    def ids(rows, **settings):
        pd.concat([rows, reference.query("domain == 'billing'")]).to_parquet("pairs.parquet")
        result = through_snapshots(Settings(reference={"source": "pairs.parquet"}, **settings))
        return [domain.calibration.calibration_id for domain in result.domains.values()]

    twice = pd.concat([pairs, pairs[:5].assign(judge_score=0.85)])
    first, edited = ids(twice, **using()), ids(twice.replace(0.85, 0.86), **using())
    assert ids(twice[::-1], **using()) == first
    assert first[0] != edited[0] and first[1] == edited[1] == ids(twice)[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"column": "Grounded"}, "meaning of its own"),
        ({"better": "up"}, "higher"),
        ({"colum": "x"}, "wrong `options`"),
        ({"column": "judge"}, "no column 'judge'"),
        ({"name": "support"}, "Two detectors"),
    ],
)
def test_wrong_options_are_named(pairs, options, message):
    with pytest.raises(InputError, match=message):
        groundlens_ops.calibrate(pairs, **using(**options))
