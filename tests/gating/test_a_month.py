"""A month of nightly runs through the command line, with the real model."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

pytestmark = pytest.mark.slow


def test_a_month_on_call(cli, duck, reference, responses):
    rng = np.random.default_rng(0)
    good = responses[responses["grounded"] == "1"].drop(columns="grounded")
    billing = reference["domain"] == "billing"

    def calibrate(pairs, *arguments, code=0):
        pairs.to_csv("reference.csv", index=False)
        return cli("calibrate", "reference.csv", *arguments, code=code)["domains"]

    def failed(domain):
        return [name for name, check in domain["checks"].items() if not check["passed"]]

    def night(day, traffic=good, swapped=0.0, code=0):
        """Return the gate's outcomes, and the calibration that scored each domain."""
        rows = traffic.sample(15 * len(traffic), replace=True, random_state=rng, ignore_index=True)
        wrong = rows.index[(rows["domain"] == "billing") & (rng.random(len(rows)) < swapped)]
        rows.loc[wrong, "response"] = rng.permutation(rows.loc[wrong, "response"])
        duck.load(
            "answers",
            rows.assign(
                id=[f"{day}-{i}" for i in rows.index], event_time=f"2027-01-{day:02} 12:00"
            ),
        )
        window = ["--since", f"2027-01-{day:02}", "--until", f"2027-01-{day + 1:02}"]
        assert cli("score", duck.url, "--table", "answers", "--out", duck.url, *window)[
            "scored"
        ] == len(rows)
        verdicts = cli("gate", duck.url, *window, code=code)["domains"]
        used = duck.run(
            f"SELECT DISTINCT domain, calibration_id FROM scored_responses WHERE id LIKE '{day}-%'"
        )
        return {name: v["outcome"] for name, v in verdicts.items()}, dict(used.to_numpy())

    # Good data.
    first = {name: d["calibration_id"] for name, d in calibrate(reference).items()}
    quiet = dict.fromkeys(first, "pass")
    for day in (1, 2, 3):
        assert {d["outcome"] for d in calibrate(reference).values()} == {"unchanged"}
        assert night(day) == (quiet, first)

    # A bad join in one domain.
    joined = reference.copy()
    joined.loc[billing, "response"] = np.roll(joined.loc[billing, "response"], 11)
    rejected = calibrate(joined, code=1)["billing"]
    assert "pairing" in failed(rejected) and rejected["outliers"][0].startswith("id ref-")
    assert night(6) == (quiet, first)
    assert "pairing" in cli("status")["domains"]["billing"]["last_failure"]["checks"]

    # Swapped columns.
    swapped = reference.rename(columns={"question": "response", "response": "question"})
    assert all("stability" in failed(domain) for domain in calibrate(swapped, code=1).values())
    assert night(9) == (quiet, first)

    # A new domain is provisional until people have verified a sample of it.
    sky = pd.concat([reference, good]).query("domain == 'astronomy'").assign(domain="Night sky")
    traffic = pd.concat([good, sky])
    outcomes, used = night(12, traffic)
    assert outcomes == quiet | {"Night sky": "insufficient_data"}
    assert used["Night sky"].startswith("pooled-")
    cli(
        "sample",
        duck.url,
        "--table",
        "answers",
        "--domain",
        "night sky",
        "--out",
        "new.csv",
        "-n",
        60,
        "--seed",
        1,
    )
    drawn = pd.read_csv("new.csv")
    assert "validation" in failed(
        cli("calibrate", "new.csv", "--store", "trial", code=1)["domains"]["Night sky"]
    )
    reference = pd.concat(
        [reference.assign(grounded="yes"), drawn.assign(grounded="yes")], ignore_index=True
    )
    second = first | {"Night sky": calibrate(reference)["Night sky"]["calibration_id"]}
    assert night(15, traffic) == (quiet | {"Night sky": "pass"}, second)

    # A new version is rolled back, and the schedule does not undo that.
    edited = reference.drop(index=reference.index[reference["domain"] == "billing"][:5])
    version = calibrate(edited)["billing"]
    assert "of decisions would flip" in version["checks"]["stability"]["detail"]
    assert night(18, traffic)[1] == second | {"billing": version["calibration_id"]}
    assert cli("rollback", "Billing") == {
        "calibration_id": first["billing"],
        "withdrawn": version["calibration_id"],
    }
    assert calibrate(edited)["billing"]["outcome"] == "held"
    assert night(21, traffic) == (quiet | {"Night sky": "pass"}, second)
    assert "no earlier calibration" in cli("rollback", "billing", code=2)["error"]

    # A regression in the answers, and its repair.
    outcomes, _ = night(27, traffic, swapped=0.35, code=1)
    assert outcomes == quiet | {"Night sky": "pass", "billing": "fail"}
    assert len(duck.run("SELECT * FROM scored_responses_review WHERE domain = 'billing'")) == 20
    assert night(30, traffic) == (quiet | {"Night sky": "pass"}, second)

    assert calibrate(edited, "--accept")["billing"]["outcome"] == "promoted"
    history = [event["event"] for event in cli("status")["domains"]["billing"]["history"]]
    assert history == ["promote", "reject", "reject", "promote", "rollback", "promote"]
    assert "exists" in cli("sample", "reference.csv", "--out", "new.csv", code=2)["error"]
    assert len(Path("new.csv").read_text().splitlines()) == 61


def test_a_new_encoder_must_be_accepted(cli, store, reference):
    reference.query("domain == 'astronomy'").to_csv("reference.csv", index=False)
    arguments = [
        "calibrate",
        "reference.csv",
        "--backend",
        "torch",
        "--set",
        "encoder.prompt=query: ",
    ]
    refused = cli(*arguments, code=1)["domains"]["astronomy"]
    assert "another encoder" in refused["checks"]["stability"]["detail"]
    assert cli(*arguments, "--accept")["domains"]["astronomy"]["promoted"]
    assert cli(*arguments)["domains"]["astronomy"]["outcome"] == "unchanged"
