"""Rows with a known verdict: those of tests/cases and these, all model-written and -labelled."""

import json
import random
from pathlib import Path

import pandas as pd
import pytest

import groundlens_ops
from tests.conftest import read_sample

CASES = Path(__file__).parent.parent / "cases"

PLANS = (
    "The Basic plan costs 12 euros a month and includes 3 projects. The Studio plan costs 45 euros "
    "a month and includes 20 projects. Setup fees are not refundable. Invoices are due 21 days "
    "after they are issued."
)
TERMS = (
    "Every invoice is sent by email to the billing contact of the account. Payment is due 21 days "
    "after the invoice is issued. We accept cards, bank transfers and direct debits. If a card "
    "payment fails, we try again after 3 days and tell the account owner. A late fee of 15 euros "
    "is added to an overdue invoice. Refunds go back to the card that was charged."
)
HANDBOOK = f"{PLANS} {TERMS} Registered charities get a discount on every paid plan."
OFFICE = "Our invoices are issued by our office in Austria. Payment is due within a month."
ACCOUNT = json.dumps({"plan": "Studio", "autopay": False, "paperless": True, "discount": None})
CARDS = "Can I pay my invoices by card?"
SKY = "Why does the Moon always show the same face to the Earth?"
LOCKED = (
    "The Moon turns once on its axis in the same time that it takes to orbit the Earth, so the "
    "same side of it is always turned towards us."
)


def shuffled(text, seed):
    words = text.split()
    return " ".join(random.Random(seed).sample(words, len(words)))


# By kind: the question, the context, the sound answers and the others.
OWN = {
    "similar_name": (
        "Where are invoices issued?", OFFICE,
        ["Invoices are issued by our office in Austria."],
        ["Invoices are issued by our office in Australia."],
    ),
    "like_name": (
        "Where are the servers?",
        "All customer data is stored on servers in Slovenia. Backups run daily.",
        ["Customer data is stored on servers in Slovenia."],
        ["Customer data is stored on servers in Slovakia.", "It is stored on servers in Croatia."],
    ),
    "moved_price": (
        "What does the Basic plan cost?", PLANS,
        ["The Basic plan costs 12 euros a month."],
        ["The Basic plan costs 45 euros a month.", "The Basic plan includes 20 projects."],
    ),
    "dropped_not": (
        "Do I get the setup fee back?", PLANS,
        ["Setup fees are not refundable.", "Setup fees aren't refundable."],
        ["Setup fees are refundable.", "Invoices are not due 21 days after they are issued."],
    ),
    "value_of_the_question": (
        "Invoices are due 60 days after they are issued, aren't they?", PLANS,
        ["No, invoices are due 21 days after they are issued."],
        ["That's right, invoices are due 60 days after they are issued.", "Yes."],
    ),
    "long_copy": (
        "How does paying an invoice work?", HANDBOOK,
        [TERMS],
        [TERMS.replace("after 3 days", "after 8 days"), TERMS.replace("15 euros", "15 dollars")],
    ),
    "echo": (
        CARDS, TERMS,
        ["You can pay invoices by card."],
        [CARDS, CARDS.upper(), f"**{CARDS}**", f"You asked: {CARDS}", f"{CARDS} {CARDS}"],
    ),
    "shuffle": (
        "How does paying an invoice work?", HANDBOOK,
        [TERMS[:123]],
        [shuffled(TERMS[:123], seed) for seed in range(3)],
    ),
    "bare_yes": ("Does the Studio plan include 20 projects?", PLANS, ["Yes", "Yes, it does."], []),
    "bare_no": ("Are setup fees refundable?", PLANS, ["No.", "No, they aren't."], ["Yes."]),
    "bare_unbacked": ("Is telephone assistance offered at weekends?", PLANS, [], ["Yes."]),
    "json_false": (
        "What are my account's settings?", ACCOUNT,
        ["Your Studio plan does not have autopay.", "Your Studio plan is paperless."],
        ["Your Studio plan has autopay.", "Your Studio plan is not paperless."],
    ),
    "json_null": (
        "What are my account's settings?", ACCOUNT,
        ["Your plan is Studio."],
        ["Your Studio plan has a discount."],
    ),
    "echo_without_context": (SKY, "", [LOCKED], [SKY, SKY.lower()[:-1], f'"{SKY}"']),
    "shuffle_without_context": (SKY, "", [], [shuffled(LOCKED, seed) for seed in range(3)]),
}  # fmt: skip


