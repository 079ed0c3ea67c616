"""A user's detector, from the manual's example on, through each interface."""

import json
import runpy
import subprocess
import sys
import uuid
from pathlib import Path

import dagster as dg
import duckdb
import numpy as np
import pandas as pd
import pytest

import groundlens_ops
from groundlens_ops import steps
from groundlens_ops.dagster import Chain
from groundlens_ops.errors import GroundlensError, InputError
from tests.test_docs import blocks

EXAMPLE, SETTINGS = (blocks("docs/detectors.md", kind)[-1] for kind in ("python", "toml"))


@pytest.fixture
def promised(project, responses):
    """The manual's example in a project. One sound answer is there again, with a promise."""
    Path("promises.py").write_text(EXAMPLE)
    with Path("groundlens.toml").open("a") as file:
        file.write(SETTINGS)
    sound = responses.query("domain == 'billing' and grounded == '1'")[:1]
    added = sound.assign(id="promise", response=sound["response"].str[:-1] + ", guaranteed.")
    pd.concat([responses, added]).to_csv("data/responses.csv", index=False)

    def check():
        with duckdb.connect(str(project / "scored.duckdb")) as db:
            scored = db.sql("FROM scored_responses").df().set_index("id")
        assert set(scored.query("domain == 'billing'")["basis"]) == {"support+promises"}
        assert set(scored.query("domain == 'bike repair'")["basis"]) == {"support"}
        assert scored["flagged"][["promise", sound["id"].item()]].tolist() == [True, False]
        span = json.loads(scored["evidence"]["promise"])[0]
        assert added["response"].item()[span["start"] : span["end"]] == "guaranteed"
        assert span["detector"] == "promises"
        assert "<mark>guaranteed</mark>" in (project / "report.html").read_text()

    return check


@pytest.mark.slow
def test_the_example_runs_through_the_command(promised, project, tmp_path_factory):
    assert len(EXAMPLE.splitlines()) <= 30
    command = [
        Path(sys.executable).with_name("groundlens-ops"),
        "run",
        "--config",
        project / "groundlens.toml",
    ]
    subprocess.run(command, cwd=tmp_path_factory.mktemp("elsewhere"), check=True)
    promised()


@pytest.mark.slow
def test_the_example_runs_through_dagster(promised):
    defs, instance = runpy.run_path("definitions.py")["defs"], dg.DagsterInstance.ephemeral()
    Chain().add_domains(instance, pd.read_csv("data/reference.csv")["domain"])
    job = defs.resolve_job_def("groundlens_recalibration")
    job.execute_in_process(instance=instance, tags=Chain().all_domains(instance))
    defs.resolve_job_def("groundlens_scoring").execute_in_process(instance=instance)
    promised()


def detector(body, base="Detector"):
    """Settings that name a class with this body, in a new module since Python keeps the old."""
    module = f"mine_{uuid.uuid4().hex}"
    Path(f"{module}.py").write_text(
        "from groundlens_ops.detectors import Detector\n"
        f"class Mine({base}):\n    name = 'mine'\n" + "".join(f"    {line}\n" for line in body)
    )
    return {"detectors": [f"{module}:Mine"]}


def measuring(columns):
    return [f"def measure(self, batch): return {columns}"]


LENGTH = measuring("{'shortness': [-len(text) for text in batch.responses]}")


@pytest.fixture
def billing(reference, responses):
    return reference.query("domain == 'billing'"), responses.query("domain == 'billing'")


def test_one_that_needs_no_context_judges_both_kinds_of_row(billing):
    pairs, rows = billing
    mine = detector(LENGTH)
    groundlens_ops.calibrate(pairs, calibration=mine)
    rows = pd.concat([rows[:1], rows[:1].assign(context=""), rows[:1].assign(domain="new")])
    scored = groundlens_ops.score(rows, calibration=mine)
    assert scored["basis"].tolist() == ["support+mine", "direction+mine", "support"]


def test_a_calibration_is_used_only_with_the_detector_that_made_it(billing):
    pairs, rows = billing
    body = ["def __init__(self, scale=1): pass", *LENGTH]
    mine, edited = detector(body), detector([*body, "# edited"])
    with_options = {"detectors": [{"path": mine["detectors"][0], "options": {"scale": 2}}]}
    groundlens_ops.calibrate(pairs, calibration=mine)
    for other, reason in ({}, "do not name"), (edited, "version"), (with_options, "version"):
        scored = groundlens_ops.score(rows, calibration=other)
        assert set(scored["status"]) == {"uncalibrated"} and reason in scored["reason"].iloc[0]
        status = steps.status(groundlens_ops.Settings(calibration=other))["billing"]
        assert status.state == "uncalibrated" and reason in status.reason

    assert (
        groundlens_ops.calibrate(pairs, calibration=edited).domains["billing"].outcome == "promoted"
    )
    assert set(groundlens_ops.score(rows, calibration=edited)["status"]) == {"scored"}


def test_one_that_memorises_its_reference_does_not_flag_everything_new(billing):
    pairs, rows = billing
    memorising = detector(
        [
            *measuring("{'key': batch.response_vectors[:, 0]}"),
            "def fit(self, measured, groups): return {'known': measured['key'].to_pylist()}",
            "def signals(self, measured, state):",
            "    return {'known': [k in state['known'] for k in measured['key'].to_pylist()]}",
        ]
    )
    groundlens_ops.calibrate(pairs, store="plain")
    groundlens_ops.calibrate(pairs, calibration=memorising)
    plain = groundlens_ops.score(rows, store="plain")
    scored = groundlens_ops.score(rows, calibration=memorising)
    assert scored["grounding"].tolist() == pytest.approx(plain["grounding"].tolist())


