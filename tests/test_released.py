"""What released versions wrote, from the sample, still opens. Never regenerate these files."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

RELEASES = sorted((Path(__file__).parent / "released").iterdir())


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
@pytest.mark.parametrize("out", ["scored.parquet", "scored.csv"])
def test_its_store_and_tables_open(release, out, cli, responses):
    shutil.copytree(release, ".", dirs_exist_ok=True)
    read = pd.read_csv if out.endswith("csv") else pd.read_parquet
    before = read(out).set_index("id")
    responses[responses["id"].isin(before.index)].to_parquet("in.parquet")

    assert cli("gate", out)["domains"]["billing"]["earlier_windows"] == 1
    assert cli("score", "in.parquet", "--out", out)["unchanged"] == len(before)
    assert cli("score", "in.parquet", "--out", out, "--rescore")["statuses"] == {
        "scored": len(before)
    }
    after = read(out).set_index("id").loc[before.index]
    assert after["dgi"].tolist() == pytest.approx(before["dgi"].tolist(), abs=0.005)
    assert after["grounding"].tolist() == pytest.approx(before["grounding"].tolist(), abs=0.2)