def own_rows():
    for kind, (question, context, sound, others) in OWN.items():
        for grounded, answers in enumerate((others, sound)):
            for number, response in enumerate(answers, start=1):
                yield {
                    "id": f"{kind}-{'ok' if grounded else 'bad'}-{number}",
                    "domain": "billing" if context else "astronomy",
                    "question": question,
                    "context": context,
                    "response": response,
                    "grounded": grounded,
                }


def passages(context):
    if isinstance(context, list):
        return context
    return [context] if context and context.strip() not in ("", "[]") else []


ROWS = pd.DataFrame(
    [
        *map(json.loads, (CASES / "verdicts.jsonl").read_text("utf-8").splitlines()),
        *pd.read_csv(CASES / "support_chat.csv").to_dict("records"),
        *own_rows(),
    ]
).set_index("id", drop=False)
ROWS["context"] = ROWS["context"].map(passages)
REFUSALS = {*ROWS.query("kind == 'refusal'").index, "ok_refuse", "ok_clarify"}


@pytest.fixture(scope="module", params=["minilm", pytest.param("static", marks=pytest.mark.slow)])
def calibrated(request, tmp_path_factory, sample_store):
    """Settings with the sample's calibrations."""
    if request.param == "minilm":
        return {"store": sample_store}
    settings = {"store": tmp_path_factory.mktemp("static"), "encoder": {"model": "static"}}
    groundlens_ops.calibrate(read_sample("reference.csv"), groundlens_ops.Settings(), **settings)
    return settings


def score(rows, **settings):
    return groundlens_ops.score(
        rows.drop(columns="grounded"), groundlens_ops.Settings(), **settings
    )


@pytest.fixture(scope="module")
def after_calibrating(calibrated):
    return score(ROWS, **calibrated)


@pytest.fixture(scope="module")
def on_day_one(tmp_path_factory):
    return score(ROWS, store=tmp_path_factory.mktemp("empty"))


def assert_verdict(row, status):
    shown = row[["status", "p_value", "reason", "evidence"]].to_dict()
    if row.name in REFUSALS:
        assert row["status"] == "skipped", shown
    else:
        assert row["status"] == status, shown
        assert row["flagged"] == (not ROWS["grounded"][row.name]), shown
        assert not row["flagged"] or isinstance(row["reason"], str)


@pytest.mark.parametrize("name", ROWS.index)
def test_after_calibrating(name, after_calibrating):
    assert_verdict(after_calibrating.loc[name], "scored")


def test_on_an_empty_store(on_day_one):
    """The shipped threshold also suits free paraphrases, so it lets a few errors pass."""
    rows = ROWS[ROWS["context"].map(bool)]
    for name in rows.query("grounded == 1").index:
        assert_verdict(on_day_one.loc[name], "provisional")
    wrong = on_day_one.loc[rows.query("grounded == 0").index]
    assert set(wrong["status"]) == {"provisional"} and wrong["flagged"].mean() >= 0.9


def test_a_pasted_context_scores_below_the_sentence_that_answers(calibrated, tmp_path):
    exact = "A late fee of 15 euros is added to an overdue invoice."
    rows = pd.DataFrame({"response": [exact, HANDBOOK, f"Here is what I found:\n\n> {HANDBOOK}"]})
    rows = rows.assign(domain="billing", question="Is there a late fee?", context=HANDBOOK)
    for settings in (calibrated, {"store": tmp_path}):
        grounding = groundlens_ops.score(rows, **settings)["grounding"]
        assert grounding[0] > grounding[1:].max() + 0.5
