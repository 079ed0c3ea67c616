"""What a detector is. Only `name` and `measure` have no default."""

import inspect
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol, runtime_checkable

import numpy as np
import pyarrow as pa

from groundlens_ops.arrays import Floats, Ints, Mask
from groundlens_ops.detectors.batch import Batch
from groundlens_ops.digests import digest
from groundlens_ops.errors import InputError
from groundlens_ops.geometry.ranking import deal_folds

Signals = dict[str, Floats]
"""By name, one number a row. Higher always means better grounded."""

State = dict[str, Any]
"""What a detector learned from a domain's reference. It is stored in the calibration, as JSON."""

# Each fit then sees 90% of the groups, which is close to what the final one sees.
_FOLDS = 10


@dataclass(frozen=True)
class Span:
    """Characters `start` to `end` of a response, which a detector doubts.

    A row's evidence is its spans with the most `doubt`: about 0 for a sound claim, and about 1 for
    one that is surely wrong. `details` are shown with it, and so is `why`: a few fixed words, such
    as "a name that the context lacks". They may become the row's `reason`, so never quote the row.
    """

    start: int
    end: int
    doubt: float = 1.0
    details: dict[str, Any] = field(default_factory=dict)
    why: str = ""


@dataclass(frozen=True)
class Weighting:
    """How signals add up to `grounding`, once each is standardised by the reference.

    basis          The rule's name in the scored table.
    weights        By signal.
    relevance      The signal that costs a penalty where it is unusually low, if any does.
    one_sided      Signals that may lower the score, but never lift it.
    learnable      Further signals, for a rule that is learned from labels.
    kept_if_rare   Signals that keep their weight in that rule if they hardly vary in the reference.
                   The labels then say nothing about them, and must not switch them off.
    least_spreads  By signal, the smallest standard deviation to assume. Verified answers may not
                   vary at all, and then the slightest difference would count without limit.
    """

    basis: str = ""
    weights: Mapping[str, float] = field(default_factory=dict)
    relevance: str = ""
    one_sided: tuple[str, ...] = ()
    learnable: tuple[str, ...] = ()
    kept_if_rare: tuple[str, ...] = ()
    least_spreads: Mapping[str, float] = field(default_factory=dict)


@runtime_checkable
class Detector(Protocol):
    """Measures one thing about answers.

    The work has two halves. `measure` is the costly one, and knows nothing about the domain, so its
    result can be stored and used for many fits. The other methods take that result as `measured`,
    a table with one row for each answer.

    With `needs_context`, the detector is given only the rows that have a context. `input_columns`
    are further columns of the reference and the responses, which it reads by `batch.column`.
    """

    name: str
    needs_context: bool = False
    input_columns: tuple[str, ...] = ()

    @cached_property
    def fingerprint(self) -> str:
        """Text that changes whenever the same rows would be measured differently.

        A calibration is used only with the fingerprint that it was made with. By default that is a
        hash of the file that defines the class, so that no edit goes unnoticed.
        """
        try:
            return digest(inspect.getsource(inspect.getmodule(type(self)) or type(self)))
        except (OSError, TypeError):
            raise InputError(
                f"The detector `{self.name}` has no source file, so give it a `fingerprint`."
            ) from None

    @abstractmethod
    def measure(self, batch: Batch) -> Mapping[str, Any] | pa.Table:
        """Return columns with one value for each row of the batch."""

    def fit(self, measured: pa.Table, groups: Ints) -> State:
        """Learn from a domain's verified answers. Rows of one group share their prompt."""
        return {}

    def signals(self, measured: pa.Table, state: State) -> Signals:
        """Turn measurements into signals. By default, every column but `evidence` is one."""
        names = [name for name in measured.column_names if name != "evidence"]
        return {name: measured[name].cast(pa.float64()).to_numpy() for name in names}

    def faults(self, measured: pa.Table) -> Sequence[str | None] | np.ndarray:
        """Return for each row a few fixed words if it is plainly wrong, and else None.

        Such a row is flagged whatever its score. The words are its `reason`, so never quote it.
        """
        return np.full(len(measured), None)

    def complaint(self, signal: str) -> str:
        """Return the `reason` for a row that is flagged because this signal is low."""
        return f"low `{signal}`"

    def held_out_signals(self, measured: pa.Table, groups: Ints, verified: Mask) -> Signals:
        """Return each reference row's signals under a fit that did not see its group.

        Thresholds are set on these, because a fit flatters the rows that it has seen. The default
        fits once for each fold of groups. Override it where a formula gives the same faster.
        """
        found: Signals = {}
        # The verified groups are spread evenly, so that each fit sees most of them.
        folds = deal_folds(groups, verified, _FOLDS, np.random.default_rng(0))
        for fold in np.unique(folds if verified.any() else []):
            unseen = folds == fold
            # One group is too few for any threshold, but `fit` should never be given no rows.
            seen = verified & ~unseen if (verified & ~unseen).any() else verified
            state = self.fit(measured.filter(seen), groups[seen])
            for name, values in self.signals(measured.filter(unseen), state).items():
                found.setdefault(name, np.empty(len(groups)))[unseen] = values
        return found

    def weigh(self, earlier: Weighting, signals: Sequence[str]) -> Weighting:
        """Add this detector's `signals` to the weighting of the detectors before it.

        By default each counts as much as all the earlier signals together.
        """
        return replace(
            earlier,
            basis=f"{earlier.basis}+{self.name}",
            weights={**earlier.weights, **dict.fromkeys(signals, 1.0)},
            kept_if_rare=(*earlier.kept_if_rare, *signals),
        )

    def evidence(
        self, measured: pa.Table, state: State, earlier: Sequence[list[Span]]
    ) -> Sequence[list[Span]]:
        """Return each row's doubtful spans, with those that the detectors before it found.

        The default adds the (start, end) pairs of the column `evidence`, if there is one.
        """
        if "evidence" not in measured.column_names:
            return earlier
        return [
            spans
            + [Span(start, end, details={"detector": self.name}) for start, end in pairs or ()]
            for spans, pairs in zip(earlier, measured["evidence"].to_pylist(), strict=True)
        ]
