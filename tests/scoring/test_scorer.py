import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import groundlens_ops

CONTEXT = (
    "Invoices are issued on the first day of each month. The Team plan costs 1,200 euros a year. "
    "Refunds reach your card within ten working days."
)


def score(
    *answers,
    context=CONTEXT,
    question="What does the Team plan cost?",
    domain="billing",
    **settings,
):
    rows = [
        {"domain": domain, "question": question, "context": context, "response": a} for a in answers
    ]
    return groundlens_ops.score(pd.DataFrame(rows), **settings)


def test_the_sample_s_invented_and_misplaced_answers_are_flagged(sample_scores, responses):
    flagged = sample_scores.set_index("id")["flagged"]
    assert flagged[["ans-003", "ans-021", "ans-030", "ans-044"]].all()  # invented claims
    assert flagged[["ans-011", "ans-039", "ans-052", "ans-065", "ans-070"]].all()  # other questions
    assert sample_scores["flagged"][responses["grounded"] == "1"].mean() < 0.12
    assert (sample_scores["flagged"] == (sample_scores["p_value"] <= 0.05)).all()


@pytest.mark.slow
def test_sgi_magnitude_and_relevance_match_sentence_transformers(sample_scores, responses, minilm):
    rows, scored = responses[responses["context"] != ""], sample_scores[responses["context"] != ""]
    q, c, r = (minilm.encode(rows[name].tolist()) for name in ("question", "context", "response"))
    length = lambda vectors: np.linalg.norm(vectors, axis=1)  # noqa: E731
    assert scored["sgi"].to_numpy() == pytest.approx(length(r - q) / length(r - c), rel=0.02)
    assert scored["magnitude"].to_numpy() == pytest.approx(length(r - q), abs=0.005)
    relevance = np.sum(r * (q + c), axis=1) / length(q + c)
    assert scored["relevance"].to_numpy() == pytest.approx(relevance, abs=0.005)


def test_every_row_is_accounted_for(store):
    rows = pd.DataFrame(
        [
            ["billing", "Can I pay by card?", "Yes, cards are accepted."],
            [" BILLING ", "Can I pay by card?", "can i pay  by card?"],
            ["billing", "Can I pay by card?", None],
            ["billing", "Can I pay by card?", "x" * 100_001],
            ["billing", "Can I pay by card?", "I don't know."],
            ["gardening", "When do I prune roses?", "Prune roses in late winter."],
            [None, "Can I pay by card?", "Yes."],
        ],
        columns=["domain", "question", "response"],
        index=list("abcdefg"),
    )
    scored = groundlens_ops.score(rows)

    assert scored["status"].to_dict() == {
        "a": "scored", "b": "scored", "c": "invalid", "d": "invalid", "e": "skipped",
        "f": "provisional", "g": "invalid",
    }  # fmt: skip
    assert scored.loc["b", ["domain", "dgi", "flagged"]].tolist() == ["billing", 0, True]
    assert scored.loc["d", "reason"] == "response is over 100,000 characters"
    assert scored.loc[list("cdeg"), ["dgi", "p_value", "flagged"]].isna().all(axis=None)
    assert groundlens_ops.score(rows[:0]).columns.tolist() == scored.columns.tolist()


def test_arrow_in_gives_arrow_out(store, responses, assert_same_scores):
    assert_same_scores(groundlens_ops.score(pa.Table.from_pandas(responses)).to_pandas())


def test_a_fixed_cut_decides_instead(store, responses):
    scored = groundlens_ops.score(responses, scoring={"dgi_cut": 0.30})
    assert (scored["flagged"] == (scored["dgi"] < 0.30)).all()
    assert (scored["flagged"] != (scored["p_value"] <= 0.05)).any()


def test_another_encoder_s_calibration_is_not_used(store, responses):
    scored = groundlens_ops.score(responses[:2], encoder={"prompt": "query: ", "backend": "torch"})
    assert set(scored["status"]) == {"uncalibrated"}


def test_numbers_are_compared_as_numbers(store):
    answers = [f"The Team plan costs {n} euros a year." for n in ("1200", "1200.00", "1,300")]
    scored = score(*answers)
    assert scored["support"][:2].min() > 0.8 > 0.2 > scored["support"][2]
    assert scored["flagged"].tolist() == [False, False, True]
    [span] = json.loads(scored["evidence"][2])
    blamed = answers[2][span["start"] : span["end"]]
    assert "1,300 euros" in blamed and "Team" not in blamed
    assert "text" not in span


