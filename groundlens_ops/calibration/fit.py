"""Fit one domain: μ̂ and κ̂, its rules with their held-out scores, and its own checks."""

from dataclasses import dataclass

import numpy as np

from groundlens_ops.arrays import Ints, Mask
from groundlens_ops.calibration import checks, learning, pairing, rules
from groundlens_ops.calibration.artifact import Basis, Calibration, Check, Rule, Scale
from groundlens_ops.calibration.examples import Examples
from groundlens_ops.calibration.signals import Signals, signals_of, words_of
from groundlens_ops.config import FitSettings
from groundlens_ops.detectors.measurements import Measurements
from groundlens_ops.detectors.support import customary_words
from groundlens_ops.detectors.support.shortfall import shortfall
from groundlens_ops.geometry import heldout, significance, vmf

# JSON has no infinity, which is κ̂ where R̄ = 1.
_LARGEST_KAPPA = 1e12
_OUTLIERS = 10


@dataclass(frozen=True)
class Identity:
    """What a calibration is known by before it is fitted."""

    calibration_id: str
    domain: str
    model: str
    fingerprint: str
    entailment_fingerprint: str | None = None


@dataclass(frozen=True)
class Fitted:
    """With each example's signals and decision, as they are with its group held out."""

    calibration: Calibration
    signals: Signals
    flagged: Mask


def fit(
    identity: Identity,
    examples: Examples,
    measured: Measurements,
    settings: FitSettings,
    validation: Check,
) -> Fitted:
    """Any examples give a calibration, even none. Its checks say whether it may be used."""
    rng = np.random.default_rng(int(identity.calibration_id, 16))
    verified = examples.verified & ~measured.degenerate
    sound, sound_groups = measured[verified], heldout.recode(examples.groups[verified])
    estimate = vmf.fit(sound.direction)
    means = heldout.group_means(sound.direction, sound_groups)
    n_groups = len(means)
    group_mean = vmf.mean(means)
    variance = float(np.sum((means - group_mean) ** 2)) / max(n_groups * (n_groups - 1), 1)

    signals, learned_habits = _held_out_signals(measured, examples.groups, verified)
    fitted_rules, flagged = _fit_rules(signals, measured, examples.groups, verified, settings, rng)

    testable = n_groups > 1
    sample = rng.permutation(np.flatnonzero(verified))[: pairing.MOST_ROWS]
    close = pairing.closeness(examples.rows.take(sample), measured[sample]) if testable else None
    rank, pairing_p = None, 1.0
    if close is not None:
        sample_groups = heldout.recode(examples.groups[sample])
        rank = significance.mean_rank(close, sample_groups)
        pairing_p = significance.pairing_p_value(close, sample_groups, rng)
    verdicts = {
        "validation": validation,
        "kappa": checks.kappa(estimate, len(sound), settings.min_kappa),
        "enough_pairs": checks.enough_pairs(n_groups, settings.false_flag_budget),
        "direction": checks.direction(
            significance.direction_p_value(sound.direction, sound_groups, rng) if testable else 1.0,
            n_groups,
            variance / max(float(group_mean @ group_mean) - variance, 1e-12),
        ),
        "pairing": checks.pairing(pairing_p, rank, n_groups),
    }
    worst = np.argsort(signals["dgi" if verdicts["pairing"].passed else "relevance"][verified])
    calibration = Calibration(
        **vars(identity),
        false_flag_budget=settings.false_flag_budget,
        n_pairs=len(sound),
        n_groups=n_groups,
        context_share=float(sound.has_context.sum()) / max(len(sound), 1),
        mu=estimate.mu.tolist(),
        mean_response=vmf.mean(sound.response).tolist(),
        r_bar=estimate.r_bar,
        kappa=min(estimate.kappa, _LARGEST_KAPPA),
        group_mean=group_mean.tolist(),
        group_variance=variance,
        mean_rank=Scale(centre=rank.value, spread=rank.standard_error) if rank else None,
        habits=learned_habits,
        rules=fitted_rules,
        checks=verdicts,
        outliers=examples.rows["text_hash"].filter(verified).take(worst[:_OUTLIERS]).to_pylist(),
    )
    return Fitted(calibration, signals, flagged)


def _held_out_signals(
    measured: Measurements, groups: Ints, verified: Mask
) -> tuple[Signals, dict[int, float]]:
    words, sizes = words_of(measured)
    row = np.repeat(np.flatnonzero(measured.has_context), sizes)
    learned, surprise = customary_words.learn(words, groups[row], verified[row])
    dgi = heldout.held_out_cosine(measured.direction, groups, verified)
    typicality = heldout.held_out_cosine(measured.response, groups, verified)
    return signals_of(measured, dgi, typicality, shortfall(words, sizes, surprise)), learned


def _fit_rules(
    signals: Signals,
    measured: Measurements,
    groups: Ints,
    verified: Mask,
    settings: FitSettings,
    rng: np.random.Generator,
) -> tuple[dict[Basis, Rule], Mask]:
    """Rules for rows without and with context, each from the reference rows that are like them.

    With too few rows that lack a context, the first is fitted on all, their contexts ignored.
    """
    budget = settings.false_flag_budget

    def enough(rows: Mask) -> bool:
        return len(np.unique(groups[rows & verified])) >= heldout.groups_needed(budget)

    usable = ~measured.degenerate
    bare, backed = usable & ~measured.has_context, usable & measured.has_context
    plans: list[tuple[Mask, list[Basis], Basis]] = [
        (bare if enough(bare) else usable, ["direction"], "learned_direction"),
        (
            backed,
            ["support", "entailment"] if settings.entailment else ["support"],
            "learned_support",
        ),
    ]
    fitted: dict[Basis, Rule] = {}
    flagged = measured.degenerate.copy()
    for rows, defaults, learned_basis in plans:
        if not enough(rows):
            continue
        own = {name: values[rows] for name, values in signals.items()}
        for basis in defaults:
            rule, scores = rules.fit_default(basis, own, groups[rows], verified[rows])
            fitted[basis] = rule
        labelled = (own, measured.topics[rows], groups[rows], verified[rows], rng)
        if learned := learning.fit_learned(rule, scores, *labelled):
            rule, scores = learned
            fitted[learned_basis] = rule
        flagged[rows] = scores <= heldout.threshold(np.array(rule.held_out), budget)
    return fitted, flagged
