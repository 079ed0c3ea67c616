"""How well each signal finds the bad rows of a labelled table, on groups that no fit has seen."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any, NamedTuple, Self

import numpy as np

from groundlens_ops.arrays import Floats, Ints, Mask
from groundlens_ops.calibration.candidate import Candidate
from groundlens_ops.calibration.decision import decide
from groundlens_ops.calibration.fit import fit
from groundlens_ops.detectors.registry import ALWAYS_ON
from groundlens_ops.errors import InputError
from groundlens_ops.geometry import heldout
from groundlens_ops.geometry.heldout import recode
from groundlens_ops.geometry.ranking import auroc, banded_auroc, bootstrap_auroc, deal_folds

# Each fit sees 80% of the groups, and the whole costs five calibrations.
_FOLDS = 5
# An AUROC that beats length by less than this is length by another name.
_WORTHWHILE = 0.02
# Where length alone does this well, any score that goes with length looks good too.
_TELLTALE_LENGTH = 0.9
_CHANCE_AUROC = 0.5
# The quantiles at the ends of a 95% interval.
_LOW, _HIGH = 0.025, 0.975
# The names in the result of the decision with and without learned rules, and of the baseline.
_DECISION, _DECISION_WITHOUT_LABELS, _LENGTH = "grounding", "no_labels", "length"
# The signals that are shown alone, by their name in the result. Those of further detectors follow.
_SHOWN_SIGNALS = {
    "support": "weakest_sentence",
    "relevance": "relevance",
    "dgi": "dgi",
    "sgi": "sgi",
}


class Merit(StrEnum):
    """What a signal is worth on these rows."""

    UNKNOWN = "needs both grounded and ungrounded rows"
    LIKE_CHANCE = "no better than chance"
    BASELINE = "baseline"
    LIKE_LENGTH = "no better than length"
    BEATS_LENGTH = "better than length"


class JudgedSignal(NamedTuple):
    """A signal on held-out rows, and the rows that its threshold flags."""

    scores: Floats
    flagged: Mask


@dataclass(frozen=True)
class HeldOut:
    """Labelled rows, with each signal's values from a fit that had not seen the row's group."""

    good: Mask
    groups: Ints
    lengths: Floats
    signals: dict[str, JudgedSignal]

    @classmethod
    def pooled(cls, parts: Sequence[Self]) -> Self:
        """Join several domains' rows. A signal that a domain lacks is NaN there."""
        starts = np.cumsum([0, *(part.groups.max() + 1 for part in parts)])
        signals = {}
        for name in dict.fromkeys(name for part in parts for name in part.signals):
            by_part = [part.signals.get(name) or _blank(len(part.good)) for part in parts]
            signals[name] = JudgedSignal(*map(np.concatenate, zip(*by_part, strict=True)))
        return cls(
            np.concatenate([part.good for part in parts]),
            np.concatenate(
                [part.groups + start for part, start in zip(parts, starts, strict=False)]
            ),
            np.concatenate([part.lengths for part in parts]),
            signals,
        )


@dataclass(frozen=True)
class Figures:
    """How well one signal finds the ungrounded rows. A figure that the rows do not allow is None.

    `interval` is the AUROC's 95% interval, from resampling groups.
    """

    auroc: float | None
    interval: tuple[float, float] | None
    within_length_bands: float | None
    recall: float | None
    precision: float | None
    false_flag_rate: float | None
    verdict: Merit


@dataclass(frozen=True)
class Summary:
    """The figures of every signal, for one domain or for all together."""

    rows: int
    ungrounded: int
    signals: dict[str, Figures]
    warnings: list[str]


@dataclass(frozen=True)
class Evaluation:
    """What `evaluate` found. `left_out` says why each other domain could not be evaluated."""

    domains: dict[str, Summary]
    pooled: Summary
    left_out: dict[str, str]

    def as_json(self) -> dict[str, Any]:
        return asdict(self)


def evaluate(candidates: Iterable[Candidate], seed: int = 0) -> Evaluation:
    """Evaluate each domain that has enough groups, and then all of them together."""
    rng = np.random.default_rng(seed)
    held_out, left_out = {}, {}
    for candidate in candidates:
        name, examples = candidate.domain, candidate.examples
        have = len(np.unique(examples.groups[examples.verified]))
        need = heldout.groups_needed(candidate.settings.false_flag_budget)
        if have <= need:
            left_out[name] = f"{have} groups have a verified answer, and it takes {need + 1}"
        else:  # smaller folds where five would leave too few groups to calibrate on
            held_out[name] = hold_out(candidate, max(_FOLDS, math.ceil(have / (have - need))), rng)
    if not held_out:
        reasons = "; ".join(f"{name}: {why}" for name, why in left_out.items())
        raise InputError(f"No domain can be evaluated ({reasons}). Try --one-domain.")
    domains = {name: summarise(rows) for name, rows in held_out.items()}
    return Evaluation(domains, summarise(HeldOut.pooled(list(held_out.values()))), left_out)


