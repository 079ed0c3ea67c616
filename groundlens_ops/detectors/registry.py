"""Find the detectors that the settings ask for: ours by name, and the user's by import path."""

import json
import pkgutil
import re
import sys
from collections.abc import Callable, Iterable
from functools import cache

from groundlens_ops.config import DetectorSettings, EncoderSettings, Settings
from groundlens_ops.detectors.direction import Direction
from groundlens_ops.detectors.entailment import Entailment
from groundlens_ops.detectors.protocol import Detector
from groundlens_ops.detectors.support import Support
from groundlens_ops.digests import digest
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
        detector = _imported(entry.model_dump_json())
        if found.setdefault(detector.name, detector) is not detector:
            raise InputError(f"Two detectors have the name `{detector.name}`. Rename yours.")
    return found


def fingerprints(detectors: Iterable[Detector]) -> dict[str, str]:
    """Return each detector's fingerprint by name. That loads the models of those that have one."""
    return {detector.name: detector.fingerprint for detector in detectors}


@cache
def _imported(entry_as_json: str) -> Detector:
    """Make a user's detector, once a process, since it may load a model."""
    entry = DetectorSettings.model_validate_json(entry_as_json)
    if entry.folder and str(entry.folder) not in sys.path:
        sys.path.append(str(entry.folder))  # last, so that its files hide no installed package
    try:
        detector = pkgutil.resolve_name(entry.path)(**entry.options)
    except (ImportError, AttributeError, SyntaxError, TypeError, ValueError) as error:
        raise InputError(
            f"Cannot load the detector {entry.path!r}: {error}. Give one of "
            f"{', '.join(BUILT_IN)}, or your class as MODULE:CLASS."
        ) from error
    if Detector not in type(detector).__mro__:
        raise InputError(f"{entry.path} must be a subclass of groundlens_ops.detectors.Detector.")
    if not re.fullmatch(r"\w{1,40}", str(getattr(detector, "name", ""))):
        raise InputError(
            f"{entry.path} needs a `name` of up to 40 letters, digits and underscores."
        )
    # Other options make it another detector, whatever its author remembered to put in.
    with_options = digest([str(detector.fingerprint), json.dumps(entry.options, sort_keys=True)])
    object.__setattr__(detector, "fingerprint", with_options)  # the class may be a frozen dataclass
    return detector
