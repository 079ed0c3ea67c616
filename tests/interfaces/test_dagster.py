import os
import subprocess
import sys
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

import dagster as dg
import duckdb
import pandas as pd
import pytest

from groundlens_ops import steps
from groundlens_ops.dagster import Chain, GroundlensComponent, build_definitions
from groundlens_ops.detectors import registry
from groundlens_ops.detectors.support import Support
from groundlens_ops.domains import domain_key
from groundlens_ops.errors import InputError
from tests.scoring.test_day_one import without_reference

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
QUIET = {"loggers": {"console": {"config": {"log_level": "ERROR"}}}}


def tick(defs, instance, cursor=None):
    context = dg.build_sensor_context(instance=instance, definitions=defs, cursor=cursor)
    return defs.resolve_sensor_def("groundlens_reference_changed").evaluate_tick(context)


def recalibrate(defs, instance, **options):
    job = defs.resolve_job_def("groundlens_recalibration")
    return job.execute_in_process(instance=instance, run_config=QUIET, **options)


def materialize(defs, instance, *names, **options):
    everything = [*defs.assets, *(defs.asset_checks or [])]
    return dg.materialize(
        everything, selection=names, instance=instance, run_config=QUIET, **options
    )


def scored_table():
    with duckdb.connect("scored.duckdb") as db:
        return db.sql("FROM scored_responses").df()


def test_a_low_kappa_fails_its_check_and_stops_no_other_domain(
    defs, instance, reference, responses, mirrored, assert_same_scores
):
    pd.concat([reference, mirrored]).to_csv("data/reference.csv", index=False)
    pd.concat([responses, mirrored[:2]]).to_csv("data/responses.csv", index=False)
    [request] = tick(defs, instance).run_requests
    run = recalibrate(defs, instance, tags=request.tags)

    kappa = {e.partition: e for e in run.get_asset_check_evaluations() if e.check_name == "kappa"}
    assert len(kappa) == 4
    [failure] = [check for check in kappa.values() if not check.passed]
    assert (failure.partition, failure.severity) == (
        domain_key("mirror"),
        dg.AssetCheckSeverity.ERROR,
    )
    made = {m.partition: m.metadata for m in run.asset_materializations_for_node("calibration")}
    assert isinstance(made[domain_key("billing")]["kappa"], dg.FloatMetadataValue)
    assert made[domain_key("billing")]["n_pairs"].value == 50
    assert made[domain_key("mirror")]["promoted"].value is False

    run = materialize(defs, instance, "scored_responses", raise_on_error=False)
    assert "mirror: unscored" in run.get_asset_check_evaluations()[-1].description
    scored = scored_table()
    assert set(scored[scored["domain"] == "mirror"]["status"]) == {"uncalibrated"}
    assert_same_scores(scored[scored["domain"] != "mirror"])


def test_the_sensor_fires_on_change_alone_and_adds_new_domains(defs, instance, reference):
    first = tick(defs, instance)
    reference[::-1].to_csv("data/reference.csv", index=False)
    assert not tick(defs, instance, first.cursor).run_requests

    pd.concat([reference, reference[:5].assign(domain="../Law & Order")]).to_csv(
        "data/reference.csv", index=False
    )
    assert tick(defs, instance, first.cursor).run_requests
    key = domain_key("../law & order")
    assert key in instance.get_dynamic_partitions("groundlens_domains")
    checks = recalibrate(defs, instance, partition_key=key).get_asset_check_evaluations()
    failed = [(c.check_name, c.partition, c.severity) for c in checks if not c.passed]
    assert failed == [("enough_pairs", key, dg.AssetCheckSeverity.WARN)]


def test_without_a_reference_scoring_runs_and_nothing_recalibrates(project, instance):
    without_reference(project)
    defs = build_definitions()
    assert "no reference" in tick(defs, instance).skip_message
    schedule = defs.resolve_schedule_def("groundlens_recalibration_schedule")
    assert not schedule.evaluate_tick(dg.build_schedule_context(instance)).run_requests
    run = materialize(defs, instance, "raw_pairs", "scored_responses")
    passed = {check.check_name: check.passed for check in run.get_asset_check_evaluations()}
    assert passed == {"grounding_gate": True, "grounding_warnings": False}
    assert (scored_table()["status"] == "provisional").sum() == 48


