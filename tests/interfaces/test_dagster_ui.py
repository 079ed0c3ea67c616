"""Dagster as its UI drives it: the same GraphQL calls, and the default run launcher."""

import time
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path

import dagster as dg
import pandas as pd
import pytest
from dagster._core.workspace.context import WorkspaceProcessContext
from dagster._core.workspace.load_target import PythonFileTarget
from dagster_graphql.test.utils import execute_dagster_graphql

from groundlens_ops.calibration.checks import DESCRIPTIONS
from groundlens_ops.dagster import Chain, build_definitions
from groundlens_ops.domains import domain_key

pytestmark = pytest.mark.slow

QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
GREEN = dict.fromkeys(DESCRIPTIONS, "green")

LAUNCH = """mutation($params: ExecutionParams!) {
    launchPipelineExecution(executionParams: $params) {
    __typename ... on LaunchRunSuccess { run { runId } } ... on Error { message } } }"""
CHECKS = """query($key: AssetKeyInput!) { assetNodeOrError(assetKey: $key) { ... on AssetNode {
    assetChecksOrError { ... on AssetChecks { checks {
        name canExecuteIndividually
        executionForLatestMaterialization {
            status evaluation { severity description metadataEntries { label } } }
        partitionStatuses {
            ... on AssetCheckDefaultPartitionStatuses { failedPartitions succeededPartitions } }
    } } } } } }"""


class Ui:
    """What a user can press and see. `materialize` runs in this process, to save time."""

    def __init__(self, workspace, defs):
        self.workspace, self.instance, self.defs = workspace, workspace.instance, defs

    def graphql(self, query, **variables):
        with self.workspace.create_request_context() as request:
            return execute_dagster_graphql(request, query, variables).data

    def launch(self, job, tags=None, **selection):
        location = {"repositoryLocationName": "project", "repositoryName": "__repository__"}
        params = {
            "selector": {"jobName": job, **location, **selection},
            "executionMetadata": {
                "tags": [{"key": k, "value": v} for k, v in (tags or {}).items()]
            },
        }
        launched = self.graphql(LAUNCH, params=params)["launchPipelineExecution"]
        assert "run" in launched, launched
        while not (run := self.instance.get_run_by_id(launched["run"]["runId"])).is_finished:
            time.sleep(0.2)
        return run

    def checks(self, asset):
        node = self.graphql(CHECKS, key={"path": [asset]})["assetNodeOrError"]
        return {check["name"]: check for check in node["assetChecksOrError"]["checks"]}

    def execute_all(self, asset):
        checks = self.checks(asset)
        assert {check["canExecuteIndividually"] for check in checks.values()} == {"CAN_EXECUTE"}
        selection = [{"assetKey": {"path": [asset]}, "name": name} for name in checks]
        run = self.launch("__ASSET_JOB", assetSelection=[], assetCheckSelection=selection)
        made = self.instance.all_logs(run.run_id, dg.DagsterEventType.ASSET_MATERIALIZATION)
        assert not made
        return run

    def overview(self, asset):
        """The colour of each check on the asset's overview."""
        colours = {}
        for name, check in self.checks(asset).items():
            shown = check["executionForLatestMaterialization"]
            if shown["status"] == "FAILED":
                colours[name] = {"ERROR": "red", "WARN": "yellow"}[shown["evaluation"]["severity"]]
            else:
                colours[name] = {"SUCCEEDED": "green"}[shown["status"]]
        return colours

    def description(self, asset, check):
        shown = self.checks(asset)[check]["executionForLatestMaterialization"]
        return shown["evaluation"]["description"]

    def materialize(self, job, **options):
        return self.defs.resolve_job_def(f"groundlens_{job}").execute_in_process(
            QUIET, self.instance, raise_on_error=False, **options
        )

    def recalibrate(self, domain=None):
        Chain().add_domains(self.instance, pd.read_csv("data/reference.csv")["domain"])
        tags = Chain().all_domains(self.instance)
        chosen = {"partition_key": domain_key(domain)} if domain else {"tags": tags}
        assert self.materialize("recalibration", **chosen).success


@pytest.fixture
def open_ui(project, tmp_path_factory):
    """Serve the project's definitions from a code server, on a new instance."""
    with ExitStack() as stack:

        def serve(daily_from=None):
            config = str(project / "groundlens.toml")
            Path("served.py").write_text(
                "from groundlens_ops.dagster import build_definitions\n"
                f"defs = build_definitions({config!r}, daily_from={daily_from!r})\n"
            )
            unqueued = {"module": "dagster._core.run_coordinator", "class": "DefaultRunCoordinator"}
            instance = stack.enter_context(
                dg.instance_for_test(
                    {"run_coordinator": unqueued}, temp_dir=str(tmp_path_factory.mktemp("dagster"))
                )
            )
            target = PythonFileTarget(
                python_file=str(project / "served.py"),
                attribute=None,
                working_directory=str(project),
                location_name="project",
            )
            workspace = stack.enter_context(WorkspaceProcessContext(instance, target))
            return Ui(workspace, build_definitions(config, daily_from=daily_from))

        yield serve


def contents(folder):
    return {file: file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}


def shuffled(rows, where):
    """These rows, with the chosen ones' responses given to the wrong questions."""
    rows = rows.copy()
    rows.loc[where, "response"] = rows.loc[where, "response"].to_numpy()[::-1]
    return rows


