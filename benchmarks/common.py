"""The public data sets, and calibrations fitted on parts of them."""

import argparse
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from groundlens_ops.calibration.artifact import Calibration
from groundlens_ops.calibration.candidate import Candidate
from groundlens_ops.calibration.fit import fit
from groundlens_ops.config import Settings
from groundlens_ops.geometry.heldout import Mask
from groundlens_ops.tables.frames import from_pandas
from groundlens_ops.validation.reference import read_reference, validate


def main(parts: Mapping[str, Callable[[Path], None]], description: str | None) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder of data sets, as NAME.csv.gz")
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; by default all")
    arguments = parser.parse_args()
    for name in arguments.parts or parts:
        print(f"\n## {name}\n", flush=True)
        parts[name](arguments.data)


def load(data: Path, name: str, rows: int | None = None) -> pd.DataFrame:
    return pd.read_csv(data / f"{name}.csv.gz", dtype=str, keep_default_na=False, nrows=rows)


def candidates(frame: pd.DataFrame, **overrides: Any) -> dict[str, Candidate]:
    settings = Settings().override(**overrides)
    domains = validate(read_reference(settings, from_pandas(frame)), settings)
    return {domain.name: Candidate(domain, settings) for domain in domains}


def pooled(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.assign(group=frame["domain"] + frame["group"], domain="all")


def draw_groups(candidate: Candidate, count: int, rng: np.random.Generator) -> Mask:
    """All rows of `count` groups that each have a verified answer."""
    examples = candidate.examples
    chosen = rng.choice(np.unique(examples.groups[examples.verified]), count, replace=False)
    return np.isin(examples.groups, chosen)


def fit_on(candidate: Candidate, rows: Mask, rng: np.random.Generator) -> Calibration:
    identity = replace(candidate.identity, calibration_id=rng.bytes(8).hex())
    examples, measured = candidate.examples[rows], candidate.measured[rows]
    return fit(
        identity, examples, measured, candidate.fit_settings, candidate.validation
    ).calibration


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Markdown, a row at a time, since rows can take minutes."""
    print("| " + " | ".join(header) + " |\n|" + "---|" * len(header))
    for row in rows:
        print(
            "| " + " | ".join("" if cell is None else str(cell) for cell in row) + " |", flush=True
        )
