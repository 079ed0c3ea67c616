"""The rule that ships with the support model, for rows with a context that no calibration judges.

Its threshold comes from verified public answers, and not from the domain's own.
"""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np

from groundlens_ops.calibration import rules
from groundlens_ops.calibration.artifact import Calibration, Rule
from groundlens_ops.detectors import State, Weighting
from groundlens_ops.detectors.direction import Direction
from groundlens_ops.detectors.registry import support_fingerprint
from groundlens_ops.detectors.support import Support

ID_PREFIX = "shipped-"
# Of each fingerprint, in an id.
_DIGITS = 8


@dataclass(frozen=True)
class Shipped:
    """Stands in for a calibration. `states` has a μ̂ only if one was at hand."""

    calibration_id: str
    false_flag_budget: float
    states: dict[str, State]
    rules: dict[str, Rule]
    domain: str = ""
    expects_context: bool = True

    @classmethod
    def of(cls, budget: float, encoder: str, direction: Calibration | None = None) -> Self:
        """`encoder` is its fingerprint. `direction` lends its μ̂, which decides nothing."""
        states: dict[str, State] = {Support.name: {}}
        if direction:
            states[Direction.name] = direction.states[Direction.name]
        known_as = f"{ID_PREFIX}{support_fingerprint()[:_DIGITS]}-{encoder[:_DIGITS]}"
        return cls(known_as, budget, states, {Support.name: _rule()})

    def basis(self, *, has_context: bool) -> str:
        """It has one rule, and flags any row without a context."""
        return Support.name


def is_superseded(calibration: Calibration) -> bool:
    """Tell whether it was made with another support model than the one that is shipped now."""
    return calibration.support_fingerprint != support_fingerprint()


def has_encoder(calibration_id: str, encoder: str) -> bool:
    """Tell whether the id is that of a shipped rule, of any release, with this encoder."""
    return calibration_id.startswith(ID_PREFIX) and calibration_id.endswith(encoder[:_DIGITS])


@cache
def _rule() -> Rule:
    """Fit the default rule to the shipped signals, as if they were a domain's reference."""
    signals = Support.usual_signals()
    size = len(next(iter(signals.values())))
    weighting = Weighting(weights=dict.fromkeys(signals, 1.0))
    groups, verified = np.arange(size), np.ones(size, bool)
    return rules.fit_default(weighting, signals, groups, verified, needs_context=True)[0]