def test_a_launched_run_validates_a_reference_that_is_not_in_the_cache(
    open_ui, tmp_path, monkeypatch
):
    monkeypatch.setenv("GROUNDLENS_CACHE_DIR", str(tmp_path / "cold"))
    ui = open_ui()
    Chain().add_domains(ui.instance, ["billing"])
    run = ui.launch(
        "groundlens_recalibration",
        {"dagster/partition": domain_key("billing")},
        assetSelection=[{"path": ["raw_pairs"]}, {"path": ["validated_pairs"]}],
    )
    assert run.is_success
    assert len(list((tmp_path / "cold/validations").iterdir())) == 1


def test_the_overview_is_red_for_as_long_as_a_domain_stands_rejected(open_ui, store, reference):
    ui = open_ui()
    shuffled(reference, reference["domain"] == "billing").to_csv("data/reference.csv", index=False)
    for domain in (None, "astronomy"):
        ui.recalibrate(domain)
        assert ui.overview("calibration")["pairing"] == "red"
        assert "1 of 3 domains. billing: " in ui.description("calibration", "pairing")
    by_partition = ui.checks("calibration")["pairing"]["partitionStatuses"]
    assert by_partition["failedPartitions"] == [domain_key("billing")]
    assert len(by_partition["succeededPartitions"]) == 2

    # A reference that would be promoted, were the checks to calibrate.
    reference[1:].to_csv("data/reference.csv", index=False)
    before = contents(store)
    assert ui.execute_all("calibration").is_success
    assert contents(store) == before
    assert ui.overview("calibration")["pairing"] == "red"

    # The first reference again, of which the store logs nothing.
    reference.to_csv("data/reference.csv", index=False)
    for domain in ("billing", "astronomy"):
        ui.recalibrate(domain)
        assert ui.overview("calibration") == GREEN


def test_a_small_domain_is_yellow_and_one_that_has_left_no_longer_counts(open_ui, store, reference):
    ui = open_ui()
    small = reference[:5].assign(domain="small", id=list("abcde"))
    pd.concat([reference, small]).to_csv("data/reference.csv", index=False)
    ui.recalibrate("small")
    ui.recalibrate("billing")
    assert ui.overview("calibration") == GREEN | {"enough_pairs": "yellow"}

    reference.to_csv("data/reference.csv", index=False)
    ui.recalibrate()
    assert ui.overview("calibration") == GREEN
    by_partition = ui.checks("calibration")["kappa"]["partitionStatuses"]
    assert by_partition["failedPartitions"] == [domain_key("small")]


def test_the_gate_alone_judges_the_table_and_scores_nothing(open_ui, store, responses):
    ui = open_ui()
    assert ui.materialize("scoring").success
    shuffled(responses, responses.index).to_csv("data/responses.csv", index=False)
    run = ui.execute_all("scored_responses")
    assert run.is_success
    assert ui.overview("scored_responses")["grounding_gate"] == "green"
    judged = ui.instance.all_logs(run.run_id, dg.DagsterEventType.ASSET_CHECK_EVALUATION)
    assert len(judged) == 2


def test_a_failed_day_stays_red_until_it_is_mended_and_blocks_no_other(open_ui, store, responses):
    ui = open_ui(daily_from="2026-12-01")
    bad, good = "2026-12-02", "2026-12-01"
    rows = pd.concat(
        [responses.assign(id=responses["id"] + day, event_time=day) for day in (good, bad)],
        ignore_index=True,
    )
    shuffled(rows, rows["event_time"] == bad).to_csv("data/responses.csv", index=False)
    assert not ui.materialize("scoring", partition_key=bad).success
    assert ui.materialize("scoring", partition_key=good).success
    assert ui.overview("scored_responses")["grounding_gate"] == "red"
    assert f"1 of 2 days. {bad}: " in ui.description("scored_responses", "grounding_gate")
    shown = ui.checks("scored_responses")["grounding_gate"]["executionForLatestMaterialization"]
    assert {"label": "report"} in shown["evaluation"]["metadataEntries"]

    rows.to_csv("data/responses.csv", index=False)
    assert dg.materialize(
        ui.defs.assets, QUIET, ui.instance, selection="scored_responses", partition_key=bad
    ).success
    assert ui.execute_all("scored_responses").is_success
    assert ui.overview("scored_responses")["grounding_gate"] == "green"
    assert "(2 in all)" in ui.description("scored_responses", "grounding_gate")


def test_an_asset_shows_as_stale_just_when_its_input_has_changed(open_ui, reference):
    ui, billing = open_ui(), domain_key("billing")

    def stale():
        query = """query($key: AssetKeyInput!, $partition: String) { assetNodeOrError(
            assetKey: $key) { ... on AssetNode { staleStatus(partition: $partition) } } }"""
        assets = dict.fromkeys(["validated_pairs", "pair_embeddings", "calibration"], billing)
        return [
            asset
            for asset, partition in (assets | {"scored_responses": None}).items()
            if ui.graphql(query, key={"path": [asset]}, partition=partition)["assetNodeOrError"]
            != {"staleStatus": "FRESH"}
        ]

    def run(asset):
        ui.materialize("recalibration", partition_key=billing, asset_selection=[dg.AssetKey(asset)])

    ui.recalibrate()
    ui.materialize("scoring")
    reference[::-1].to_csv("data/reference.csv", index=False)
    for asset in ("raw_pairs", "validated_pairs", "pair_embeddings", "calibration"):
        run(asset)
        assert stale() == []

    reference.drop(reference.query("domain == 'billing'").index[0]).to_csv(
        "data/reference.csv", index=False
    )
    order = ["raw_pairs", "validated_pairs", "pair_embeddings", "calibration", "scored_responses"]
    for asset, following in pairwise(order):
        run(asset)
        assert stale()[:1] == [following]
