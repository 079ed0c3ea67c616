"""`make demo`: materialise the chain, then show what Dagster and the scored table hold."""

import json
import sys

import dagster as dg
import pyarrow.compute as pc

from assets import chain as assets
from assets.chain import chain
from assets.trusted import trusted_responses
from groundlens_ops import steps
from groundlens_ops.cli.display import line, table

QUIET = {"loggers": {"console": {"config": {"log_level": "WARNING"}}}}


def main() -> None:
    instance = dg.DagsterInstance.get()
    dg.materialize([assets.raw_pairs], instance=instance, run_config=QUIET)
    by_domain = [assets.validated_pairs, assets.pair_embeddings, assets.calibration]
    run = dg.materialize(
        by_domain, instance=instance, run_config=QUIET, tags=chain.all_domains(instance)
    )
    show_calibrations(run)
    scoring = [assets.scored_responses, assets.grounding_gate, trusted_responses]
    run = dg.materialize(scoring, instance=instance, run_config=QUIET, raise_on_error=False)
    show_flagged()
    for gate in run.get_asset_check_evaluations():
        if gate.check_name == "grounding_gate" and gate.description:
            line(gate.description, "bold")
        if report := gate.metadata.get("report"):
            line(f"Report: {report.value}")
    sys.exit(0 if run.success else 1)


def show_calibrations(run: dg.ExecuteInProcessResult) -> None:
    rows = []
    for made in run.asset_materializations_for_node("calibration"):
        figures = {name: entry.value for name, entry in made.metadata.items()}
        if not figures:
            continue
        checks = [
            f"{check.check_name} {'✓' if check.passed else '✗'}"
            for check in run.get_asset_check_evaluations()
            if check.partition == made.partition
        ]
        kappa, r_bar = f"{figures['kappa']:.1f}", f"{figures['r_bar']:.3f}"
        rows.append([figures["domain"], figures["n_pairs"], r_bar, kappa, "  ".join(checks)])
    table(["domain", ">pairs", ">R̄", ">κ̂", "checks"], rows)


def show_flagged() -> None:
    scored = steps.read_scored(chain.settings, ["id", "domain", "p_value", "flagged", "evidence"])
    flagged = scored.filter(pc.field("flagged")).sort_by("id").to_pylist()
    line(f"{len(flagged)} of {len(scored)} answers are flagged:", "bold")
    table(
        ["id", "domain", ">p", "least supported span"],
        (
            [
                r["id"],
                r["domain"],
                f"{r['p_value']:.3f}",
                json.loads(r["evidence"] or "[{}]")[0].get("text"),
            ]
            for r in flagged[:30]
        ),
    )


if __name__ == "__main__":
    main()
