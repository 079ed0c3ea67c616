"""The default rules: fixed weights on signals that are standardised by the reference."""

from collections.abc import Mapping

import numpy as np

from groundlens_ops.arrays import Floats, Ints, Mask
from groundlens_ops.calibration.artifact import Basis, Rule, Scale
from groundlens_ops.calibration.signals import Signals
from groundlens_ops.geometry.heldout import held_out_moments

# Equal weights, sized so that the sum of these correlated signals has a spread of about 1.
_SUPPORT = dict.fromkeys(["weakest_sentence", "weakest_run", "specifics", "coverage"], 1 / 3)
WEIGHTS: dict[Basis, dict[str, float]] = {
    "direction": dict.fromkeys(["dgi", "typicality", "unsourced"], 1 / 2),
    "support": _SUPPORT,
    "entailment": {name: 0.5 * weight for name, weight in _SUPPORT.items()} | {"entailment": 1.0},
}

# Answers that quote their source may not vary at all. The least spread that a signal is given:
_LEAST_SPREAD = {
    "weakest_run": 0.1,
    "specifics": 0.2,
    "total": 0.1,
    "unsourced": 0.03,
    "entailment": 0.5,
}
_LEAST_SPREAD_OTHERWISE = 0.01
# How many spreads relevance may fall before it counts. With a context, support does its job.
_SLACK = {"to_question": 1.5, "relevance": 2.0}


def grounding(rule: Rule, signals: Signals, topics: Floats) -> Floats:
    z = {name: (signals[name] - s.centre) / s.spread for name, s in rule.scales.items()}
    along = topics @ np.array(rule.topics) if rule.topics else 0.0
    return _combine(rule.weights, rule.one_sided, rule.relevance, z) + along + rule.offset


def fit_default(
    basis: Basis, signals: Signals, groups: Ints, verified: Mask
) -> tuple[Rule, Floats]:
    """The rule, and every row's score with its own group left out of the standardising too."""
    weights = WEIGHTS[basis]
    relevance = "to_question" if basis == "direction" else "relevance"
    z = {name: held_out_z(name, signals, groups, verified) for name in (*weights, relevance)}
    # A contradiction reuses the source's words, so their support must not make up for it.
    one_sided = list(_SUPPORT) if basis == "entailment" else []
    scores = _combine(weights, one_sided, relevance, z)
    rule = Rule(
        weights=weights,
        scales={name: scale_of(name, signals[name][verified]) for name in z},
        relevance=relevance,
        one_sided=one_sided,
        held_out=np.sort(scores[verified]).tolist(),
        n_groups=len(np.unique(groups[verified])),
    )
    return rule, scores


def scale_of(name: str, values: Floats) -> Scale:
    return Scale(centre=float(values.mean()), spread=float(_spread(name, values.var())))


def held_out_z(name: str, signals: Signals, groups: Ints, verified: Mask) -> Floats:
    centre, variance = held_out_moments(signals[name], groups, verified)
    return (signals[name] - centre) / _spread(name, variance)


def relevance_penalty(relevance: str, z: Floats) -> Floats:
    """Relevance can sink an answer but hardly lift it: echoing the prompt earns nothing.

    The slight slope only orders answers that tie on everything else.
    """
    return 2 * np.minimum(z + _SLACK[relevance], 0.0) + 0.02 * z


def _combine(
    weights: Mapping[str, float], one_sided: list[str], relevance: str, z: Signals
) -> Floats:
    z = z | {name: np.minimum(z[name], 0.0) for name in one_sided}
    return sum(
        (w * z[name] for name, w in weights.items()), relevance_penalty(relevance, z[relevance])
    )


def _spread(name: str, variance: Floats | np.floating) -> Floats:
    return np.sqrt(np.asarray(variance) + _LEAST_SPREAD.get(name, _LEAST_SPREAD_OTHERWISE) ** 2)
