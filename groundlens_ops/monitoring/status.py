"""Each domain's standing in the store."""

from dataclasses import dataclass
from typing import Any

from groundlens_ops.calibration.artifact import Calibration
from groundlens_ops.calibration.store import History, Store


@dataclass(frozen=True)
class DomainStatus:
    history: History
    active: Calibration | None

    @property
    def state(self) -> str:
        if self.active:
            return "active"
        return "provisional" if self.history.events[-1].only_too_small else "uncalibrated"

    def as_json(self) -> dict[str, Any]:
        failure = self.history.last_failure
        figures = ("calibration_id", "model", "n_pairs", "r_bar", "kappa")
        return {
            "state": self.state,
            **{name: getattr(self.active, name, None) for name in figures},
            "age_days": self.history.age_days,
            "last_failure": failure
            and {
                "at": failure.at.isoformat(),
                "calibration_id": failure.calibration_id,
                "checks": {name: failure.checks[name].detail for name in failure.failed},
            },
            "history": [
                {"at": e.at.isoformat(), "event": e.kind, "calibration_id": e.calibration_id}
                for e in self.history.events
            ],
        }


def statuses(store: Store) -> dict[str, DomainStatus]:
    """By the domain's name as the store spells it."""
    return {
        history.domain: DomainStatus(history, store.active(history))
        for _, history in sorted(store.histories().items())
    }
