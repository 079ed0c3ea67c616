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


class Judged(NamedTuple):
    """A signal on held-out rows, and the rows that its threshold flags."""

    scores: Floats
    flagged: Mask


@dataclass(frozen=True)
class HeldOut:
    """Labelled rows, with each signal as a fit that had not seen their group gave it."""

    good: Mask
    groups: Ints
    lengths: Floats
    signals: dict[str, Judged]

    @classmethod
    def pooled(cls, parts: Sequence[Self]) -> Self:
        """A signal that a domain lacks is NaN there."""
        starts = np.cumsum([0, *(part.groups.max() + 1 for part in parts)])
        signals = {}
        for name in dict.fromkeys(name for part in parts for name in part.signals):
            by_part = [part.signals.get(name) or _blank(len(part.good)) for part in parts]
            signals[name] = Judged(*map(np.concatenate, zip(*by_part, strict=True)))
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
    """`interval` is 95%, by resampling groups. None where the rows allow no such figure."""

    auroc: float | None
    interval: tuple[float, float] | None
    within_length_bands: float | None
    recall: float | None
    precision: float | None
    false_flag_rate: float | None
    verdict: Merit


@dataclass(frozen=True)
class Summary:
    rows: int
    ungrounded: int
    signals: dict[str, Figures]
    warnings: list[str]


@dataclass(frozen=True)
class Evaluation:
    """`left_out` gives the reason for each domain that could not be evaluated."""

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
    """Calibrate on all folds but one exactly as `calibrate` would, and score that one."""
    examples = candidate.examples
    lengths = candidate.measured.vectors.response_tokens.astype(float)
    # Give the baseline its better direction.
    by_length = lengths if auroc(lengths, examples.verified) > 0.5 else -lengths
    signals: dict[str, Judged] = {}
    fold = deal_folds(examples.groups, examples.verified, folds, rng)
    for test in (fold == k for k in range(folds)):
        for name, (scores, flagged) in _judge_fold(candidate, test, by_length).items():
            judged = signals.setdefault(name, _blank(len(examples)))
            judged.scores[test], judged.flagged[test] = scores, flagged
    present = {
        name: judged for name, judged in signals.items() if not np.isnan(judged.scores).all()
    }
    return HeldOut(examples.verified, examples.groups, lengths, present)


def _judge_fold(candidate: Candidate, test: Mask, by_length: Floats) -> dict[str, Judged]:
    """Judge the `test` rows by the decision, and by each signal with a threshold of its own."""
    training = candidate[~test]
    fitted, measured = fit(training), candidate.measured[test]
    if not fitted.calibration.rules:
        return {}
    decided = decide(fitted.calibration, measured)
    unlearned = decide(fitted.calibration.without_learned_rules(), measured)
    found = {
        "grounding": Judged(decided.grounding, decided.flagged),
        "no_labels": Judged(unlearned.grounding, unlearned.flagged),
    }
    seen = {name: values for signals in fitted.signals.values() for name, values in signals.items()}
    further = [
        name for d, signals in fitted.signals.items() if d not in ALWAYS_ON for name in signals
    ]
    alone = {
        label: (seen[name], decided.signals[name])
        for label, name in (dict(zip(further, further, strict=True)) | _SHOWN_SIGNALS).items()
        if name in seen and name in decided.signals and label not in found
    }
    alone["length"] = by_length[~test], by_length[test]
    for label, (in_training, in_test) in alone.items():
        verified = np.sort(in_training[training.examples.verified & ~np.isnan(in_training)])
        if len(verified):
            rare = heldout.p_values(in_test, verified) <= candidate.settings.false_flag_budget
            found[label] = Judged(in_test, rare)
    return found


def summarise(rows: HeldOut) -> Summary:
    figures = {name: _figures(name, rows) for name in rows.signals}
    warnings = [
        f"`{name}` is {figures[name].verdict} on these rows."
        for name in ("grounding", "no_labels")
        if name in figures and figures[name].verdict in {Merit.LIKE_CHANCE, Merit.LIKE_LENGTH}
    ]
    if "length" in figures and (by_length := figures["length"].auroc or 0) >= _TELLTALE_LENGTH:
        warnings.append(
            f"Length alone gives AUROC {by_length:.2f}. These labels mostly tell short answers "
            "from long ones, so no figure here shows that a score sees grounding."
        )
    return Summary(len(rows.good), int(np.sum(~rows.good)), figures, warnings)


def _figures(name: str, rows: HeldOut) -> Figures:
    known = ~np.isnan(rows.signals[name].scores)
    scores, flagged = rows.signals[name].scores[known], rows.signals[name].flagged[known]
    good, groups, lengths = rows.good[known], recode(rows.groups[known]), rows.lengths[known]
    rates = (_share(flagged[~good]), _share(~good[flagged]), _share(flagged[good]))
    if good.all() or not good.any():
        return Figures(None, None, None, *rates, Merit.UNKNOWN)

    baseline = rows.signals["length"].scores[known]
    draws, by_length = bootstrap_auroc([scores, baseline], good, groups, np.random.default_rng(0))
    low, high = np.nanquantile(draws, [0.025, 0.975]).tolist()
    gain = draws - by_length
    if low <= 0.5:
        verdict = Merit.LIKE_CHANCE
    elif name == "length":
        verdict = Merit.BASELINE
    elif np.nanquantile(gain, 0.025) <= 0 or np.nanmean(gain) < _WORTHWHILE:
        verdict = Merit.LIKE_LENGTH
    else:
        verdict = Merit.BEATS_LENGTH
    banded = banded_auroc(scores, good, lengths)
    return Figures(
        auroc(scores, good), (low, high), None if np.isnan(banded) else banded, *rates, verdict
    )


def _blank(size: int) -> Judged:
    return Judged(np.full(size, np.nan), np.zeros(size, bool))


def _share(hits: Mask) -> float | None:
    return float(hits.mean()) if len(hits) else None
