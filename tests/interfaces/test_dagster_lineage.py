"""Each asset takes what the one before it made, and so can a user's."""

import json
import os
import shutil
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import dagster as dg
import pandas as pd
import pyarrow as pa
import pytest

import groundlens_ops
from groundlens_ops import Settings, steps
from groundlens_ops import dagster as groundlens
from groundlens_ops.dagster import (
    Calibration,
    Chain,
    GroundlensResource,
    build_definitions,
    require_gate,
)
from groundlens_ops.domains import domain_key
from groundlens_ops.errors import InputError, StorageError
from groundlens_ops.reference import validation
from tests.interfaces.test_dagster import QUIET, materialize, recalibrate, tick

pytestmark = pytest.mark.slow

BILLING = domain_key("billing")
BY_DOMAIN = ("validated_pairs", "pair_embeddings", "calibration")


def metadata(run, asset):
    """By partition."""
    made = run.asset_materializations_for_node(asset)
    return {m.partition: {name: entry.value for name, entry in m.metadata.items()} for m in made}


def whole_run(defs, instance):
    materialize(defs, instance, "raw_pairs")
    return materialize(defs, instance, *BY_DOMAIN, tags=Chain().all_domains(instance))


def counted(monkeypatch, module, name):
    calls, function = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *a, **k: calls.append(a) or function(*a, **k))
    return calls


def test_the_calibration_has_the_validated_rows_whatever_becomes_of_the_source(
    defs, instance, reference, sample_store, embedded, monkeypatch
):
    materialize(defs, instance, "raw_pairs")
    reference.groupby("domain").head(40).to_csv("data/reference.csv", index=False)
    run = materialize(defs, instance, "validated_pairs", partition_key=BILLING)
    assert metadata(run, "validated_pairs")[BILLING]["rows"] == 50

    materialize(defs, instance, "raw_pairs")
    Path("data/reference.csv").unlink()
    materialize(defs, instance, "pair_embeddings", partition_key=BILLING)

    # Another machine shares the store and Dagster's records, and has no cache and no model.
    monkeypatch.setenv("GROUNDLENS_CACHE_DIR", "elsewhere")
    run = materialize(defs, instance, "calibration", partition_key=BILLING)
    made = metadata(run, "calibration")[BILLING]
    expected = steps.active_calibration(Settings(store=sample_store), "billing")
    assert (made["n_pairs"], made["calibration_id"]) == (50, expected.calibration_id)
    assert not Path("elsewhere").exists()


def test_a_run_reads_and_validates_once_and_embeds_only_what_changed(
    defs, instance, reference, monkeypatch
):
    from groundlens_ops.reference import embeddings

    Chain().add_domains(instance, reference["domain"])
    reads, validations = (
        counted(monkeypatch, steps, "read"),
        counted(monkeypatch, validation, "validate"),
    )
    measured = counted(monkeypatch, embeddings, "_measure")
    recalibrate(defs, instance, tags=Chain().all_domains(instance))
    assert (len(reads), len(validations), len(measured)) == (1, 1, 3)

    reference[1:].to_csv("data/reference.csv", index=False)
    run = recalibrate(defs, instance, tags=Chain().all_domains(instance))
    assert len(measured) == 4
    outcomes = sorted(made["outcome"] for made in metadata(run, "calibration").values())
    assert outcomes == ["promoted", "unchanged", "unchanged"]


@pytest.mark.parametrize(
    ("asset", "needs"),
    [
        ("validated_pairs", "raw_pairs"),
        ("pair_embeddings", "validated_pairs"),
        ("calibration", "pair_embeddings"),
    ],
)
def test_no_stage_runs_without_the_one_before(defs, instance, asset, needs):
    Chain().add_domains(instance, ["billing"])
    with pytest.raises(dg.Failure, match=f"Materialise `{needs}`"):
        materialize(defs, instance, asset, partition_key=BILLING)
    assert not Path("store/domains").exists()


def test_row_text_rests_in_the_snapshots_alone(project, instance, reference):
    defs = build_definitions(Settings.load(snapshots={"path": "private"}))
    whole_run(defs, instance)
    question = reference["question"][0]
    [raw] = Path("private/raw").iterdir()
    assert question in pa.ipc.open_file(raw).read_all()["question"].to_pylist()
    assert {folder.name for folder in Path("store").iterdir()} == {"domains"}
    for file in Path(instance.root_directory).rglob("*"):
        assert not file.is_file() or question.encode() not in file.read_bytes()


