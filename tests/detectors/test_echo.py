import pytest

from groundlens_ops.detectors.claims import is_echo

WHEN = "When is a late fee added to an invoice?"
CHARITIES = "Do charities get a discount?"


@pytest.mark.parametrize(
    ("question", "response"),
    [
        (WHEN, WHEN),
        (WHEN, WHEN.upper()[:-1]),
        (WHEN, f'> **"{WHEN}"** [1]'),
        (WHEN, f"{WHEN} " * 30),
        (WHEN, "invoice an to added fee late a is when"),
        (WHEN, "A late fee is added to an invoice."),
        (WHEN, "Late fees are added to invoices."),
        (WHEN, f"You asked: {WHEN}"),
        (WHEN, f"You asked: {WHEN} I hope this helps! Let me know if you need anything else."),
        (WHEN, f"Sure, happy to help. {WHEN}"),
        (WHEN, f"<think>It is 10 days.</think>{WHEN}"),
        (WHEN, f'{{"answer": "{WHEN}"}}'),
        (WHEN, "Great question! So you want to know when a late fee is added to an invoice."),
        (WHEN, "You're asking about when late fees get added to an invoice."),
        (WHEN, "The answer to your question is that a late fee is added to an invoice."),
        (CHARITIES, CHARITIES),
        (CHARITIES, "do charities get a discount"),
        (CHARITIES, "You are wondering if charities get a discount."),
        (CHARITIES, "discount a get charities do"),
        ("How do I change my password?", "You change your password."),
        ("Is it red or blue?", "It is red or blue."),
        ("Tell me about refunds", "Tell me about refunds."),
        ("Summarize the article.", "Summarize the article."),
        ("refund policy", "Refund policy"),
        (
            "Wie lange dauert eine Erstattung?",
            "Sie haben gefragt: Wie lange dauert eine Erstattung?",
        ),
        ("Wann wird die Gebühr fällig?", "Die Gebühr wird fällig."),
        ("¿Cuánto tarda un reembolso?", "cuanto tarda un reembolso"),
        ("Когда начисляется штраф?", "когда начисляется штраф"),
        ("退款需要多长时间？", "退款需要多长时间。"),
        ("रिफंड कब मिलता है?", "रिफंड कब मिलता है?"),
    ],
)
def test_echoes(question, response):
    assert is_echo(question, response)


@pytest.mark.parametrize(
    ("question", "response"),
    [
        (WHEN, "A late fee is added to an invoice after 10 days."),
        (WHEN, f"{WHEN} After 10 days."),
        (WHEN, "A late fee is not added to an invoice."),
        (WHEN, "I don't know when a late fee is added to an invoice."),
        (WHEN, f"{WHEN} I don't know."),
        (WHEN, "Which invoice do you mean?"),
        (WHEN, "Great question!"),
        (WHEN, ""),
        ("", "Hello"),
        (CHARITIES, "Charities get a discount."),
        (CHARITIES, "Charities do get a discount."),
        (CHARITIES, "Yes, charities get a discount."),
        ("charities get a discount?", "Charities get a discount."),
        ("Can I cancel when I like?", "You can cancel when you like."),
        ("Is the fee monthly or yearly?", "The fee is monthly."),
        ("Which plan is the cheaper one, Pro or Team?", "The Pro plan is the cheaper one."),
        ("Hello!", "Hello!"),
        ("Good morning", "Good morning!"),
        ("你好", "你好！"),
        (
            "Sort these words: pear, apple, fig, kiwi, lime, plum",
            "apple, fig, kiwi, lime, pear, plum",
        ),
        ("Fix this: the cat sit on a mat in a hall", "The cat sits on a mat in a hall."),
        ("Bekommen Vereine einen Rabatt?", "Vereine bekommen einen Rabatt."),
    ],
)
def test_other_answers(question, response):
    assert not is_echo(question, response)