def hold_out(candidate: Candidate, folds: int, rng: np.random.Generator) -> HeldOut:
    """Score each fold with a fit on the other folds, made exactly as `calibrate` would."""
    examples = candidate.examples
    lengths = candidate.measured.vectors.response_tokens.astype(float)
    # Give the baseline its better direction.
    by_length = lengths if auroc(lengths, examples.verified) > _CHANCE_AUROC else -lengths
    signals: dict[str, JudgedSignal] = {}
    fold = deal_folds(examples.groups, examples.verified, folds, rng)
    for test in (fold == k for k in range(folds)):
        for name, (scores, flagged) in _judge_fold(candidate, test, by_length).items():
            judged = signals.setdefault(name, _blank(len(examples)))
            judged.scores[test], judged.flagged[test] = scores, flagged
    present = {
        name: judged for name, judged in signals.items() if not np.isnan(judged.scores).all()
    }
    return HeldOut(examples.verified, examples.groups, lengths, present)


def _judge_fold(candidate: Candidate, test: Mask, by_length: Floats) -> dict[str, JudgedSignal]:
    """Fit on the other rows, and judge the `test` rows by the decision and by each signal alone."""
    training = candidate[~test]
    fitted, measured = fit(training), candidate.measured[test]
    if not fitted.calibration.rules:
        return {}
    decided = decide(fitted.calibration, measured)
    unlearned = decide(fitted.calibration.without_learned_rules(), measured)
    found = {
        _DECISION: JudgedSignal(decided.grounding, decided.flagged),
        _DECISION_WITHOUT_LABELS: JudgedSignal(unlearned.grounding, unlearned.flagged),
    }
    seen = {name: values for signals in fitted.signals.values() for name, values in signals.items()}
    further = [
        name
        for detector, signals in fitted.signals.items()
        if detector not in ALWAYS_ON
        for name in signals
    ]
    alone = {
        label: (seen[name], decided.signals[name])
        for label, name in (dict(zip(further, further, strict=True)) | _SHOWN_SIGNALS).items()
        if name in seen and name in decided.signals and label not in found
    }
    alone[_LENGTH] = by_length[~test], by_length[test]
    for label, (in_training, in_test) in alone.items():
        verified = np.sort(in_training[training.examples.verified & ~np.isnan(in_training)])
        if len(verified):
            rare = heldout.p_values(in_test, verified) <= candidate.settings.false_flag_budget
            found[label] = JudgedSignal(in_test, rare)
    return found


def summarise(rows: HeldOut) -> Summary:
    """Return each signal's figures, and warnings where they show less than they seem to."""
    figures = {name: _figures(name, rows) for name in rows.signals}
    warnings = [
        f"`{name}` is {figures[name].verdict} on these rows."
        for name in (_DECISION, _DECISION_WITHOUT_LABELS)
        if name in figures and figures[name].verdict in {Merit.LIKE_CHANCE, Merit.LIKE_LENGTH}
    ]
    if _LENGTH in figures and (by_length := figures[_LENGTH].auroc or 0) >= _TELLTALE_LENGTH:
        warnings.append(
            f"Length alone gives AUROC {by_length:.2f}. These labels mostly tell short answers "
            "from long ones, so no figure here shows that a score sees grounding."
        )
    return Summary(len(rows.good), int(np.sum(~rows.good)), figures, warnings)


def _figures(name: str, rows: HeldOut) -> Figures:
    """Return one signal's figures, over the rows that have it, and compare it with length."""
    known = ~np.isnan(rows.signals[name].scores)
    scores, flagged = rows.signals[name].scores[known], rows.signals[name].flagged[known]
    good, groups, lengths = rows.good[known], recode(rows.groups[known]), rows.lengths[known]
    rates = (_share(flagged[~good]), _share(~good[flagged]), _share(flagged[good]))
    if good.all() or not good.any():
        return Figures(None, None, None, *rates, Merit.UNKNOWN)

    baseline = rows.signals[_LENGTH].scores[known]
    draws, by_length = bootstrap_auroc([scores, baseline], good, groups, np.random.default_rng(0))
    low, high = np.nanquantile(draws, [_LOW, _HIGH]).tolist()
    gain = draws - by_length
    if low <= _CHANCE_AUROC:
        verdict = Merit.LIKE_CHANCE
    elif name == _LENGTH:
        verdict = Merit.BASELINE
    elif np.nanquantile(gain, _LOW) <= 0 or np.nanmean(gain) < _WORTHWHILE:
        verdict = Merit.LIKE_LENGTH
    else:
        verdict = Merit.BEATS_LENGTH
    banded = banded_auroc(scores, good, lengths)
    return Figures(
        auroc(scores, good), (low, high), None if np.isnan(banded) else banded, *rates, verdict
    )


def _blank(size: int) -> JudgedSignal:
    return JudgedSignal(np.full(size, np.nan), np.zeros(size, bool))


def _share(hits: Mask) -> float | None:
    return float(hits.mean()) if len(hits) else None
