"""Models that are trained like the shipped one but without some rows, which can then judge it."""

import zlib
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from groundlens_ops.arrays import Mask
from groundlens_ops.detectors.support.network import WordModel
from training.examples import LABELLED, Example

FOLDER = Path(__file__).resolve().parent.parent / "build" / "held-out"
FOLDS = 5


def fold_of(group: str) -> int:
    return zlib.crc32(group.encode()) % FOLDS


def training_rows(examples: Sequence[Example]) -> dict[str, Mask]:
    """Return, by name, each model's rows. A made-up row goes with the one that it was made from."""
    folds = np.array([fold_of(example.group) for example in examples])
    origins = np.array([example.origin for example in examples])
    by_fold = {f"fold-{fold}": folds != fold for fold in range(FOLDS)}
    return by_fold | {f"without-{name}": origins != name for name in LABELLED}


@cache
def load(name: str) -> WordModel:
    path = FOLDER / f"{name}.npz"
    if not path.exists():
        raise SystemExit(f"{path} is missing. `python -m training DATA` makes it.")
    with np.load(path) as arrays:
        return WordModel.from_arrays(arrays)
