"""Which calibration scores which domain, fixed when a run starts."""

from dataclasses import dataclass
from typing import Literal, Self

from groundlens_ops.calibration.artifact import SCORER_VERSION, Calibration
from groundlens_ops.calibration.pooling import pool
from groundlens_ops.calibration.store import History, Store, domains_of
from groundlens_ops.config import EncoderSettings
from groundlens_ops.detectors.entailment.model import load_entailer
from groundlens_ops.domains import normalise
from groundlens_ops.encoding import load_encoder


@dataclass(frozen=True)
class Assignment:
    """`domain` is the store's spelling, if it knows the domain."""

    status: Literal["scored", "provisional", "uncalibrated"]
    calibration: Calibration | None = None
    reason: str | None = None
    domain: str | None = None


@dataclass(frozen=True)
class Catalogue:
    """`known` is by normalised domain name. Only promoted calibrations get in.

    `domains_by_calibration` gives the domain of every calibration that the store's logs name.
    """

    known: dict[str, Assignment]
    newcomer: Assignment
    domains_by_calibration: dict[str, str]

    @classmethod
    def of(cls, store: Store, settings: EncoderSettings) -> Self:
        histories = store.histories()
        known = {
            name: _own(active, history, settings)
            for name, history in histories.items()
            if (active := store.active(history))
        }
        sound = [own.calibration for own in known.values() if own.calibration]
        pooled = pool(sound) if sound else None
        for name, history in histories.items():
            if name in known:
                continue
            last = history.events[-1]
            if last.only_too_small:
                known[name] = _pooled(pooled, "the domain has too few verified pairs", last.domain)
            else:
                reason = f"the domain's calibration failed {', '.join(last.failed)}"
                known[name] = Assignment("uncalibrated", None, reason, last.domain)
        return cls(known, _pooled(pooled, "the domain is new", None), domains_of(histories))

    def __getitem__(self, domain: str) -> Assignment:
        return self.known.get(normalise(domain), self.newcomer)


def _own(calibration: Calibration, history: History, settings: EncoderSettings) -> Assignment:
    entailer = calibration.entailment_fingerprint
    if calibration.fingerprint != load_encoder(settings).fingerprint:
        reason = "the calibration was made with another encoder"
    elif entailer and entailer != load_entailer(settings).fingerprint:
        reason = "the calibration was made with another entailment model"
    elif calibration.scorer_version != SCORER_VERSION:
        reason = "the calibration was made by a later release"
    else:
        return Assignment("scored", calibration, None, history.domain)
    return Assignment("uncalibrated", None, reason, history.domain)


def _pooled(pooled: Calibration | None, why: str, domain: str | None) -> Assignment:
    if pooled is None:
        return Assignment("uncalibrated", None, f"{why}, and no other is calibrated", domain)
    return Assignment("provisional", pooled, why, domain)
