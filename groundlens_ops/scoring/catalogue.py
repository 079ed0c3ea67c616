"""Which calibration scores which domain, fixed when a run starts."""

from dataclasses import dataclass
from typing import Literal, Self

from groundlens_ops.calibration.artifact import Calibration
from groundlens_ops.calibration.pooling import pool
from groundlens_ops.calibration.store import Store, domains_of
from groundlens_ops.config import Settings
from groundlens_ops.detectors.importing import fingerprint_of
from groundlens_ops.detectors.registry import SCORER_VERSION, available_detectors
from groundlens_ops.domains import normalise
from groundlens_ops.encoding import load_encoder


@dataclass(frozen=True)
class Assignment:
    """The status and calibration that a domain's rows get. `domain` is the store's spelling."""

    status: Literal["scored", "provisional", "uncalibrated"]
    calibration: Calibration | None = None
    reason: str | None = None
    domain: str | None = None


@dataclass(frozen=True)
class Catalogue:
    """The assignment of every domain. Index it by any spelling of a domain's name.

    `known` is by normalised domain name, and `newcomer` is for any other domain.
    `domains_by_calibration` gives the domain of every calibration that the store's logs name.
    """

    known: dict[str, Assignment]
    newcomer: Assignment
    domains_by_calibration: dict[str, str]

    @classmethod
    def of(cls, settings: Settings) -> Self:
        """Read the store, and assign each domain its active calibration, the pool or nothing."""
        store = Store(settings.store)
        histories = store.histories()
        known = {}
        for name, history in histories.items():
            if active := store.active(history):
                if reason := _why_unusable(active, settings):
                    known[name] = Assignment("uncalibrated", None, reason, history.domain)
                else:
                    known[name] = Assignment("scored", active, None, history.domain)
        usable = [assigned.calibration for assigned in known.values() if assigned.calibration]
        pooled = pool(usable) if usable else None
        for name, history in histories.items():
            if name in known:
                continue
            if history.is_too_small:
                known[name] = _pooled(
                    pooled, "the domain has too few verified pairs", history.domain
                )
            else:
                reason = f"the domain's calibration failed {', '.join(history.events[-1].failed)}"
                known[name] = Assignment("uncalibrated", None, reason, history.domain)
        return cls(known, _pooled(pooled, "the domain is new", None), domains_of(histories))

    def __getitem__(self, domain: str) -> Assignment:
        return self.known.get(normalise(domain), self.newcomer)


def _why_unusable(calibration: Calibration, settings: Settings) -> str | None:
    """Return why these settings cannot score with the calibration, or None if they can.

    Its thresholds hold only for rows that are measured exactly as its reference was.
    """
    if calibration.fingerprint != load_encoder(settings.encoder).fingerprint:
        return "the calibration was made with another encoder"
    available = available_detectors(settings, calibration.domain)
    for name, fitted in calibration.detectors.items():
        if name not in available:
            return f"the calibration needs the detector `{name}`, which the settings do not name"
        if fingerprint_of(available[name]) != fitted.fingerprint:
            return f"the calibration was made with another version of the detector `{name}`"
    if calibration.scorer_version != SCORER_VERSION:
        return "the calibration was made by a later release"
    return None


def _pooled(pooled: Calibration | None, why: str, domain: str | None) -> Assignment:
    """Assign the pool of all calibrated domains, if there is one, for the reason `why`."""
    if pooled is None:
        return Assignment("uncalibrated", None, f"{why}, and no other is calibrated", domain)
    return Assignment("provisional", pooled, why, domain)
