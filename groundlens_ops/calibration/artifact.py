"""The calibration as it is stored: plain numbers in JSON."""

from collections.abc import Collection, Mapping
from typing import Any, ClassVar

from pydantic import Field, model_validator

from groundlens_ops.io.records import Record

LEARNED_BASIS = {False: "learned_direction", True: "learned_support"}
"""The name of the rule that is learned from labels, by whether it is for rows with a context."""

# The first three detectors have fields of their own: (for the fingerprint, for the state).
_OWN_FIELDS = {
    "direction": ("fingerprint", ("mu", "mean_response")),
    "support": ("support_fingerprint", ()),
    "entailment": ("entailment_fingerprint", ()),
}
# Where this share of the verified answers have a context, a row without one has lost it.
_USUALLY = 0.9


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

    `relevance` names a signal, or is empty for no penalty. The z of a `one_sided` signal counts
    only where it is below 0.
    """

    weights: dict[str, float]
    scales: dict[str, Scale]
    relevance: str
    one_sided: list[str] = Field(default_factory=list)
    topics: list[float] | None = None
    offset: float = 0.0
    held_out: list[float]
    n_groups: int
    needs_context: bool

    @model_validator(mode="before")
    @classmethod
    def _infer_kind(cls, stored: Any) -> Any:
        """Before format version 3, only its relevance told which rows a rule was for."""
        if not isinstance(stored, dict):
            return stored
        return {"needs_context": stored.get("relevance") != "to_question", **stored}


class FittedDetector(Record):
    """What one detector learned from a domain, and which version of it did."""

    fingerprint: str
    state: dict[str, Any]


class Calibration(Record):
    """One domain's calibration, passed or failed.

    fingerprint      The encoder's. `support_fingerprint` is None before format version 3.
    mu, r_bar, kappa μ̂, R̄ and κ̂ of the steps from question to response.
    group_mean       The mean step with each group counted once, and `group_variance` its squared
                     standard error. With `mean_rank`, they serve to compare a later calibration.
    context_share    Of the verified answers, those that have a context.
    more_detectors   Those beyond the first three, by name.
    rules            By the name that the scored table has in `basis`.
    outliers         The text hashes of the pairs that fit worst.
    """

    format_version: ClassVar[int] = 3

    calibration_id: str
    domain: str
    scorer_version: int
    model: str
    fingerprint: str
    support_fingerprint: str | None = None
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
    more_detectors: dict[str, FittedDetector] = Field(default_factory=dict)
    rules: dict[str, Rule]
    checks: dict[str, Check]
    outliers: list[str] = Field(default_factory=list)

    @property
    def detectors(self) -> dict[str, FittedDetector]:
        """All that it was made with, by name."""
        first = {
            name: FittedDetector(
                fingerprint=getattr(self, fingerprint),
                state={field: getattr(self, field) for field in state},
            )
            for name, (fingerprint, state) in _OWN_FIELDS.items()
            if getattr(self, fingerprint)
        }
        return first | self.more_detectors

    @property
    def states(self) -> dict[str, dict[str, Any]]:
        return {name: fitted.state for name, fitted in self.detectors.items()}

    @property
    def expects_context(self) -> bool:
        """Whether an answer without a context is one whose retrieval came back empty."""
        return self.context_share >= _USUALLY

    @property
    def judges_contexts(self) -> bool:
        """Whether it has a rule for rows with a context."""
        return any(rule.needs_context for rule in self.rules.values())

    @staticmethod
    def fields_for(detectors: Mapping[str, FittedDetector]) -> dict[str, Any]:
        """Return the fields from which `detectors` gives these back."""
        fields: dict[str, Any] = {"more_detectors": {}}
        for name, fitted in detectors.items():
            if name in _OWN_FIELDS:
                fields |= {_OWN_FIELDS[name][0]: fitted.fingerprint, **fitted.state}
            else:
                fields["more_detectors"][name] = fitted
        return fields

    def basis(self, *, has_context: bool) -> str:
        """Name the rule for such a row: the learned one, or else that with the most signals.

        Unless the calibration `judges_contexts`, a row's context goes unused.
        """
        use_context = has_context and self.judges_contexts
        if LEARNED_BASIS[use_context] in self.rules:
            return LEARNED_BASIS[use_context]
        fitting = [name for name, rule in self.rules.items() if rule.needs_context == use_context]
        return max(fitting, key=lambda name: len(self.rules[name].weights))

    def without_learned_rules(self) -> "Calibration":
        rules = {n: rule for n, rule in self.rules.items() if n not in LEARNED_BASIS.values()}
        return self.model_copy(update={"rules": rules})

    def without_context_rules(self, needed: Collection[str]) -> "Calibration":
        """Keep just the rules for rows without a context, and the further detectors `needed`."""
        return self.model_copy(
            update={
                "rules": {n: rule for n, rule in self.rules.items() if not rule.needs_context},
                "support_fingerprint": None,
                "entailment_fingerprint": None,
                "more_detectors": {n: d for n, d in self.more_detectors.items() if n in needed},
            }
        )
