import shutil
from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

HOSTILE = (
    """</script><img src=x onerror="window.hacked=1">'{{ 7*7 }}<script>window.hacked=1</script>"""
)


@pytest.mark.slow
def test_in_a_browser_with_hostile_text(cli, reference, responses):
    for frame in (reference, responses):
        frame["domain"] = frame["domain"].replace("billing", HOSTILE)
    reference.to_csv("reference.csv", index=False)
    attack = {
        "id": HOSTILE,
        "domain": HOSTILE,
        "question": HOSTILE,
        "context": "Plain words.",
        "response": f"🙂 {HOSTILE}",
    }
    rows = pd.concat([responses, pd.DataFrame([attack])], ignore_index=True)
    rows.to_csv("in.csv", index=False)
    cli("calibrate", "reference.csv")
    cli("score", "in.csv", "--out", "out.csv")
    rows.loc[rows["id"] == "ans-021", "response"] = "Edited since."
    rows.to_csv("in.csv", index=False)
    cli("report", "out.csv", "--input", "in.csv", "--out", "report.html")

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, requests, errors = browser.new_page(), [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(Path("report.html").resolve().as_uri())
        page.wait_for_selector(".chart .main-svg")

        assert (len(requests), errors, page.evaluate("window.hacked")) == (1, [], None)
        assert page.locator("img").count() == 0
        assert page.locator("h1").inner_text().startswith("The gate passed")
        assert page.locator(".chart:has(.trace)").count() == 9
        text, marks = page.locator("body").inner_text(), page.locator("mark").all_inner_texts()
        browser.close()
    assert f"🙂 {HOSTILE}" in text
    assert any("dedicated engineer" in mark for mark in marks)
    assert "Edited since." not in text and "no longer has this row" in text


def test_it_holds_no_text_unless_asked_and_overwrites_no_other_page(cli, store, responses):
    responses.to_csv("in.csv", index=False)
    cli("score", "in.csv", "--out", "out.parquet")
    for _ in range(2):
        page = Path(cli("report", "out.parquet")["report"]).read_text()
    assert "ans-003" in page and "dedicated engineer" not in page
    assert "did not create" in cli("report", "out.parquet", "--out", "in.csv", code=2)["error"]
