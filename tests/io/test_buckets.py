import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

from groundlens_ops.io import locks
from groundlens_ops.io.files import file_sink
from groundlens_ops.io.storage import Place

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("name", "read"), [("out.parquet", pd.read_parquet), ("out.csv", pd.read_csv)]
)
def test_store_input_and_output_in_a_bucket(
    remote, cli, reference, responses, assert_same_scores, name, read
):
    reference.to_csv(f"{remote}/reference.csv.gz", index=False)
    responses.to_parquet(f"{remote}/in/part-0.parquet")
    cli("calibrate", f"{remote}/reference.csv.gz", "--store", f"{remote}/store")
    job = ["score", f"{remote}/in", "--store", f"{remote}/store", "--out", f"{remote}/{name}"]
    assert 0 < cli(*job, "--shard", "1/2")["scored"] == cli(*job)["unchanged"] < 72
    assert_same_scores(read(f"{remote}/{name}"))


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


def test_only_one_writer_creates_an_object(remote):
    place = Place.at(f"{remote}/events/1")
    assert [place.create(b"first"), place.create(b"second"), place.read()] == [
        True,
        False,
        b"first",
    ]


def test_a_failed_write_leaves_the_old_object(remote):
    place = Place.at(f"{remote}/a")
    place.write(b"old")
    with pytest.raises(ZeroDivisionError), place.replacing() as file:
        file.write(b"new")
        raise ZeroDivisionError
    assert place.read() == b"old"


def test_a_lease_is_renewed_while_held_and_taken_over_from_the_dead(remote, monkeypatch):
    monkeypatch.setattr(locks, "_LEASE_SECONDS", 1.5)
    folder, log = Place.at(f"{remote}/lock"), []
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


@pytest.mark.parametrize("name", ["out.parquet", "out.csv.gz"])
def test_ctrl_c_during_a_rewrite_leaves_the_old_rows(
    remote, cli, store, responses, monkeypatch, name
):
    job, output = ["score", "in.csv", "--out", f"{remote}/{name}"], Place.at(f"{remote}/{name}")
    responses[:4].to_csv("in.csv", index=False)
    cli(*job)
    before = output.read()
    responses[:6].to_csv("in.csv", index=False)

    def interrupt(*_arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(file_sink, "_conformed", interrupt)
        assert cli(*job, code=3)["error"] == "Interrupted."
    assert output.read() == before
    assert cli(*job)["unchanged"] == 6


# A real signal, so it gets a process of its own: pytest's has every other test's native handlers.
INTERRUPTED_UPLOAD = """
import asyncio, signal, sys, tempfile, threading
from groundlens_ops.io.storage import Place

place = Place.at(sys.argv[1])
upload, interrupted, ended = place.fs._put_file, asyncio.Event(), threading.Event()

async def interrupted_upload(*arguments, **options):
    try:
        await asyncio.sleep(0.2)  # until the caller waits for the result
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        await interrupted.wait()
        await upload(*arguments, **options)
    finally:
        ended.set()

signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits "ignore"
place.fs._put_file = interrupted_upload
# The temporary file stays, as an upload that has opened it can go on reading it.
tempfile.NamedTemporaryFile = lambda **_: open("whole", "wb")
try:
    place.write(b"new")
except KeyboardInterrupt:
    place.fs.loop.call_soon_threadsafe(interrupted.set)
    ended.wait()
    print("interrupted")
"""


@pytest.mark.parametrize("store_fixture", ["bucket", "container"])
def test_ctrl_c_during_an_upload_commits_nothing(request, store_fixture):
    location = f"{request.getfixturevalue(store_fixture)}/a"
    Place.at(location).write(b"old")
    command = [sys.executable, "-c", INTERRUPTED_UPLOAD, location]
    assert subprocess.check_output(command, text=True) == "interrupted\n"
    assert Place.at(location).read() == b"old"


@pytest.mark.parametrize("write", [Place.write, Place.create])
def test_half_an_upload_is_never_seen_where_files_grow_in_place(memory, monkeypatch, write):
    place = Place.at(f"{memory}/a")

    def put_half(_source, target):
        place.fs.pipe_file(target, b"ha")
        assert Place.at(memory).children() == []
        raise ConnectionError

    monkeypatch.setattr(place.fs, "put_file", put_half)
    with pytest.raises(ConnectionError):
        write(place, b"half")
    assert place.fs.find(memory) == []
