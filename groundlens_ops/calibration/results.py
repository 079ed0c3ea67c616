"""What a calibration run reports, and the one rule for whether a domain has failed."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from groundlens_ops.calibration.promotion import Verdict
from groundlens_ops.calibration.store import Store


@dataclass(frozen=True)
class DomainResult(Verdict):
    """`outliers` name the pairs to look at first, by `id` or by row number, if a check failed."""

    quarantined: int = 0
    outliers: tuple[str, ...] = ()

    @property
    def promoted(self) -> bool:
        """Whether this calibration is the domain's active one now."""
        return self.outcome in {"promoted", "unchanged"}

    def complaint(self) -> str:
        failures = [f"{name}: {c.detail}" for name, c in self.checks.items() if not c.passed]
        advice = [f"Look first at {', '.join(self.outliers)}."] if self.outliers else []
        return " ".join([f"{self.calibration.domain} failed", *failures, *advice])

    def as_json(self) -> dict[str, Any]:
        figures = {"calibration_id", "n_pairs", "n_groups", "r_bar", "kappa"}
        return {
            "promoted": self.promoted,
            "outcome": self.outcome,
            **self.calibration.model_dump(include=figures),
            "quarantined": self.quarantined,
            "checks": {name: check.model_dump() for name, check in self.checks.items()},
            "outliers": list(self.outliers),
        }


@dataclass(frozen=True)
class CalibrateResult:
    """`failed` names the domains that need someone's attention."""

    domains: dict[str, DomainResult]
    failed: tuple[str, ...]

    def as_json(self) -> dict[str, Any]:
        return {"domains": {name: result.as_json() for name, result in self.domains.items()}}


def sum_up(
    store: Store, results: Iterable[tuple[str, DomainResult]], *, others_pending: bool
) -> CalibrateResult:
    """Decide which of these domains, given by name, have failed.

    A rejected one has. One that is only too small has not if other domains can score its rows
    provisionally. With `others_pending`, other tasks may yet calibrate such domains.
    """
    domains = dict(results)
    is_any_small = any(result.outcome == "too_small" for result in domains.values())
    encoders = store.active_encoders() if is_any_small else set()

    def has_failed(result: DomainResult) -> bool:
        if result.outcome == "too_small":
            return not others_pending and result.calibration.fingerprint not in encoders
        return result.outcome == "rejected"

    return CalibrateResult(domains, tuple(n for n, result in domains.items() if has_failed(result)))
