"""A rule learned from labels: logistic regression, kept only where it beats the default."""

import numpy as np

from groundlens_ops.arrays import Floats, Ints, Mask
from groundlens_ops.calibration import rules
from groundlens_ops.calibration.artifact import Rule
from groundlens_ops.calibration.signals import Signals
from groundlens_ops.geometry.ranking import auroc, deal_folds

_FEWEST_BAD_GROUPS = 10
_FOLDS = 10
_LEAST_GAIN = 0.01
_INVERSE_PENALTY = 0.01
# Without the vectors' hundreds of components, and then with them at this scale.
_TOPIC_GAINS = (0.0, 5.0)
_ALWAYS = ("dgi", "typicality", "unsourced", "to_question", "brevity")
_WITH_CONTEXT = ("relevance", "to_context", "total", "least_covered")


def fit_learned(
    default: Rule,
    default_scores: Floats,
    signals: Signals,
    topics: Floats,
    groups: Ints,
    verified: Mask,
    rng: np.random.Generator,
) -> tuple[Rule, Floats] | None:
    """The rule and every row's out-of-fold score, or None where the default should stay."""
    if len(np.unique(groups[~verified])) < _FEWEST_BAD_GROUPS:
        return None
    extra = _ALWAYS + (_WITH_CONTEXT if default.relevance == "relevance" else ())
    scales = {n: rules.scale_of(n, signals[n][verified]) for n in (*default.weights, *extra)}
    z = np.column_stack([(signals[n] - s.centre) / s.spread for n, s in scales.items()])
    relevance = rules.held_out_z(default.relevance, signals, groups, verified)
    penalty = rules.relevance_penalty(default.relevance, relevance)
    folds = deal_folds(groups, ~verified, _FOLDS, rng)

    best, to_beat = None, auroc(default_scores, verified) + _LEAST_GAIN
    for gain in _TOPIC_GAINS:
        features = np.column_stack([z, gain * topics]) if gain else z
        models = [_fit(features[folds != k], verified[folds != k]) for k in range(_FOLDS)]
        slopes, offsets = map(np.array, zip(*models, strict=True))
        scores = np.einsum("ij,ij->i", features, slopes[folds]) + offsets[folds] + penalty
        if (achieved := auroc(scores, verified)) > to_beat:
            best, to_beat = (gain, features, scores), achieved
    if best is None:
        return None

    gain, features, scores = best
    slope, offset = _fit(features, verified)
    rule = Rule(
        weights=dict(zip(scales, slope[: len(scales)].tolist(), strict=True)),
        scales=scales,
        relevance=default.relevance,
        topics=(gain * slope[len(scales) :]).tolist() or None,
        offset=offset,
        held_out=np.sort(scores[verified]).tolist(),
        n_groups=default.n_groups,
    )
    return rule, scores


def _fit(features: Floats, verified: Mask) -> tuple[Floats, float]:
    """Slope and offset, scaled so that verified answers have mean 0 and spread 1."""
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(C=_INVERSE_PENALTY, class_weight="balanced", max_iter=1000)
    slope = model.fit(features, verified).coef_[0]
    scores = features[verified] @ slope
    spread = max(float(scores.std()), 1e-6)
    return slope / spread, -float(scores.mean()) / spread
