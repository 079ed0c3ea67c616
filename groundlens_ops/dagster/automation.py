"""Jobs, and what starts them."""

import dagster as dg
from dagster._core.definitions.unresolved_asset_job_definition import (
    UnresolvedAssetJobDefinition as Job,
)

from groundlens_ops import steps
from groundlens_ops.dagster.chain import Chain

_CALIBRATION_STAGES = ("raw_pairs", "validated_pairs", "pair_embeddings", "calibration")


def recalibration_job(chain: Chain) -> Job:
    return dg.define_asset_job(
        f"{chain.name}_recalibration", [chain.key(name) for name in _CALIBRATION_STAGES]
    )


def reference_sensor(chain: Chain, job: Job) -> dg.SensorDefinition:
    @dg.sensor(
        name=f"{chain.name}_reference_changed",
        job=job,
        minimum_interval_seconds=300,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def reference_changed(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        """Recalibrate when the reference rows change, and give new domains their partitions."""
        pairs = steps.read(chain.settings)
        if (digest := pairs.digest(ordered=False)) == context.cursor:
            return dg.SkipReason("The reference rows are unchanged.")
        chain.add_domains(context.instance, pairs.domains())
        context.update_cursor(digest)
        return dg.RunRequest(tags=chain.all_domains(context.instance))

    return reference_changed
