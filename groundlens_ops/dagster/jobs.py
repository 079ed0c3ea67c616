"""Jobs, and the schedules and sensor that start them."""

from datetime import timedelta

import dagster as dg

from groundlens_ops import steps
from groundlens_ops.dagster.chain import Chain

RECALIBRATION_CRON = "0 1 * * *"
SCORING_CRON = "0 2 * * *"
_CALIBRATION_STAGES = ("raw_pairs", "validated_pairs", "pair_embeddings", "calibration")


def automation(
    chain: Chain, *, recalibration_cron: str = RECALIBRATION_CRON, scoring_cron: str = SCORING_CRON
) -> dg.Definitions:
    """The sensor starts switched on; the schedules, as is usual in Dagster, switched off."""
    # The steps run one after another, and a process for each would only add its imports.
    recalibration = dg.define_asset_job(
        f"{chain.name}_recalibration",
        [chain.key(name) for name in _CALIBRATION_STAGES],
        executor_def=dg.in_process_executor,
    )
    scoring = dg.define_asset_job(
        f"{chain.name}_scoring",
        [chain.key("scored_responses")],
        executor_def=dg.in_process_executor,
    )

    @dg.sensor(
        name=f"{chain.name}_reference_changed",
        job=recalibration,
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

    @dg.schedule(
        name=f"{chain.name}_recalibration_schedule",
        job=recalibration,
        cron_schedule=recalibration_cron,
    )
    def recalibrate(context: dg.ScheduleEvaluationContext) -> dg.RunRequest:
        """Every domain in one run. Those that are unchanged cost next to nothing."""
        chain.add_domains(context.instance, steps.read(chain.settings).domains())
        return dg.RunRequest(tags=chain.all_domains(context.instance))

    @dg.schedule(name=f"{chain.name}_scoring_schedule", job=scoring, cron_schedule=scoring_cron)
    def score(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        """Score and gate: the last whole day, or without daily partitions whatever is new."""
        if chain.days is None:
            return dg.RunRequest()
        day = f"{context.scheduled_execution_time - timedelta(days=1):%Y-%m-%d}"
        if day < f"{chain.days.start:%Y-%m-%d}":
            return dg.SkipReason("The first day is not over yet.")
        return dg.RunRequest(partition_key=day)

    return dg.Definitions(
        jobs=[recalibration, scoring], sensors=[reference_changed], schedules=[recalibrate, score]
    )