def test_snapshots_expire_unless_they_are_made_again(defs, instance, reference):
    whole_run(defs, instance)
    mine = Path("store/snapshots/raw/mine.arrow")
    mine.touch()
    for file in Path("store/snapshots").rglob("*.arrow"):
        os.utime(file, (time.time() - 31 * 86_400,) * 2)
    materialize(defs, instance, "raw_pairs")

    assert sorted(f.parent.name for f in Path("store/snapshots").rglob("*.arrow")) == ["raw", "raw"]
    assert mine.exists()
    with pytest.raises(InputError, match="expired after 30 days"):
        materialize(defs, instance, "calibration", partition_key=BILLING)


def test_damaged_embeddings_are_refused_and_then_made_anew(defs, instance):
    whole_run(defs, instance)
    for file in Path("store/snapshots/embeddings").iterdir():
        file.write_bytes(file.read_bytes()[:-1])
    with pytest.raises(StorageError, match="damaged"):
        materialize(defs, instance, "calibration", partition_key=BILLING)
    assert materialize(defs, instance, *BY_DOMAIN[1:], partition_key=BILLING).success


def test_a_user_s_assets_take_each_stage_as_an_input(defs, instance, minilm, reference, mirrored):
    pd.concat([reference, mirrored]).to_csv("data/reference.csv", index=False)
    whole_run(defs, instance)
    materialize(defs, instance, "scored_responses")
    seen = {}

    @dg.asset
    def everything(
        raw_pairs,
        validated_pairs: pd.DataFrame,
        pair_embeddings: pa.Table,
        calibration: dict[str, Calibration],
        scored_responses: pd.DataFrame | None,
    ) -> None:
        seen.update(locals())

    @dg.asset(partitions_def=Chain().domains)
    def by_domain(validated_pairs: pa.Table, calibration: Calibration | None) -> None:
        seen["one"] = (set(validated_pairs["domain"].to_pylist()), calibration.domain)

    defs = dg.Definitions.merge(defs, dg.Definitions(assets=[everything, by_domain]))
    materialize(defs, instance, "everything")
    assert len(seen["raw_pairs"]) == len(seen["validated_pairs"]) == 250
    assert set(seen["calibration"]) == {"astronomy", "bike repair", "billing"}
    assert seen["scored_responses"]["flagged"].dtype == "boolean"
    assert len(seen["scored_responses"]) == 72
    row = next(r for r in seen["pair_embeddings"].to_pylist() if r["id"] == reference["id"][0])
    assert row["response_vector"] == pytest.approx(
        minilm.encode(reference["response"][0]), abs=0.01
    )

    assert len(defs.load_asset_value("validated_pairs", instance=instance)) == 250
    with pytest.raises(dg.Failure, match="Materialise `validated_pairs`"):
        defs.load_asset_value("validated_pairs", instance=dg.DagsterInstance.ephemeral())

    materialize(defs, instance, "by_domain", partition_key=BILLING)
    assert seen["one"] == ({"billing"}, "billing")
    with pytest.raises(dg.Failure, match="active calibration"):
        materialize(defs, instance, "by_domain", partition_key=domain_key("mirror"))


