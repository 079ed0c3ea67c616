"""Airflow operators. The core is imported when a task runs, never when a DAG file is parsed."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from groundlens_ops.airflow.compat import AirflowFailException, BaseOperator
from groundlens_ops.errors import InputError

if TYPE_CHECKING:
    from groundlens_ops.config import Settings


class GroundlensOperator(BaseOperator):
    """`config` is a settings file, and `settings` overrides it, laid out as in that file.

    A failed check and bad input fail the task at once. Anything else, such as a lost connection,
    uses the task's retries.
    """

    template_fields: Sequence[str] = ("config", "settings")
    ui_color = "#d6ebe3"

    def __init__(
        self,
        *,
        config: str | Path | None = None,
        settings: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.config = config and str(config)
        self.settings = settings or {}

    def execute(self, context: Any) -> Any:
        from groundlens_ops.config import Settings

        try:
            return self.perform(Settings.load(self.config, **self.settings), context)
        except InputError as error:
            raise AirflowFailException(str(error)) from None

    def perform(self, settings: Settings, context: Any) -> Any:
        raise NotImplementedError


class ListDomainsOperator(GroundlensOperator):
    """Returns the reference's domain names, to map `CalibrateOperator` over."""

    def perform(self, settings: Settings, context: Any) -> list[str]:
        from groundlens_ops import steps

        return [domain.name for domain in steps.validate(settings, steps.read(settings))]


class CalibrateOperator(GroundlensOperator):
    """Calibrates one `domain`, or all. Fails, once all are done, if any was rejected."""

    template_fields = (*GroundlensOperator.template_fields, "accept")

    def __init__(
        self, *, domain: str | None = None, accept: bool | str = False, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.domain, self.accept = domain, accept

    def perform(self, settings: Settings, context: Any) -> dict[str, Any]:
        from groundlens_ops import steps

        only = None if self.domain is None else [self.domain]
        domains = steps.validate(settings, steps.read(settings), only)
        result = steps.calibrate(settings, domains, accept=_truth(self.accept))
        # Whether the pool covers a small domain may hang on tasks that are still running.
        rejected = [n for n in result.failed if not only or result.domains[n].outcome == "rejected"]
        if rejected:
            raise AirflowFailException(" ".join(result.domains[n].complaint() for n in rejected))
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


class ScoreOperator(GroundlensOperator):
    """Scores the responses, and returns the row counts."""

    def perform(self, settings: Settings, context: Any) -> dict[str, Any]:
        from groundlens_ops import steps

        return steps.score(settings).as_json()


def _truth(value: bool | str) -> bool:
    """A template gives text, and "False" is a true string."""
    return str(value).strip().lower() in {"true", "1", "yes"}
