"""Find the detectors that the settings ask for: ours by name, and the user's by import path."""

import json
from collections.abc import Callable, Iterable

from groundlens_ops.config import EncoderSettings, Settings
from groundlens_ops.detectors.direction import Direction
from groundlens_ops.detectors.entailment import Entailment
from groundlens_ops.detectors.importing import fingerprint_of, load_detector
from groundlens_ops.detectors.protocol import Detector
from groundlens_ops.detectors.support import Support
from groundlens_ops.errors import InputError

# Part of every calibration id. Raise it when a change makes the same inputs score differently.
SCORER_VERSION = 1

# They run in this order, so each may build on those before it. Making one must load no model.
BUILT_IN: dict[str, Callable[[EncoderSettings], Detector]] = {
    "direction": Direction,
    "support": Support,
    "entailment": Entailment,
}
ALWAYS_ON = ("direction", "support")


def chosen_detectors(settings: Settings, domain: str) -> tuple[Detector, ...]:
    """Return the detectors to calibrate this domain with, in the order in which they run."""
    named = {*ALWAYS_ON, *settings.fit_settings(domain).detector_paths}
    return tuple(
        detector
        for name, detector in available_detectors(settings, domain).items()
        if name in named or name not in BUILT_IN
    )


def available_detectors(settings: Settings, domain: str) -> dict[str, Detector]:
    """Return by name all that may score this domain: ours, and the user's that the settings name.

    Only settings can make code run. A calibration names its detectors, but not where they are.
    """
    found = {name: make(settings.encoder) for name, make in BUILT_IN.items()}
    for entry in settings.fit_settings(domain).detectors:
        if entry.path in BUILT_IN:
            if entry.options:
                raise InputError(f"The detector `{entry.path}` takes no `options`.")
            continue
        detector = load_detector(
            entry.path, entry.folder, json.dumps(entry.options, sort_keys=True)
        )
        if found.setdefault(detector.name, detector) is not detector:
            raise InputError(f"Two detectors have the name `{detector.name}`. Rename yours.")
    return found


def fingerprints(detectors: Iterable[Detector]) -> dict[str, str]:
    """Return each detector's fingerprint by name. That loads the models of those that have one."""
    return {detector.name: fingerprint_of(detector) for detector in detectors}
