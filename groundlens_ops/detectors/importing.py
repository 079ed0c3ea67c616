"""Load a detector that a user wrote."""

import json
import pkgutil
import re
import sys
from functools import cache
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from pathlib import Path

from groundlens_ops.detectors.protocol import Detector
from groundlens_ops.digests import digest
from groundlens_ops.errors import InputError

_FULL_FINGERPRINT = "_fingerprint_with_options"


@cache
def load_detector(path: str, folder: Path, options_as_json: str) -> Detector:
    """Make the class at the import path, once a process, since it may load a model."""
    try:
        make = pkgutil.resolve_name(_importable(path, folder))
        detector = make(**json.loads(options_as_json))
    except (ImportError, AttributeError, SyntaxError, TypeError, ValueError) as error:
        raise InputError(
            f"Cannot load the detector {path!r}: {error}. Name yours as MODULE:CLASS, with the "
            f"module in {folder} or installed."
        ) from error
    if Detector not in type(detector).__mro__:
        raise InputError(f"{path} must be a subclass of groundlens_ops.detectors.Detector.")
    require_name(detector, path)
    # Taken now, while the file is as it was imported. Other options make it another detector,
    # whether or not its author thought of that.
    vars(detector)[_FULL_FINGERPRINT] = digest([str(detector.fingerprint), options_as_json])
    return detector


def require_name(detector: Detector, path: str) -> Detector:
    """Refuse a name that could not be part of a column's name or of `basis`."""
    if not re.fullmatch(r"\w{1,40}", str(getattr(detector, "name", ""))):
        raise InputError(f"{path} needs a `name` of up to 40 letters, digits and underscores.")
    return detector


def is_imported(detector: Detector) -> bool:
    """Tell whether a user wrote it."""
    return _FULL_FINGERPRINT in vars(detector)


def fingerprint_of(detector: Detector) -> str:
    """Return the fingerprint that calibrations record. A user's covers its `options` too."""
    return vars(detector).get(_FULL_FINGERPRINT) or detector.fingerprint


def _importable(path: str, folder: Path) -> str:
    """Let Python find the folder's modules, and return the name to import.

    A single file there gets a name of its own, so that it is never taken for another project's
    file or an installed package of the same name.
    """
    if str(folder) not in sys.path:
        sys.path.append(str(folder))  # last, so that its files hide no installed package
    if not (folder / f"{re.split('[.:]', path)[0]}.py").is_file():
        return path
    spec = ModuleSpec(f"groundlens_project_{digest(str(folder), 12)}", None)
    spec.submodule_search_locations = [str(folder)]
    sys.modules.setdefault(spec.name, module_from_spec(spec))
    return f"{spec.name}.{path}"