def test_evidence_points_at_the_span_and_its_closest_passage(store):
    passages = [
        "",
        "Invoices are issued monthly.",
        "🙂 Our office is closed. Refunds reach your card in ten days.",
    ]
    answer = (
        "Invoices are issued monthly. 🙂 Refunds reach your card along with free cinema vouchers."
    )
    scored = score(answer, context=passages, scoring={"evidence_text": True})
    span = json.loads(scored["evidence"][0])[0]

    assert span["text"] == answer[span["start"] : span["end"]]
    assert "cinema vouchers" in span["text"] and "Invoices" not in span["text"]
    source = passages[span["passage"]][span["source_start"] : span["source_end"]]
    assert source == span["source_text"] == "Refunds reach your card in ten days"


@pytest.mark.slow
def test_support_far_into_a_long_context_counts_and_the_context_is_encoded_once(
    store, reference, embedded
):
    filler = " ".join(reference.query("domain == 'bike repair'")["context"])
    filler += f" See {store}."  # so that no earlier run has left it in the cache
    answers = [f"The Team plan costs 1,200 euros a year{'!' * n}" for n in range(1, 4)] * 400
    scored = score(*answers, context=f"{filler} {CONTEXT}")
    assert (scored["support"] > 0.8).all()
    assert 12 < len(embedded) == len(set(embedded))


@pytest.mark.parametrize(
    ("context", "backed", "invented"),
    [
        (
            "团队版每年收费一千二百欧元。",
            "团队版每年收费一千二百欧元",
            "顾客可以免得到电影票和咖啡",
        ),
        (
            "Тариф стоит сто евро в год.",
            "Тариф стоит сто евро.",
            "Клиенты получают бесплатные билеты.",
        ),
        ("تكلفة الخطة مائة يورو سنويا.", "تكلفة الخطة مائة يورو", "يحصل العملاء على تذاكر مجانية"),
        ("แผนทีมราคาหนึ่งร้อยยูโร", "ราคาหนึ่งร้อยยูโร", "ลูกค้าได้ตั๋วฟรีสุดพิเศษ"),
    ],
)
def test_languages_that_the_encoder_does_not_know_do_not_pass_unseen(
    store, context, backed, invented
):
    scored = score(backed, invented, context=context)
    assert scored["support"][0] > 0.8
    assert scored["support"][1] < 0.5


def test_basis_says_which_rule_decided(store):
    answer = "The Team plan costs 1,200 euros a year."
    assert score(answer)["basis"][0] == "support"
    without = score(answer, context=None).iloc[0]
    assert without["basis"] == "direction"
    assert without[["sgi", "support", "evidence"]].isna().all()
    unusual = score(answer, domain="astronomy").iloc[0]  # its reference has no contexts
    assert (unusual["status"], unusual["basis"]) == ("provisional", "support")
    assert unusual["calibration_id"].startswith("shipped-") and pd.notna(unusual["dgi"])


def test_refusals_stay_out_of_the_calibration_and_patterns_are_a_setting(store, reference):
    refusals = reference[:9].assign(response="I don't know.")
    result = groundlens_ops.calibrate(pd.concat([reference, refusals]))
    assert {domain.outcome for domain in result.domains.values()} == {"unchanged"}
    scored = score("Keine Ahnung!", "I don't know.", scoring={"skip_patterns": ["keine ahnung"]})
    assert scored["status"].tolist() == ["skipped", "scored"]


@pytest.mark.slow
def test_entailment_sees_a_contradiction_that_similarity_cannot(reference, responses):
    result = groundlens_ops.calibrate(reference, domains={"bike repair": {"entailment": True}})
    assert "entailment" not in result.domains["billing"].calibration.rules
    about = {
        "domain": "bike repair",
        "question": "Should I grease a carbon seatpost?",
        "context": "Never grease a carbon seatpost. You should always grease a steel seatpost.",
    }
    answers = (
        "You should never grease a carbon seatpost.",
        "You should always grease a carbon seatpost.",
    )
    scored = score(*answers, **about)

    assert scored[["basis", "flagged"]].to_numpy().tolist() == [
        ["entailment", False],
        ["entailment", True],
    ]
    assert json.loads(scored["evidence"][1])[0]["contradiction"] > 0.9
    on_torch = score(*answers, **about, encoder={"backend": "torch"})
    assert on_torch["grounding"].tolist() == pytest.approx(scored["grounding"].tolist(), abs=0.3)
