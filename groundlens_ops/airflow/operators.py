"""Airflow operators. The core is imported when a task runs, never when a DAG file is parsed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from groundlens_ops.airflow.compat import (
    AirflowFailException,
    Asset,
    BaseOperator,
    BaseOperatorLink,
    XCom,
)
from groundlens_ops.airflow.connections import database_url
from groundlens_ops.errors import InputError

if TYPE_CHECKING:
    from groundlens_ops.config import Settings
    from groundlens_ops.reference.pairs import Reference


class GroundlensOperator(BaseOperator):
    """`config` is a settings file, and `settings` overrides it, laid out as in that file.

    `conn_id` names the database to read, and `output_conn_id` that of the scored table. A failed
    check and bad input fail the task at once; anything else, such as a lost connection, uses its
    retries. What the task returns is also put on the events of its `outlets`.
    """

    template_fields: Sequence[str] = ("config", "settings", "conn_id", "output_conn_id")
    template_fields_renderers = {"settings": "json"}  # noqa: RUF012
    ui_color = "#d6ebe3"
    reads = "reference"

    def __init__(
        self,
        *,
        config: str | Path | None = None,
        settings: dict[str, Any] | None = None,
        conn_id: str | None = None,
        output_conn_id: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.config = config and str(config)
        self.settings = settings or {}
        self.conn_id, self.output_conn_id = conn_id, output_conn_id

    def execute(self, context: Any) -> Any:
        from groundlens_ops.config import Settings

        try:
            settings = Settings.load(self.config, **self.settings)
            if self.conn_id:
                settings = settings.override(**{self.reads: {"source": database_url(self.conn_id)}})
            if self.output_conn_id:
                settings = settings.override(output={"target": database_url(self.output_conn_id)})
            result = self.perform(settings, context)
        except InputError as error:
            raise AirflowFailException(str(error)) from None
        for outlet in self.outlets:
            if isinstance(outlet, Asset) and isinstance(result, dict):
                context["outlet_events"][outlet].extra = result
        return result

    def perform(self, settings: Settings, context: Any) -> Any:
        raise NotImplementedError


class ListDomainsOperator(GroundlensOperator):
    """Returns the reference's domain names, to map `CalibrateOperator` over.

    It also takes a snapshot of the reference, which all those tasks then share. Where the settings
    name no reference, there are no domains, and those tasks are skipped.
    """

    def perform(self, settings: Settings, context: Any) -> list[str]:
        from groundlens_ops import steps

        if not steps.has_reference(settings):
            self.log.info("The settings name no reference, so there is nothing to calibrate.")
            return []
        reference = steps.read(settings)
        domains = steps.validate(settings, reference)
        if "ti" in context:  # `execute({})` in a unit test has no run to share it with
            address = steps.snapshot(settings, reference)
            context["ti"].xcom_push(key=_snapshot_key(settings), value=address)
        return [pairs.name for pairs in domains]


class CalibrateOperator(GroundlensOperator):
    """Calibrates one `domain`, or all. Fails, once all are done, if any has failed.

    Below a `ListDomainsOperator` with the same reference, it takes that task's snapshot.
    `domain` is not templated, since it comes from the data.
    """

    template_fields = (*GroundlensOperator.template_fields, "accept")

    def __init__(
        self, *, domain: str | None = None, accept: bool | str = False, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.domain, self.accept = domain, accept

    def perform(self, settings: Settings, context: Any) -> dict[str, Any]:
        from groundlens_ops import steps

        result = steps.recalibrate(
            settings,
            self._reference(settings, context),
            None if self.domain is None else [self.domain],
            accept=_truth(self.accept),
            others_pending=self.domain is not None,
        )
        if result.failed:
            raise AirflowFailException(
                " ".join(result.domains[n].complaint() for n in result.failed)
            )
        for domain in result.domains.values():
            if domain.outcome == "too_small":
                self.log.warning("%s", domain.complaint())
        kept = ("promoted", "outcome", "calibration_id", "n_pairs", "r_bar", "kappa")
        return {
            "domains": {
                name: {key: figures[key] for key in kept}
                for name, figures in result.as_json()["domains"].items()
            }
        }

    def _reference(self, settings: Settings, context: Any) -> Reference:
        from groundlens_ops import steps
        from groundlens_ops.reference.pairs import Reference
        from groundlens_ops.reference.snapshots import Snapshots

        key = _snapshot_key(settings)
        for task_id in _listing_tasks(context) if "dag" in context else ():
            if address := context["ti"].xcom_pull(task_id, key=key, map_indexes=-1):
                return Snapshots(settings).load(Reference, address)
        return steps.read(settings)


class _WindowedOperator(GroundlensOperator):
    """With `use_data_interval`, only rows whose `event_time` is in the run's interval count."""

    reads = "responses"

    def __init__(self, *, use_data_interval: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.use_data_interval = use_data_interval

    def windowed(self, settings: Settings, context: Any) -> Settings:
        if not self.use_data_interval:
            return settings
        since, until = context.get("data_interval_start"), context.get("data_interval_end")
        if since == until:
            raise InputError(
                "This run has no data interval. Schedule the DAG with CronDataIntervalTimetable, "
                "and give a manual run a logical date."
            )
        return settings.override(window={"since": since, "until": until})


class ScoreOperator(_WindowedOperator):
    """Scores the responses, or one `shard` of them such as "2/4", and returns the row counts."""

    template_fields = (*GroundlensOperator.template_fields, "shard")

    def __init__(self, *, shard: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.shard = shard

    def perform(self, settings: Settings, context: Any) -> dict[str, Any]:
        from groundlens_ops import steps

        return steps.score(
            self.windowed(settings, context).override(job={"shard": self.shard})
        ).as_json()


class ReportLink(BaseOperatorLink):
    name = "Report"

    def get_link(self, operator: Any, *, ti_key: Any) -> str:
        return XCom.get_value(key="report", ti_key=ti_key) or ""


class GateOperator(_WindowedOperator):
    """Fails if the gate does. Returns the outcome, and the count of domains with each outcome."""

    operator_extra_links = (ReportLink(),)

    def perform(self, settings: Settings, context: Any) -> dict[str, Any]:
        from groundlens_ops import steps

        result = steps.gate(self.windowed(settings, context))
        if result.report:
            context["ti"].xcom_push(key="report", value=result.report)
            self.log.info("Report: %s", result.report)
        if not result.passed:
            raise AirflowFailException(result.headline())
        self.log.info("%s", result.headline())
        counts = Counter(verdict.outcome for verdict in result.verdicts.values())
        return {"outcome": result.outcome, "domains": dict(counts), "report": result.report}


def _listing_tasks(context: Any) -> Iterator[str]:
    """Yield the ids of the `ListDomainsOperator` tasks upstream of this one, the nearest first."""
    # A mapped task's own copy of the operator may not know its neighbours, but the DAG does.
    tasks, seen = context["dag"].task_dict, [context["ti"].task_id]
    for task_id in seen:
        if isinstance(tasks[task_id], ListDomainsOperator):
            yield task_id
        seen += sorted(tasks[task_id].upstream_task_ids.difference(seen))


def _snapshot_key(settings: Settings) -> str:
    """Name the XCom so that only a task with the same reference and snapshots folder finds it."""
    from groundlens_ops.digests import digest
    from groundlens_ops.reference.pairs import reading_digest
    from groundlens_ops.reference.snapshots import Snapshots

    return f"snapshot-{digest([reading_digest(settings), str(Snapshots(settings).root)], 12)}"


def _truth(value: bool | str) -> bool:
    """A template gives text, and "False" is a true string."""
    return str(value).strip().lower() in {"true", "1", "yes"}