def test_a_new_support_model_is_noticed_and_promoted(defs, instance, monkeypatch):
    def code_version():
        graph = build_definitions().resolve_asset_graph()
        return graph.get(dg.AssetKey("pair_embeddings")).code_version

    registry.support_fingerprint()  # it is cached, and must keep today's
    with monkeypatch.context() as earlier:
        earlier.setattr(Support, "fingerprint", "an earlier model")
        earlier.setattr(registry, "support_fingerprint", lambda: "an earlier model")
        first, before = tick(defs, instance), code_version()
        recalibrate(defs, instance, tags=first.run_requests[0].tags)
    assert code_version() != before
    with pytest.raises(InputError, match="Embed them again"):
        materialize(defs, instance, "calibration", partition_key=domain_key("billing"))
    [request] = tick(defs, instance, first.cursor).run_requests
    run = recalibrate(defs, instance, tags=request.tags)
    made = run.asset_materializations_for_node("calibration")
    assert [m.metadata["outcome"].value for m in made] == ["promoted"] * 3


def test_two_chains_live_in_one_project():
    both = dg.Definitions.merge(
        build_definitions(prefix="chat"), build_definitions(prefix="search")
    )
    dg.Definitions.validate_loadable(both)
    assert Chain(prefix="chat").key("calibration") in both.resolve_all_asset_keys()


def test_the_demo_prints_kappa_checks_and_flagged_rows(project):
    env = os.environ | {
        "GROUNDLENS_CONFIG": str(project / "groundlens.toml"),
        "DAGSTER_HOME": str(project),
    }
    command = [sys.executable, "-m", "pipelines.demo"]
    shown = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, check=True)
    assert shown.stdout.count("kappa ✓") == 3
    assert "ans-065" in shown.stdout


def spoil(responses):
    responses.assign(response=responses["response"][::-1].to_numpy()).to_csv(
        "data/responses.csv", index=False
    )


def test_a_failed_gate_protects_the_downstream_table_in_any_run(
    project, store, instance, responses, monkeypatch
):
    monkeypatch.setenv("GROUNDLENS_CONFIG", str(project / "groundlens.toml"))
    from pipelines.definitions import defs

    def run(*names):
        job = defs.resolve_implicit_job_def_def_for_assets(keys := [dg.AssetKey(n) for n in names])
        return job.execute_in_process(QUIET, instance, asset_selection=keys, raise_on_error=False)

    def requested(cursor):
        result = dg.evaluate_automation_conditions(defs, instance, cursor=cursor)
        return result.total_requested, result.cursor

    def trusted():
        with duckdb.connect("scored.duckdb") as db:
            return db.sql("FROM scored_responses_trusted").df()

    _, cursor = requested(None)
    _, check = run("scored_responses").get_asset_check_evaluations()
    assert check.passed and Path(check.metadata["report"].value).exists()
    count, cursor = requested(cursor)
    assert count == 1
    assert run("trusted_responses").success
    before = trusted()
    assert len(before) == (~scored_table()["flagged"]).sum()

    spoil(responses)
    failed = run("scored_responses", "trusted_responses")
    assert not failed.success and not failed.asset_materializations_for_node("trusted_responses")
    assert requested(cursor)[0] == 0
    assert not run("trusted_responses").success
    pd.testing.assert_frame_equal(trusted(), before)


