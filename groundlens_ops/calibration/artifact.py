"""The calibration as it is stored: plain numbers in JSON, with a version and a checksum."""

from typing import Literal

from pydantic import Field

from groundlens_ops.io.records import Record

# Part of every calibration id. Raise it when a change makes the same inputs score differently.
SCORER_VERSION = 1


class Check(Record):
    """A verdict. One that passes with `warning` set deserves a look but stops nothing."""

    passed: bool
    detail: str
    warning: bool = False


class Scale(Record):
    """A signal's mean and standard deviation among verified answers."""

    centre: float
    spread: float


class Rule(Record):
    """How signals become `grounding`, and what verified answers scored when held out.

    grounding = Σ weight · z(signal) + topics · (r̂, q̂) + offset + penalty(z(relevance))

    The z of a `one_sided` signal counts only where it is below 0.
    """

    weights: dict[str, float]
    scales: dict[str, Scale]
    relevance: str
    one_sided: list[str] = Field(default_factory=list)
    topics: list[float] | None = None
    offset: float = 0.0
    held_out: list[float]
    n_groups: int


Basis = Literal["direction", "support", "entailment", "learned_direction", "learned_support"]


class Calibration(Record):
    """One domain's calibration, passed or failed.

    `group_mean` and `group_variance` (its squared standard error) and `mean_rank` are there to
    compare a later calibration with. `habits` maps the hash of a word stem to the share of groups
    whose verified answers use it without a source. `outliers` are text hashes.
    """

    calibration_id: str
    domain: str
    scorer_version: int = SCORER_VERSION
    model: str
    fingerprint: str
    entailment_fingerprint: str | None = None
    false_flag_budget: float
    n_pairs: int
    n_groups: int
    context_share: float
    mu: list[float]
    mean_response: list[float]
    r_bar: float
    kappa: float
    group_mean: list[float]
    group_variance: float
    mean_rank: Scale | None
    habits: dict[int, float]
    rules: dict[Basis, Rule]
    checks: dict[str, Check]
    outliers: list[str] = Field(default_factory=list)

    def basis(self, *, has_context: bool) -> Basis:
        """The best rule that the reference could support for such a row."""
        with_context: tuple[Basis, ...] = ("learned_support", "entailment", "support")
        without: tuple[Basis, ...] = ("learned_direction", "direction")
        return next(b for b in (with_context if has_context else ()) + without if b in self.rules)