def test_a_daily_asset_gets_its_day_and_the_figures_are_numbers(
    project, store, instance, responses
):
    days = ("2026-12-01", "2026-12-02")
    rows = [responses.assign(id=responses["id"] + day, event_time=day) for day in days]
    pd.concat(rows).to_csv("data/responses.csv", index=False)
    chain, seen = Chain(daily_from=days[0]), []

    @dg.asset(partitions_def=chain.days)
    def daily(context: dg.AssetExecutionContext, scored_responses: pa.Table) -> None:
        seen.append((scored_responses["id"].to_pylist(), chain.settings_in(context).gate.name))

    defs = dg.Definitions.merge(build_definitions(daily_from=days[0]), dg.Definitions([daily]))
    materialize(defs, instance, "scored_responses", partition_key=days[0])
    overrides = {
        "groundlens_settings": {
            "config": {"config": "groundlens.toml", "overrides": {"gate": {"name": "trial"}}}
        }
    }
    job = defs.resolve_implicit_job_def_def_for_assets([dg.AssetKey("daily")])
    run = job.execute_in_process(
        QUIET | {"resources": overrides},
        instance,
        partition_key=days[1],
        asset_selection=[dg.AssetKey("scored_responses"), dg.AssetKey("daily")],
    )
    [(ids, gate)] = seen
    assert (sorted(ids), gate) == (sorted(rows[1]["id"]), "trial")
    assert any(folder.name.startswith("trial") for folder in Path("store/gates").iterdir())

    [made] = run.asset_materializations_for_node("scored_responses")
    check = next(e for e in run.get_asset_check_evaluations() if e.check_name == "grounding_gate")
    for shown in (made.metadata, check.metadata):
        assert shown["flag_rate"] == dg.MetadataValue.float(shown["flagged"].value / 72)
    assert made.metadata["status_invalid"] == dg.MetadataValue.int(0)


def test_the_resource_takes_its_file_from_the_environment(project, instance, monkeypatch):
    resource = GroundlensResource(config=dg.EnvVar("MY_SETTINGS"), overrides={"store": "other"})
    defs = build_definitions(resource)
    monkeypatch.setenv("MY_SETTINGS", str(shutil.move("groundlens.toml", "mine.toml")))
    assert tick(defs, instance).run_requests
    materialize(defs, instance, "raw_pairs")
    assert Path("other/snapshots/raw").exists()


def test_a_small_domain_fails_alike_in_dagster_and_in_python(defs, instance, reference):
    def severity_and_failure():
        run = whole_run(defs, instance)
        [check] = [c for c in run.get_asset_check_evaluations() if not c.passed]
        return check.severity.value, groundlens_ops.calibrate(
            pd.read_csv("data/reference.csv")
        ).failed

    small = reference.query("domain == 'billing'")[:8]
    small.to_csv("data/reference.csv", index=False)
    assert severity_and_failure() == ("ERROR", ("billing",))
    pd.concat([small, reference.query("domain == 'astronomy'")]).to_csv(
        "data/reference.csv", index=False
    )
    assert severity_and_failure() == ("WARN", ())


def test_the_sensor_reads_a_file_only_when_it_has_changed(defs, instance, reference, monkeypatch):
    cursor = tick(defs, instance).cursor
    reads = counted(monkeypatch, steps, "read")
    assert not tick(defs, instance, cursor).run_requests
    assert not reads
    reference[1:].to_csv("data/reference.csv", index=False)
    assert tick(defs, instance, cursor).run_requests


def test_the_sensor_sees_a_change_in_an_embedded_database(duck, sqlite, instance, reference):
    for database in (duck, sqlite):
        database.load("pairs", reference)
        defs = build_definitions(Settings(reference={"source": database.url, "table": "pairs"}))
        cursor = tick(defs, instance).cursor
        assert "Nothing suggests" in tick(defs, instance, cursor).skip_message
        database.run("DELETE FROM pairs WHERE domain = 'billing'")
        assert tick(defs, instance, cursor).run_requests


def test_the_sensor_leaves_a_server_alone_until_there_is_cause(postgres, instance, reference):
    @dg.asset
    def verified() -> None:
        postgres.run("DELETE FROM pairs WHERE domain = 'billing'")

    def sessions():
        time.sleep(0.2)  # a session is counted when it has ended
        count = "SELECT sessions FROM pg_stat_database WHERE datname = current_database()"
        return postgres.run(count)["sessions"][0]

    postgres.load("pairs", reference)
    settings = Settings(reference={"source": postgres.url, "table": "pairs"})
    defs = dg.Definitions.merge(
        build_definitions(settings, reference_deps=[verified]), dg.Definitions([verified])
    )
    cursor, before = tick(defs, instance).cursor, sessions()
    assert not tick(defs, instance, cursor).run_requests
    assert sessions() == before + 1  # the one that counted

    materialize(defs, instance, "verified")
    after_upstream = tick(defs, instance, cursor)
    assert after_upstream.run_requests

    postgres.run("DELETE FROM pairs WHERE domain = 'astronomy'")
    assert not tick(defs, instance, after_upstream.cursor).run_requests
    yesterday = {"read_at": (datetime.now(UTC) - timedelta(hours=25)).isoformat()}
    assert tick(
        defs, instance, json.dumps(json.loads(after_upstream.cursor) | yesterday)
    ).run_requests


