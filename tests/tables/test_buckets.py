import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

from groundlens_ops import locks
from groundlens_ops.storage import Place


@pytest.mark.parametrize(
    ("name", "read"), [("out.parquet", pd.read_parquet), ("out.csv", pd.read_csv)]
)
def test_store_input_and_output_in_a_bucket(
    bucket, cli, reference, responses, assert_same_scores, name, read
):
    reference.to_csv(f"{bucket}/reference.csv.gz", index=False)
    responses.to_parquet(f"{bucket}/in/part-0.parquet")
    cli("calibrate", f"{bucket}/reference.csv.gz", "--store", f"{bucket}/store")
    job = ["score", f"{bucket}/in", "--store", f"{bucket}/store", "--out", f"{bucket}/{name}"]
    assert 0 < cli(*job, "--shard", "1/2")["scored"] == cli(*job)["unchanged"] < 72
    assert_same_scores(read(f"{bucket}/{name}"))


def test_a_worker_needs_no_download_and_no_torch(bucket, cli, project, store, tmp_path):
    job = ["score", "--set", f"encoder.model_store={bucket}/models"]
    cli(*job)
    bare = {"HF_HOME": str(tmp_path / "hub"), "HF_HUB_OFFLINE": "1", "GROUNDLENS_CACHE_DIR": "bare"}
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "groundlens_ops",
        *job,
        "--rescore",
        "--json",
    ]
    done = subprocess.run(
        command, env=os.environ | bare, capture_output=True, text=True, check=True
    )
    assert '"scored": 72' in done.stdout
    assert " torch\n" not in done.stderr


def test_only_one_writer_creates_an_object(bucket):
    place = Place.at(f"{bucket}/events/1")
    assert [place.create(b"first"), place.create(b"second"), place.read()] == [
        True,
        False,
        b"first",
    ]


def test_a_failed_write_leaves_the_old_object(bucket):
    place = Place.at(f"{bucket}/a")
    place.write(b"old")
    with pytest.raises(ZeroDivisionError), place.replacing() as file:
        file.write(b"new")
        raise ZeroDivisionError
    assert place.read() == b"old"


def test_a_lease_is_renewed_while_held_and_taken_over_from_the_dead(bucket, monkeypatch):
    monkeypatch.setattr(locks, "_LEASE_SECONDS", 1.5)
    folder, log = Place.at(f"{bucket}/lock"), []
    (folder / f"{7:012d}").write(str(time.time() + 0.5).encode())

    def hold(delay):
        time.sleep(delay)
        with locks.locked(folder):
            log.append("in")
            time.sleep(2)
            log.append("out")

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(hold, [0, 1.2]))
    assert log == ["in", "out"] * 2
