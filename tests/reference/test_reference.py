import json
from pathlib import Path

import pandas as pd
import pytest

import groundlens_ops
from groundlens_ops.errors import InputError


def write_suite(*expectations):
    suite = {"name": "ours", "expectations": [{"type": t, "kwargs": k} for t, k in expectations]}
    Path("suite.json").write_text(json.dumps(suite))
    return {"suite": "suite.json"}


def quarantine():
    return pd.concat(map(pd.read_csv, sorted(Path("store/quarantine").iterdir())))


def test_bad_rows_are_quarantined_with_a_reason_and_without_their_text(reference):
    reference = reference.assign(grounded="yes")
    reference.loc[0, "response"] = " "
    reference.loc[1, "response"] = reference.loc[1, "question"].upper()
    reference.loc[2, "grounded"] = "maybe"
    reference.loc[3, "domain"] = None
    result = groundlens_ops.calibrate(reference)

    assert not result.failed
    assert sum(domain.calibration.n_pairs for domain in result.domains.values()) == 146
    assert quarantine().sort_values("row").to_numpy().tolist() == [
        [1, "ref-001", "response is empty"],
        [2, "ref-002", "response equals its question"],
        [3, "ref-003", "grounded is not 1/0, true/false or yes/no"],
        [4, "ref-004", "domain is empty"],
    ]


@pytest.mark.parametrize(("broken", "failed"), [(5, ()), (6, ("billing",)), (50, ("billing",))])
def test_over_a_tenth_fails_that_domain_alone(reference, broken, failed):
    reference.loc[reference.index[reference["domain"] == "billing"][:broken], "question"] = None
    result = groundlens_ops.calibrate(reference)
    assert result.failed == failed
    assert result.domains["billing"].checks["validation"].passed == (not failed)


def test_the_users_suite_sees_their_own_columns(reference):
    reference = reference.rename(columns={"response": "answer"}).assign(reviewed="y")
    reference.loc[7, "reviewed"], reference.loc[8, "answer"] = "n", "TODO"
    suite = write_suite(
        ("expect_column_values_to_be_in_set", {"column": "reviewed", "value_set": ["y"]}),
        ("expect_column_values_to_not_match_regex", {"column": "answer", "regex": "TODO"}),
    )
    groundlens_ops.calibrate(reference, validation=suite)
    assert quarantine().set_index("id")["reason"].to_dict() == {
        "ref-008": "expect_column_values_to_be_in_set(reviewed)",
        "ref-009": "expect_column_values_to_not_match_regex(answer)",
    }


def test_an_expectation_about_the_whole_table_fails_every_domain(reference):
    suite = write_suite(("expect_table_row_count_to_be_between", {"min_value": 1000}))
    assert len(groundlens_ops.calibrate(reference, validation=suite).failed) == 3


@pytest.mark.parametrize(
    ("expectation", "message"),
    [
        (("expect_column_values_to_not_be_null", {"column": "absent"}), "could not run"),
        (("expect_miracles", {}), "rejects the `suite` file"),
    ],
)
def test_a_suite_that_cannot_run_is_an_error(reference, expectation, message):
    with pytest.raises(InputError, match=message):
        groundlens_ops.calibrate(reference, validation=write_suite(expectation))