def test_daily_partitions_and_schedules_from_a_defs_yaml(project, store, instance, responses):
    Path("shop/defs/grounding").mkdir(parents=True)
    Path("shop/defs/grounding/defs.yaml").write_text(
        "type: groundlens_ops.dagster.GroundlensComponent\n"
        "attributes:\n  config: ../../../groundlens.toml\n  daily_from: '2026-12-01'\n"
    )
    Path("shop/defs/__init__.py").touch()
    Path("pyproject.toml").write_text(
        '[tool.dg]\ndirectory_type = "project"\n[tool.dg.project]\nroot_module = "shop"\n'
    )
    sys.path.insert(0, str(project))
    try:
        defs = dg.load_from_defs_folder(path_within_project=project)
    finally:
        sys.path.remove(str(project))
    days = [
        responses.assign(id=responses["id"] + day, event_time=day)
        for day in ("2026-12-01", "2026-12-02")
    ]
    pd.concat(days).to_csv("data/responses.csv", index=False)

    def scheduled(name):
        context = dg.build_schedule_context(
            instance, datetime(2026, 12, 3, 2, tzinfo=UTC), repository_def=defs.get_repository_def()
        )
        [request] = (
            defs.resolve_schedule_def(f"groundlens_{name}_schedule")
            .evaluate_tick(context)
            .run_requests
        )
        return request

    run = recalibrate(defs, instance, tags=scheduled("recalibration").tags)
    outcomes = [
        m.metadata["outcome"].value for m in run.asset_materializations_for_node("calibration")
    ]
    assert outcomes == ["unchanged"] * 3

    job = defs.resolve_job_def("groundlens_scoring")
    for done, day in enumerate([scheduled("scoring").partition_key, "2026-12-01"], 1):
        _, check = job.execute_in_process(
            QUIET, instance, partition_key=day
        ).get_asset_check_evaluations()
        assert (check.passed, check.partition, len(scored_table())) == (True, day, 72 * done)


def test_a_component_takes_its_settings_inline(store, instance, reference, tmp_path):
    reference.to_csv("pairs.csv", index=False)
    component = GroundlensComponent(settings={"reference": {"source": "pairs.csv"}}, prefix="shop")
    defs = component.build_defs(SimpleNamespace(path=tmp_path))
    os.chdir(store)
    [made] = materialize(defs, instance, "shop/raw_pairs").asset_materializations_for_node(
        "shop__raw_pairs"
    )
    assert made.metadata["domains"].value == 3


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "No such file"),
        ("store = ", "Invalid value"),
        ("stor = 'x'", "stor: no such setting"),
    ],
)
def test_a_component_with_a_bad_settings_file_does_not_load(tmp_path, text, cause):
    if text:
        Path("mine.toml").write_text(text)
    with pytest.raises(InputError, match=f"mine.toml.*{cause}"):
        GroundlensComponent(config="mine.toml").build_defs(SimpleNamespace(path=tmp_path))


def test_definitions_read_their_settings_file_when_a_step_runs(instance, cli):
    defs = build_definitions("groundlens.toml")
    dg.Definitions.validate_loadable(defs)
    cli("init")
    assert materialize(defs, instance, "raw_pairs").success


@pytest.mark.parametrize("daily_from", [None, "2026-12-01"])
def test_checks_alone_on_a_new_instance_say_that_there_is_nothing_to_check(
    project, instance, daily_from
):
    defs = build_definitions(daily_from=daily_from)
    run = dg.materialize(
        [*defs.assets, *defs.asset_checks],
        QUIET,
        instance,
        selection=dg.AssetSelection.all_asset_checks(),
    )
    checks = run.get_asset_check_evaluations()
    assert len(checks) == 8
    assert all(not check.passed and " yet. Materialise" in check.description for check in checks)
    assert not Path("store/domains").exists()


def test_a_warning_that_blames_no_domain_shows(defs, store, instance, monkeypatch):
    def warning_about_the_table(settings):
        return replace(steps.judge(settings), outcome="warn", verdicts={})

    monkeypatch.setattr(steps, "gate", warning_about_the_table)
    warnings, gate = materialize(defs, instance, "scored_responses").get_asset_check_evaluations()
    assert (warnings.passed, warnings.severity) == (False, dg.AssetCheckSeverity.WARN)
    assert gate.passed


def test_recalibration_on_a_new_instance_says_what_to_materialise_first(defs, instance):
    with pytest.raises(dg.Failure, match="materialise `raw_pairs`"):
        defs.resolve_job_def("groundlens_recalibration").execute_in_process(QUIET, instance)


def test_a_daily_chain_run_without_a_day_gates_the_whole_table(project, store, instance, responses):
    spoil(responses)
    defs = build_definitions(daily_from="2026-12-01")
    run = materialize(defs, instance, "scored_responses", raise_on_error=False)
    assert not run.success
    assert run.get_asset_check_evaluations()[-1].description.startswith("The gate failed.")
