import numpy as np
import pandas as pd
import pytest

import groundlens_ops
from groundlens_ops.calibration import learning, rules
from groundlens_ops.config import EncoderSettings
from groundlens_ops.detectors import Weighting
from groundlens_ops.detectors.direction import Direction
from groundlens_ops.geometry import heldout

NAMES = ("dgi", "typicality", "unsourced", "to_question", "brevity")


def simulate(rng, size, shifted):
    good = rng.random(size) < 0.7
    signals = {n: rng.normal(size=size) - 1.5 * ~good * (n in shifted) for n in NAMES}
    return signals, rng.normal(size=(size, 20)) / 20, good


def fit(rng, signals, topics, good):
    groups = np.arange(len(good))
    weighting = Direction(EncoderSettings()).weigh(Weighting(), NAMES)
    _, scores = rules.fit_default(weighting, signals, groups, good, needs_context=False)
    return learning.fit_learned(
        weighting, scores, signals, topics, groups, good, rng, needs_context=False
    )


def test_a_learned_rule_finds_what_the_default_misses_and_keeps_the_budget():
    rng, rates = np.random.default_rng(0), []
    for _ in range(25):
        rule, _ = fit(rng, *simulate(rng, 200, ["brevity"]))
        signals, topics, good = simulate(rng, 2000, ["brevity"])
        scores = rules.grounding(rule, signals, topics)
        flagged = heldout.p_values(scores, np.array(rule.held_out)) <= 0.05
        rates.append([flagged[good].mean(), flagged[~good].mean()])
    false_flags, recall = np.mean(rates, axis=0)
    assert 0.03 < false_flags < 0.07
    assert recall > 0.3


def test_the_default_stays_where_it_is_as_good():
    rng = np.random.default_rng(0)
    assert fit(rng, *simulate(rng, 600, NAMES[:3])) is None


def test_labels_teach_a_domain_and_never_enter_mu(reference, responses):
    good = reference[reference["domain"] == "astronomy"].assign(grounded=1)
    hedge = " Trust me on this, because my horoscope said so."
    bad = good[:30].assign(response=good["response"][:30] + hedge, grounded=0)
    plain = groundlens_ops.calibrate(good, store="plain").domains["astronomy"].calibration
    taught = groundlens_ops.calibrate(pd.concat([good, bad])).domains["astronomy"].calibration

    assert taught.mu == pytest.approx(plain.mu, abs=1e-6)
    new = responses.query("domain == 'astronomy' and grounded == '1'")
    scored = groundlens_ops.score(new.assign(response=new["response"] + hedge))
    assert set(scored["basis"]) == {"learned_direction"}
    assert scored["flagged"].mean() > 0.7
