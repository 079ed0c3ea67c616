"""Run several detectors over the same rows, each on just the rows that it applies to."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa

from groundlens_ops.arrays import Ints, Mask
from groundlens_ops.detectors.batch import Batch
from groundlens_ops.detectors.direction import Direction, PairVectors
from groundlens_ops.detectors.plain_json import to_json
from groundlens_ops.detectors.protocol import Detector, Signals, Span, State
from groundlens_ops.errors import GroundlensError, InputError


def measure(batch: Batch, detectors: Sequence[Detector]) -> "Measurements":
    """Measure the batch with each detector in turn. The first must be `Direction`."""
    tables: dict[str, pa.Table] = {}
    has_context = batch.has_context
    for detector in detectors:
        applies = _applies(detector, has_context)
        if tables and not applies.any():
            continue
        given = replace(batch, measured=tables).take(np.flatnonzero(applies))
        with _blaming(detector):
            found = detector.measure(given)
            found = found if isinstance(found, pa.Table) else pa.table(dict(found))
        if len(found) != len(given):
            raise InputError(
                f"The detector `{detector.name}` measured {len(found)} rows of {len(given)}."
            )
        tables[detector.name] = found.take(pa.array(np.cumsum(applies) - 1, mask=~applies))
    columns = {
        f"{detector}.{name}": table[name]
        for detector, table in tables.items()
        for name in table.column_names
    }
    return Measurements(pa.table(columns), tuple(detectors))


@dataclass(frozen=True)
class Evidence:
    """All `spans` of each row. `worst` has, by detector and row, the worst one that it made."""

    spans: list[list[Span]]
    worst: dict[str, dict[int, Span]]


@dataclass(frozen=True)
class Measurements:
    """What `detectors` measured on N rows. It depends on no calibration.

    The table's columns are named `<detector>.<column>`, and are null where it does not apply.
    """

    table: pa.Table
    detectors: tuple[Detector, ...]

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        # A part without contexts lacks some columns, and one of empty lists cannot know their type.
        table = pa.concat_tables([part.table for part in parts], promote_options="permissive")
        return cls(table.combine_chunks(), parts[0].detectors)

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, rows: Ints | Mask) -> Self:
        table = self.table.filter(rows) if rows.dtype == bool else self.table.take(rows)
        return replace(self, table=table)

    @cached_property
    def vectors(self) -> PairVectors:
        return PairVectors(self._columns_of(Direction.name))

    def fit(self, groups: Ints) -> dict[str, State]:
        """Return what each detector learns from these rows, which must all be verified."""
        states = {}
        for detector, rows, measured in self._by_detector():
            with _blaming(detector):
                state = detector.fit(measured, groups[rows])
                # As it will be when it is read back, so that a fresh fit scores as a stored one.
                states[detector.name] = json.loads(to_json(state))
        return states

    def signals(self, states: Mapping[str, State]) -> dict[str, Signals]:
        """Return the signals of each detector in `states`, with NaN where it does not apply."""
        found: dict[str, Signals] = {}
        for detector, rows, measured in self._by_detector():
            if detector.name in states:
                with _blaming(detector):
                    signals = detector.signals(measured, states[detector.name])
                    found[detector.name] = _spread_over(rows, signals)
        return found

    def faults(self, detectors: Collection[str]) -> np.ndarray:
        """Return for each row the first fault that one of these detectors finds, or None."""
        faults = np.full(len(self), None)
        for detector, rows, measured in self._by_detector():
            if detector.name in detectors:
                with _blaming(detector):
                    found = zip(faults[rows], detector.faults(measured), strict=True)
                    faults[rows] = [first or (str(new) if new else None) for first, new in found]
        return faults

    def held_out_signals(self, groups: Ints, verified: Mask) -> dict[str, Signals]:
        """Return each detector's signals, from fits that left each row's group out."""
        found: dict[str, Signals] = {}
        for detector, rows, measured in self._by_detector():
            with _blaming(detector):
                signals = detector.held_out_signals(measured, groups[rows], verified[rows])
                found[detector.name] = _spread_over(rows, signals)
            for other, taken in found.items():
                if other != detector.name and (shared := signals.keys() & taken.keys()):
                    raise InputError(
                        f"The detectors `{other}` and `{detector.name}` both have a signal "
                        f"`{min(shared)}`. Rename yours."
                    )
        return found

    def evidence(self, states: Mapping[str, State]) -> Evidence:
        """Return each row's doubtful spans."""
        spans: list[list[Span]] = [[] for _ in range(len(self))]
        worst: dict[str, dict[int, Span]] = {}
        for detector, rows, measured in self._by_detector():
            positions = np.flatnonzero(rows).tolist()
            earlier = [list(spans[i]) for i in positions]
            worst[detector.name] = {}
            with _blaming(detector):
                found = detector.evidence(measured, states[detector.name], earlier)
                for i, of_row in zip(positions, found, strict=True):
                    known = set(map(id, spans[i]))
                    if own := [span for span in of_row if id(span) not in known]:
                        worst[detector.name][i] = max(own, key=lambda span: span.doubt)
                    spans[i] = of_row
        return Evidence(spans, worst)

    def _by_detector(self) -> Iterator[tuple[Detector, Mask, pa.Table]]:
        """Yield each detector that has rows: with which rows, and what it measured on them."""
        for detector in self.detectors:
            rows, measured = (
                _applies(detector, self.vectors.has_context),
                self._columns_of(detector.name),
            )
            if rows.any() or isinstance(detector, Direction):
                yield detector, rows, measured if rows.all() else measured.filter(rows)

    def _columns_of(self, detector: str) -> pa.Table:
        prefix = f"{detector}."
        names = [name for name in self.table.column_names if name.startswith(prefix)]
        return self.table.select(names).rename_columns([n.removeprefix(prefix) for n in names])


def _applies(detector: Detector, has_context: Mask) -> Mask:
    return has_context | (not detector.needs_context)


def _spread_over(rows: Mask, signals: Signals) -> Signals:
    """Put signals of the marked rows in arrays for all rows, with NaN for the others."""
    spread = {}
    for name, values in signals.items():
        values = np.asarray(values).reshape(rows.sum())
        spread[name] = np.full(len(rows), np.nan, np.result_type(values, np.float32))
        spread[name][rows] = values
    return spread


@contextmanager
def _blaming(detector: Detector) -> Iterator[None]:
    """Name the detector whose code failed, but not the error's text, which may quote a row."""
    try:
        yield
    except (GroundlensError, MemoryError):
        raise
    except Exception as error:
        raise GroundlensError(
            f"The detector `{detector.name}` failed with {type(error).__name__}. "
            "GROUNDLENS_DEBUG=1 shows where."
        ) from error
