import numpy as np
import pandas as pd
import pytest

import groundlens_ops


def failed(result, domain):
    return [name for name, check in result.domains[domain].checks.items() if not check.passed]


def test_low_kappa_fails_alone_and_nothing_scores_with_it(reference, mirrored):
    result = groundlens_ops.calibrate(pd.concat([reference, mirrored]))

    assert result.failed == ("mirror",)
    assert "kappa" in failed(result, "mirror")
    assert result.domains["mirror"].calibration.kappa < 5
    assert len(result.domains["mirror"].outliers) == 10
    assert groundlens_ops.calibrate(mirrored, accept=True).failed == ("mirror",)
    scored = groundlens_ops.score(mirrored[:3])
    assert set(scored["status"]) == {"uncalibrated"}
    assert scored[["dgi", "grounding", "p_value", "flagged"]].isna().all(axis=None)


def test_a_small_domain_with_low_kappa_does_not_fall_back(store, mirrored):
    small = pd.concat([mirrored[:4], mirrored[50:54]])
    assert groundlens_ops.calibrate(small).failed == ("mirror",)
    assert set(groundlens_ops.score(small[:4])["status"]) == {"uncalibrated"}


def test_noise_fails_although_its_kappa_is_high(reference):
    rng, words = np.random.default_rng(0), " ".join(reference["response"]).split()
    texts = [" ".join(rng.choice(words, 8)) for _ in range(120)]
    result = groundlens_ops.calibrate(
        pd.DataFrame({"question": texts[:60], "response": texts[60:]})
    )
    assert result.domains["default"].calibration.kappa > 10
    assert failed(result, "default") == ["direction", "pairing"]


@pytest.mark.parametrize("domain", ["astronomy", "billing"])
def test_shuffled_answers_fail_pairing(reference, domain):
    pairs = reference[reference["domain"] == domain]
    shuffled = pairs.assign(response=np.random.default_rng(0).permutation(pairs["response"]))
    assert failed(groundlens_ops.calibrate(shuffled), domain) == ["pairing"]


def test_a_partly_wrong_join_fails_against_the_active_calibration(store, reference):
    pairs = reference[reference["domain"] == "billing"].copy()
    pairs.loc[pairs.index[:18], "response"] = np.roll(pairs["response"][:18], 7)
    result = groundlens_ops.calibrate(pairs)
    assert "rose" in result.domains["billing"].checks["pairing"].detail
    assert result.failed == ("billing",)


@pytest.mark.parametrize(
    "change",
    [
        {"question": "Summarise the passage."},
        {"question": "Tell me a fact.", "context": ""},
        {"response": lambda f: f["context"].map(lambda text: max(text.split(), key=len))},
    ],
    ids=["one question", "one question and no context", "one-word answers"],
)
def test_unusual_but_real_domains_pass(reference, change):
    result = groundlens_ops.calibrate(reference[reference["domain"] == "billing"].assign(**change))
    assert result.domains["billing"].promoted


def test_identical_displacements_give_a_verdict():
    same = pd.DataFrame({"question": "Why?", "response": "Because.", "group": range(30)})
    calibration = groundlens_ops.calibrate(same).domains["default"].calibration
    assert calibration.r_bar == pytest.approx(1)
    assert 1e6 < calibration.kappa < np.inf


def test_a_small_domain_says_what_it_lacks_and_is_scored_by_the_pool(reference, responses):
    small = reference[reference["domain"] == "billing"][:7]
    assert groundlens_ops.calibrate(small).failed == ("billing",)  # nothing covers it yet

    result = groundlens_ops.calibrate(
        pd.concat([small, reference[reference["domain"] != "billing"]])
    )
    assert not result.failed
    assert "Add 12 more" in result.domains["billing"].checks["enough_pairs"].detail
    scored = groundlens_ops.score(responses[responses["domain"] == "billing"])
    assert set(scored["status"]) == {"provisional"}
    assert scored["calibration_id"].str.startswith("pooled-").all()
    assert scored.set_index("id")["flagged"]["ans-011"]


def test_rows_that_share_a_context_count_once(reference):
    pairs = reference[reference["domain"] == "billing"]
    shared = pairs.assign(context=np.repeat(pairs["context"][:10].to_numpy(), 5))
    assert groundlens_ops.calibrate(shared).domains["billing"].calibration.n_groups == 10


def test_a_domain_has_its_own_settings(reference):
    result = groundlens_ops.calibrate(
        reference, calibration={"false_flag_budget": 0.1}, domains={"BILLING": {"min_kappa": 500}}
    )
    assert result.failed == ("billing",)
    assert result.domains["billing"].calibration.false_flag_budget == 0.1
