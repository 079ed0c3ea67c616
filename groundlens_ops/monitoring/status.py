"""Each domain's standing in the store."""

from dataclasses import dataclass
from typing import Any

from groundlens_ops.calibration.artifact import Calibration
from groundlens_ops.calibration.store import History, Store


@dataclass(frozen=True)
class DomainStatus:
    """`state` is `active`, or else the status that the domain's rows get."""

    history: History
    active: Calibration | None
    state: str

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
    histories = [history for _, history in sorted(store.histories().items())]
    actives = [store.active(history) for history in histories]
    encoders = {active.fingerprint for active in actives if active}

    def state_without_active(history: History) -> str:
        """A domain that is only too small is scored by a pool of others with the same encoder."""
        last = history.events[-1]
        if (
            last.only_too_small
            and store.load(last.domain, last.calibration_id).fingerprint in encoders
        ):
            return "provisional"
        return "uncalibrated"

    return {
        history.domain: DomainStatus(
            history, active, "active" if active else state_without_active(history)
        )
        for history, active in zip(histories, actives, strict=True)
    }