def test_evaluate_shows_its_signal(billing):
    pairs, _ = billing
    wordy = pairs[:12].assign(response=pairs["response"][:12] * 4, grounded=0)
    labelled = pd.concat([pairs.assign(grounded=1), wordy])
    result = groundlens_ops.evaluate(labelled, calibration=detector(LENGTH))
    assert result.pooled.signals["shortness"].auroc > 0.95


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (measuring("{'x': [1]}"), "measured 1 rows of 50"),
        (measuring("{'x': [None] * len(batch)}"), "`x` must be a finite number"),
        (measuring("{'claims': [1] * len(batch)}"), "both have a signal `claims`"),
        (["name = 'support'", *LENGTH], "Two detectors have the name"),
        (["name = 'a.b'", *LENGTH], "needs a `name`"),
        ([], "abstract method"),
        (["def broken("], "Cannot load the detector"),
    ],
)
def test_a_faulty_one_is_named_with_its_fault(billing, body, message):
    with pytest.raises(InputError, match=message):
        groundlens_ops.calibrate(billing[0], calibration=detector(body))
    assert not Path("store/domains").exists()


def test_two_projects_in_one_process_each_get_their_own_module(billing):
    for project, body in (("a", LENGTH), ("b", measuring("{'other': [0] * len(batch)}"))):
        Path(project).mkdir()
        [path] = detector(body)["detectors"]
        Path(path.replace(":Mine", ".py")).rename(f"{project}/checks.py")
        Path(f"{project}/settings.toml").write_text("calibration.detectors = ['checks:Mine']")
        result = groundlens_ops.calibrate(billing[0], f"{project}/settings.toml")
    assert "other" in result.domains["billing"].calibration.rules["support+mine"].weights


def test_a_wrong_path_exits_2(project, cli):
    assert "nowhere" in cli("calibrate", "--detector", "nowhere:Mine", code=2)["error"]
    [path] = detector(LENGTH, base="object")["detectors"]
    assert "subclass" in cli("calibrate", "--detector", path, code=2)["error"]


def test_a_row_without_a_number_never_passes_and_an_error_quotes_no_row(billing):
    pairs, rows = billing
    mine = detector(
        [
            "def one(self, text): return float(text) if len(text) < 9 else 1.0",
            *measuring("{'x': list(map(self.one, batch.responses))}"),
        ]
    )
    groundlens_ops.calibrate(pairs, calibration=mine)
    two = rows[:2].assign(response=[str(np.nan), rows["response"].iloc[1]])
    scored = groundlens_ops.score(two, calibration=mine)
    assert scored["status"].tolist() == ["invalid", "scored"]
    assert "`x` is not a finite" in scored["reason"].iloc[0] and pd.isna(scored["flagged"].iloc[0])
    with pytest.raises(GroundlensError, match="`mine` failed with ValueError") as raised:
        groundlens_ops.score(rows.assign(response="private"), calibration=mine)
    assert "private" not in str(raised.value)


def test_labels_about_another_fault_do_not_switch_it_off(reference, responses):
    good = reference.query("domain == 'astronomy'").assign(grounded=1)
    bad = good[:30].assign(response=good["response"][:30] + " My horoscope says so.", grounded=0)
    mine = detector(measuring("{'x': [-text.count('guaranteed') for text in batch.responses]}"))
    groundlens_ops.calibrate(pd.concat([good, bad]), calibration=mine)
    rows = responses.query("domain == 'astronomy' and grounded == '1'")
    promising = rows.assign(response=rows["response"].str[:-1] + ", guaranteed.")
    scored = groundlens_ops.score(promising, calibration=mine)
    assert set(scored["basis"]) == {"learned_direction"} and scored["flagged"].all()


def test_one_that_is_written_with_numpy_and_pandas_works_beside_a_tiny_domain(billing):
    pairs, rows = billing
    mine = detector(
        [
            "import numpy as np, pandas as pd",
            "from groundlens_ops.detectors import Span",
            "fingerprint = property(lambda self: 1)",
            *measuring("self.pd.DataFrame({'x': [0] * len(batch)}, index=batch.questions)"),
            "def fit(self, measured, groups): return {'most': measured['x'].to_numpy().max()}",
            "def evidence(self, measured, state, earlier):",
            "    details = {'passage': 0, 'weight': self.np.float32(0.5)}",
            "    return [[self.Span(-5, self.np.int64(10**6), 1, details)] for _ in earlier]",
        ]
    )
    result = groundlens_ops.calibrate(
        pd.concat([pairs, pairs[:1].assign(domain="tiny")]), calibration=mine
    )
    assert [domain.outcome for domain in result.domains.values()] == ["promoted", "too_small"]
    scored = groundlens_ops.score(rows[:1], calibration=mine, scoring={"evidence_text": True})
    [span], response = json.loads(scored["evidence"].item()), rows["response"].iloc[0]
    assert (span["start"], span["end"], span["text"], span["weight"]) == (
        0,
        len(response),
        response,
        0.5,
    )
