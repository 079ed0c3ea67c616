"""Each domain's state in the store, as the `status` command shows it."""

from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

from groundlens_ops.calibration.artifact import Calibration
from groundlens_ops.calibration.store import History, Store
from groundlens_ops.config import Settings

if TYPE_CHECKING:
    from groundlens_ops.scoring.catalogue import Catalogue

# Today's `Support.fingerprint`, which a test keeps it equal to. Asking the detector would make the
# command import NumPy and Arrow, even where all is well.
SUPPORT_FINGERPRINT = "bf75479fbec29defd4f4dbc5"


@dataclass(frozen=True)
class DomainStatus:
    """One domain's history and calibration. `state` is `active`, or the status its rows get.

    It is `provisional` too where just the rows with a context are so until the next calibration.
    """

    history: History
    active: Calibration | None
    state: str
    reason: str | None = None

    def as_json(self) -> dict[str, Any]:
        failure = self.history.last_failure
        figures = ("calibration_id", "model", "n_pairs", "r_bar", "kappa")
        return {
            "state": self.state,
            "reason": self.reason,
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
    if not histories:
        store.warn_that_it_is_empty()

    @cache
    def catalogue() -> "Catalogue":
        from groundlens_ops.scoring.catalogue import Catalogue  # it loads models, so only if needed

        return Catalogue.of(settings)

    def status(history: History, active: Calibration | None) -> DomainStatus:
        if active is None and not history.is_too_small:
            return DomainStatus(history, None, "uncalibrated")
        # A store that was made with --model is no fault, so only further detectors are checked.
        has_further = active and (active.more_detectors or active.entailment_fingerprint)
        if active is None or (has_further and active.model == settings.encoder.model):
            # A domain that is too small is shown by the kind of row that most of its pairs are.
            mostly_contexts = active is None and _latest(store, history).context_share > 1 / 2
            assigned = catalogue()[history.domain].assignment(has_context=mostly_contexts)
            if assigned.status != "scored":
                return DomainStatus(history, active, assigned.status, assigned.reason)
        if active and active.judges_contexts and active.support_fingerprint != SUPPORT_FINGERPRINT:
            from groundlens_ops.calibration.shipped import is_superseded
            from groundlens_ops.scoring.catalogue import SUPERSEDED

            if is_superseded(active):
                return DomainStatus(history, active, "provisional", SUPERSEDED)
        return DomainStatus(history, active, "active")

    return {history.domain: status(history, store.active(history)) for history in histories}


def _latest(store: Store, history: History) -> Calibration:
    return store.load(history.domain, history.events[-1].calibration_id)
