"""Each domain's state in the store, as the `status` command shows it."""

from dataclasses import dataclass
from functools import cache
from typing import Any

from groundlens_ops.calibration.artifact import Calibration
from groundlens_ops.calibration.store import History, Store
from groundlens_ops.config import Settings


@dataclass(frozen=True)
class DomainStatus:
    """One domain's history and calibration. `state` is `active`, or the status its rows get."""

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


def statuses(settings: Settings) -> dict[str, DomainStatus]:
    """Return each domain's status, by its name as the store spells it."""
    store = Store(settings.store)
    histories = [history for _, history in sorted(store.histories().items())]
    actives = [store.active(history) for history in histories]

    @cache
    def status_of_small_domains() -> str:
        """Return `provisional` if any domain is calibrated with this encoder to pool from."""
        from groundlens_ops.scoring.catalogue import Catalogue  # slow, and needed only here

        return Catalogue.of(settings).newcomer.status

    def state(history: History, active: Calibration | None) -> str:
        if active:
            return "active"
        return status_of_small_domains() if history.is_too_small else "uncalibrated"

    return {
        history.domain: DomainStatus(history, active, state(history, active))
        for history, active in zip(histories, actives, strict=True)
    }
