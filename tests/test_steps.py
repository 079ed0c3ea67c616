"""The stages, called one by one as an orchestrator would."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest

from groundlens_ops import InputError, Settings, steps
from groundlens_ops.reference.embeddings import EmbeddedPairs, Embeddings
from groundlens_ops.reference.pairs import Reference
from groundlens_ops.reference.snapshots import Snapshots
from groundlens_ops.reference.validation import ValidatedPairs


def through_snapshots(settings):
    """Calibrate, with each stage's result saved and read back."""
    snapshots = Snapshots(settings)
    reference = snapshots.load(Reference, steps.snapshot(settings, steps.read(settings)))
    embedded = []
    for pairs in steps.validate(settings, reference):
        pairs = snapshots.load(ValidatedPairs, snapshots.save(pairs))
        address = snapshots.save(steps.embed(settings, pairs).embeddings)
        embedded.append(EmbeddedPairs(pairs, snapshots.load(Embeddings, address)))
    return steps.calibrate(settings, embedded)


def test_snapshots_change_no_result(reference):
    rows = reference.astype({"id": object})
    rows.loc[3, "response"], rows.loc[4, "response"], rows.loc[5, "context"] = (
        "",
        "I don't know.",
        "",
    )
    emptied = rows[:2].assign(domain="emptied", question="")
    pd.concat([rows, emptied]).to_parquet("reference.parquet")
    settings = Settings(reference={"source": "reference.parquet"})
    staged = through_snapshots(settings)
    direct = steps.recalibrate(settings.override(store="direct"), steps.read(settings))
    assert staged == direct and staged.failed == ("emptied",)
    assert not Path("direct/snapshots").exists()


def test_snapshots_work_and_expire_in_a_bucket(remote, reference):
    reference.query("domain == 'billing'").to_csv("reference.csv", index=False)
    settings = Settings(reference={"source": "reference.csv"}, store=f"{remote}/store")
    assert through_snapshots(settings).domains["billing"].promoted
    folder = Snapshots(settings).root / "embeddings"
    Snapshots(settings).remove_expired()
    assert len(folder.children()) == 1
    Snapshots(settings.override(snapshots={"keep_days": 1e-9})).remove_expired()
    assert not folder.children()


def test_pairs_must_be_embedded_again_for_another_detector(project):
    settings = Settings.load()
    embedded = steps.embed(settings, steps.validate(settings, steps.read(settings))[0])
    with pytest.raises(InputError, match="Embed them again"):
        steps.calibrate(settings.override(calibration={"entailment": True}), [embedded])


@pytest.mark.slow
def test_a_table_beside_the_scored_one_replaces_none_but_itself(project, store, duck):
    settings = Settings.load(output={"target": duck.url})
    steps.score(settings)
    rows = steps.read_scored(settings, ["id", "grounding"])
    for count in (72, 5):
        steps.write_beside(settings, "best", rows[:count])
        assert len(duck.run("SELECT * FROM scored_responses_best")) == count
    for name, table in [("best", rows.append_column("more", pa.nulls(72))), ("rejects", rows)]:
        with pytest.raises(InputError):
            steps.write_beside(settings, name, table)
    assert len(duck.run("SELECT * FROM scored_responses_best")) == 5
