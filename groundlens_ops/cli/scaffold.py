"""`init`: a project that runs as it is."""

import shutil
from pathlib import Path

from groundlens_ops.errors import InputError

_PACKAGE = Path(__file__).parent.parent
# Each file of the new project, and the file in this package that it is a copy of.
_FILES = {
    "groundlens.toml": "templates/groundlens.toml",
    "data/reference.csv": "sample/reference.csv",
    "data/responses.csv": "sample/responses.csv",
    "data/README.md": "sample/README.md",
    "definitions.py": "templates/definitions.py",
    "dagster.yaml": "templates/dagster.yaml",
    "dags/groundlens_daily.py": "templates/groundlens_daily.py",
}


def scaffold(folder: Path) -> list[Path]:
    """Copy the project's files into the folder, and return them. Never overwrite a file."""
    targets = [folder / name for name in _FILES]
    if present := [str(target) for target in targets if target.exists()]:
        raise InputError(f"Nothing was written, since these exist already: {', '.join(present)}.")
    for target, original in zip(targets, _FILES.values(), strict=True):
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(_PACKAGE / original, target)
    return targets
