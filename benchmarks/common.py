"""What the benchmarks share: data sets, fits on parts of them, timed processes and tables."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import chdir
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.held_out import held_out_support, without_its_group
from groundlens_ops import steps
from groundlens_ops.arrays import Mask
from groundlens_ops.calibration.artifact import Calibration
from groundlens_ops.calibration.candidate import Candidate
from groundlens_ops.calibration.fit import fit
from groundlens_ops.config import Settings
from groundlens_ops.schema.frames import from_pandas

COMMAND = (sys.executable, "-m", "groundlens_ops")


def main(parts: Mapping[str, Callable[[Path], None]], description: str | None) -> None:
    """Run the parts that the command line names, each in an empty temporary folder."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder of data sets, as NAME.csv.gz")
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; by default all")
    arguments = parser.parse_args()
    data = arguments.data.resolve()
    for name in arguments.parts or parts:
        print(f"\n## {name}\n", flush=True)
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            parts[name](data)


def load(data: Path, name: str, rows: int | None = None) -> pd.DataFrame:
    """Read a data set, or its first `rows`, with every value as text."""
    return pd.read_csv(data / f"{name}.csv.gz", dtype=str, keep_default_na=False, nrows=rows)


def candidates(
    frame: pd.DataFrame, model_for: Callable[[str], str] = without_its_group, **overrides: Any
) -> dict[str, Candidate]:
    """Validate and embed the rows as a reference, and return each domain ready to be fitted.

    `model_for` names the held-out word model for a row's group.
    """
    settings = Settings().override(**overrides)
    domains = steps.validate(settings, steps.read(settings, from_pandas(frame)))
    with held_out_support(frame, model_for):
        return {d.name: Candidate.of(steps.embed(settings, d), settings) for d in domains}


def pooled(frame: pd.DataFrame) -> pd.DataFrame:
    """Put all rows in one domain. In these sets, no two domains share a group's name."""
    return frame.assign(domain="all")


def draw_groups(
    candidate: Candidate, count: int, rng: np.random.Generator, *, verified: bool = True
) -> Mask:
    """Pick all rows of `count` random groups. With `verified`, each has a verified answer."""
    examples = candidate.examples
    chosen = rng.choice(
        np.unique(examples.groups[examples.verified | (not verified)]), count, replace=False
    )
    return np.isin(examples.groups, chosen)


def fit_on(candidate: Candidate, rows: Mask, rng: np.random.Generator) -> Calibration:
    """Fit a calibration on these rows, under a new random id."""
    return fit(replace(candidate[rows], calibration_id=rng.bytes(8).hex())).calibration


def real_flags(caught: float, false_flags: float, bad_share: float = 0.05) -> float:
    """Return the share of flags that are real, where this share of the answers is bad."""
    return bad_share * caught / (bad_share * caught + (1 - bad_share) * false_flags)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table a row at a time, since a row can take minutes."""
    print("| " + " | ".join(header) + " |\n|" + "---|" * len(header))
    for row in rows:
        print(
            "| " + " | ".join("" if cell is None else str(cell) for cell in row) + " |", flush=True
        )


@dataclass(frozen=True)
class Run:
    """A finished process's wall-clock time, peak memory and standard output."""

    seconds: float
    peak_mb: float
    output: str


def timed(
    *command: object, env: Mapping[str, str] | None = None, codes: Sequence[int] = (0,)
) -> Run:
    """Run and measure a whole process. Raise unless its exit code is among `codes`."""
    # A child inherits its parent's peak memory, so a small process in between takes the reading.
    between = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "code = subprocess.run(sys.argv[1:]).returncode;"
        "peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024;"
        "print(time.perf_counter() - start, peak);"
        "sys.exit(code)"
    )
    arguments = [sys.executable, "-c", between, *map(str, command)]
    done = subprocess.run(
        arguments, env={**os.environ, **(env or {})}, capture_output=True, text=True
    )
    if done.returncode not in codes:
        raise RuntimeError(f"{command} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    output, _, reading = done.stdout.rstrip().rpartition("\n")
    seconds, peak_mb = map(float, reading.split())
    return Run(seconds, peak_mb, output)


def run_cli(*arguments: object, codes: Sequence[int] = (0,)) -> Run:
    """Run and measure `groundlens-ops` with these arguments."""
    return timed(*COMMAND, *arguments, codes=codes)
