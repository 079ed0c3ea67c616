"""What released versions wrote, from the sample, still opens. Never regenerate these files."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import groundlens_ops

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
    for name, tolerance in (("support", 0.005), ("grounding", 0.05)):  # bf16 takes that much
        assert after[name].tolist() == pytest.approx(before[name].tolist(), abs=tolerance)


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_its_reference_gives_its_calibration_again(release, reference):
    """The id, the file's layout and the numbers, so that an upgrade recalibrates nothing."""
    groundlens_ops.calibrate(reference.query("domain == 'billing'"), encoder={"precision": "fp32"})
    [file] = Path("store").glob("domains/*/calibrations/*")
    new, old = (json.loads((root / file).read_text()) for root in (Path(), release))
    assert list(new) == list(old) and new["format_version"] == old["format_version"]
    assert new["habits"] == old["habits"]
    for basis, rule in old["rules"].items():
        assert new["rules"][basis]["weights"] == rule["weights"]
        assert new["rules"][basis]["held_out"] == pytest.approx(rule["held_out"], abs=0.05)


def test_a_calibration_with_a_user_s_detector_opens(responses):
    shutil.copytree(
        Path(__file__).parent / "released/format-2/with-detector", ".", dirs_exist_ok=True
    )
    before = pd.read_parquet("scored.parquet")
    after = groundlens_ops.score(responses[responses["id"].isin(before["id"])])
    assert set(after["basis"]) == {"support+promises"}
    assert after["grounding"].tolist() == pytest.approx(before["grounding"].tolist(), abs=0.05)
