"""How well each signal finds the bad rows of a labelled table, on groups that no fit has seen."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from groundlens_ops.arrays import Floats, Ints, Mask
from groundlens_ops.calibration.candidate import Candidate
from groundlens_ops.calibration.decision import decide
from groundlens_ops.calibration.fit import fit
from groundlens_ops.errors import InputError
from groundlens_ops.geometry import heldout
from groundlens_ops.geometry.heldout import recode
from groundlens_ops.geometry.ranking import auroc, banded_auroc, bootstrap_auroc, deal_folds

_FOLDS = 5
# An AUROC that beats length by less than this is length by another name.
_WORTHWHILE = 0.02
_TELLTALE_LENGTH = 0.9
_RAW_SIGNALS = {
    "support": "weakest_sentence",
    "entailment": "entailment",
    "relevance": "relevance",
    "dgi": "dgi",
    "sgi": "sgi",
}


class Judged(NamedTuple):
    """A signal on held-out rows, and the rows that its threshold flags."""

    scores: Floats
    flagged: Mask


@dataclass(frozen=True)
class HeldOut:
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
            own = [part.signals.get(name) or _blank(len(part.good)) for part in parts]
            signals[name] = Judged(*map(np.concatenate, zip(*own, strict=True)))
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
    verdict: str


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


def evaluate(candidates: Mapping[str, Candidate], seed: int = 0) -> Evaluation:
    rng = np.random.default_rng(seed)
    held_out, left_out = {}, {}
    for name, candidate in candidates.items():
        examples = candidate.examples
        have = len(np.unique(examples.groups[examples.verified]))
        need = heldout.groups_needed(candidate.fit_settings.false_flag_budget)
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
    examples, measured, settings = candidate.examples, candidate.measured, candidate.fit_settings
    lengths = measured.tokens.astype(float)
    if not auroc(lengths, examples.verified) > 0.5:  # give the baseline its better direction
        lengths = -lengths
    signals = {
        n: _blank(len(examples)) for n in ("grounding", "no_labels", *_RAW_SIGNALS, "length")
    }
    fold = deal_folds(examples.groups, examples.verified, folds, rng)
    for k in range(folds):
        test, train = fold == k, fold != k
        fitted = fit(
            candidate.identity, examples[train], measured[train], settings, candidate.validation
        )
        calibration = fitted.calibration
        if not calibration.rules:
            continue
        defaults = {b: rule for b, rule in calibration.rules.items() if "learned" not in b}
        decided = decide(calibration, measured[test])
        unlearned = decide(calibration.model_copy(update={"rules": defaults}), measured[test])
        found = {
            "grounding": (decided.grounding, decided.flagged),
            "no_labels": (unlearned.grounding, unlearned.flagged),
        }
        seen, unseen = (
            fitted.signals | {"length": lengths[train]},
            decided.signals | {"length": lengths[test]},
        )
        for name, signal in (_RAW_SIGNALS | {"length": "length"}).items():
            verified = np.sort(seen[signal][examples.verified[train] & ~np.isnan(seen[signal])])
            if len(verified):
                rare = heldout.p_values(unseen[signal], verified) <= settings.false_flag_budget
                found[name] = (unseen[signal], rare)
        for name, (scores, flagged) in found.items():
            signals[name].scores[test], signals[name].flagged[test] = scores, flagged
    present = {name: own for name, own in signals.items() if not np.isnan(own.scores).all()}
    return HeldOut(examples.verified, examples.groups, np.abs(lengths), present)


def summarise(rows: HeldOut) -> Summary:
    figures = {name: _figures(name, rows) for name in rows.signals}
    warnings = [
        f"`{name}` is {own.verdict} on these rows."
        for name, own in figures.items()
        if name in {"grounding", "no_labels"} and own.verdict.startswith("no better")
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
        return Figures(None, None, None, *rates, "needs both grounded and ungrounded rows")

    baseline = rows.signals["length"].scores[known]
    draws, by_length = bootstrap_auroc([scores, baseline], good, groups, np.random.default_rng(0))
    low, high = np.nanquantile(draws, [0.025, 0.975]).tolist()
    gain = draws - by_length
    if low <= 0.5:
        verdict = "no better than chance"
    elif name == "length":
        verdict = "baseline"
    elif np.nanquantile(gain, 0.025) <= 0 or np.nanmean(gain) < _WORTHWHILE:
        verdict = "no better than length"
    else:
        verdict = "better than length"
    banded = banded_auroc(scores, good, lengths)
    return Figures(
        auroc(scores, good), (low, high), None if np.isnan(banded) else banded, *rates, verdict
    )


def _blank(size: int) -> Judged:
    return Judged(np.full(size, np.nan), np.zeros(size, bool))


def _share(hits: Mask) -> float | None:
    return float(hits.mean()) if len(hits) else None