@pytest.mark.parametrize("target", ["scored.parquet", "scored.duckdb"])
def test_the_scored_table_s_data_version_follows_its_rows_whoever_wrote_them(
    project, store, instance, responses, target
):
    settings = Settings.load(output={"target": target})

    def version():
        assets = build_definitions(settings).assets
        run = dg.materialize(assets, QUIET, instance, selection="scored_responses")
        [made] = run.asset_materializations_for_node("scored_responses")
        return made.tags["dagster/data_version"]

    responses[:0].to_csv("data/responses.csv", index=False)
    empty = version()
    responses[:5].to_csv("data/responses.csv", index=False)
    first = version()
    assert empty != first == version()
    steps.score(settings.override(job={"rescore": True}))
    assert version() != first


def test_an_input_gets_the_days_that_are_mapped_to_it(project, store, instance, responses):
    days = ["2026-12-01", "2026-12-02", "2026-12-03"]
    rows = [responses[:4].assign(id=responses["id"][:4] + day, event_time=day) for day in days]
    pd.concat(rows).to_csv("data/responses.csv", index=False)
    steps.score(Settings.load())
    chain, seen = Chain(daily_from=days[0]), {}
    day_before = dg.TimeWindowPartitionMapping(start_offset=-1, end_offset=-1)

    @dg.asset(
        partitions_def=chain.days,
        backfill_policy=dg.BackfillPolicy.single_run(),
        ins={"before": dg.AssetIn("scored_responses", partition_mapping=day_before)},
    )
    def earlier(before: pd.DataFrame) -> None:
        seen["days"] = sorted({f"{time:%Y-%m-%d}" for time in before["event_time"]})

    defs = dg.Definitions.merge(build_definitions(daily_from=days[0]), dg.Definitions([earlier]))
    ends = {
        "dagster/asset_partition_range_start": days[1],
        "dagster/asset_partition_range_end": days[2],
    }
    materialize(defs, instance, "earlier", tags=ends)
    assert seen["days"] == days[:2]
    materialize(defs, instance, "earlier", partition_key=days[0])
    assert seen["days"] == []


def test_require_gate_judges_the_table_that_the_run_s_config_names(
    project, store, instance, responses
):
    chain = Chain()
    steps.score(Settings.load())
    responses.assign(response=responses["response"][::-1].to_numpy()).to_csv("bad.csv", index=False)
    overrides = {"responses": {"source": "bad.csv"}, "output": {"table": "bad"}}
    steps.score(Settings.load(**overrides))

    @dg.asset
    def guarded(context: dg.AssetExecutionContext, scored_responses: pa.Table) -> None:
        require_gate(chain, context)

    def run(config):
        resources = {"resources": {"groundlens_settings": {"config": config}}}
        assets = [*build_definitions().assets, guarded]
        dg.materialize(assets, QUIET | resources, instance, selection="guarded")

    run({"config": "groundlens.toml"})
    with pytest.raises(dg.Failure, match="The gate failed"):
        run({"config": "groundlens.toml", "overrides": overrides})


def test_a_run_s_overrides_never_make_the_chain_read_another_file(project, instance):
    shutil.move("groundlens.toml", "mine.toml")
    config = {"groundlens_settings": {"config": {"overrides": {"store": "other"}}}}
    assets = build_definitions("mine.toml").assets
    with pytest.raises(dg.DagsterInvalidConfigError, match='entry "config"'):
        dg.materialize(assets, QUIET | {"resources": config}, instance, selection="raw_pairs")


def test_stages_may_be_declared_with_chains_that_are_spelled_differently():
    assets = [
        groundlens.raw_pairs_asset(Chain("groundlens.toml")),
        groundlens.validated_pairs_asset(Chain(Path("groundlens.toml"))),
        groundlens.scored_responses_asset(Chain(daily_from="2027-01-01")),
    ]
    assert len(dg.Definitions(assets).resolve_implicit_global_asset_job_def().resource_defs) == 3
