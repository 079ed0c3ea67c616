"""With static vectors, large jobs score in several processes, and behave as if in one."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import psutil
import pytest

import groundlens_ops
from groundlens_ops.errors import GroundlensError, InputError
from groundlens_ops.scoring import crew, stream

pytestmark = pytest.mark.slow

# It notes each process that runs it. The main process dawdles until a worker has joined in.
DETECTOR = """
import os, time
from pathlib import Path
from groundlens_ops import InputError
from groundlens_ops.detectors import Detector

class Witness(Detector):
    name = "witness"

    def measure(self, batch):
        print("noise on standard output")
        if os.getsid(0) == os.getpid() != int(os.environ["TEST_PROCESS"]):
            Path(f"worker.{os.getpid()}").touch()
            exec(os.environ.get("IN_WORKER", ""))
        elif "DAWDLE" in os.environ and not any(Path().glob("worker.*")):
            time.sleep(0.3)
        if any(Path().glob("worker.*")):
            exec(os.environ.get("ANYWHERE", ""))
        return {"length": [len(text) % 7 for text in batch.responses]}
"""
SETTINGS = """
encoder = { model = "static", threads = 2 }
calibration.detectors = ["witness:Witness"]
"""
SMALL_PIECES = """
from groundlens_ops.scoring import crew, stream
crew._BYTES_A_WORKER, stream._FIRST_CHARACTERS, stream.MOST_CHARACTERS = 1000, 1000, 1000
"""


@pytest.fixture
def rows(reference, responses, monkeypatch):
    """Rows for some hundred pieces, in a calibrated project."""
    Path("witness.py").write_text(DETECTOR)
    Path("groundlens.toml").write_text(SETTINGS)
    monkeypatch.setenv("TEST_PROCESS", str(os.getpid()))
    groundlens_ops.calibrate(reference)
    monkeypatch.setenv("DAWDLE", "1")
    monkeypatch.setattr(crew, "_BYTES_A_WORKER", 1000)
    monkeypatch.setattr(stream, "_FIRST_CHARACTERS", 1000)
    monkeypatch.setattr(stream, "MOST_CHARACTERS", 1000)
    frame = pd.concat([responses] * 8, ignore_index=True)
    frame.assign(id=frame.index).to_parquet("in.parquet")
    return pd.read_parquet("in.parquet")


def workers():
    return [int(path.suffix[1:]) for path in Path().glob("worker.*")]


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def wait_until(happened):
    deadline = time.monotonic() + 60
    while not happened():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_workers_give_the_same_rows_in_the_same_order_and_then_end(rows):
    shared = groundlens_ops.score(rows, encoder={"threads": 3})
    assert workers() and not any(map(is_running, workers()))
    alone = groundlens_ops.score(rows, encoder={"threads": 1})
    pd.testing.assert_frame_equal(*(f.drop(columns="scored_at") for f in (shared, alone)))


def test_a_small_job_starts_no_worker(reference, responses, monkeypatch):
    groundlens_ops.calibrate(reference, encoder={"model": "static"})
    monkeypatch.setattr(stream, "Worker", lambda *_: pytest.fail("a worker was started"))
    scored = groundlens_ops.score(responses, encoder={"model": "static", "threads": 8})
    assert len(scored) == len(responses)


@pytest.mark.parametrize("python", ["/no/such/python", "/bin/false"])
def test_where_no_worker_can_start_one_process_scores(python, rows, monkeypatch):
    Path("worker.0").touch()
    monkeypatch.setattr(sys, "executable", python)
    assert groundlens_ops.score(rows)["id"].tolist() == rows["id"].tolist()


def test_a_detector_that_was_edited_meanwhile_is_not_used(rows):
    Path("witness.py").write_text(DETECTOR.replace("% 7", "% 5"))
    assert (groundlens_ops.score(rows[:60])["status"] == "scored").all()
    assert not workers()


def test_an_error_keeps_its_type_and_message(rows, monkeypatch):
    monkeypatch.setenv("ANYWHERE", "raise InputError('No licence.')")
    with pytest.raises(InputError, match=r"^No licence\.$"):
        groundlens_ops.score(rows)
    assert not any(map(is_running, workers()))


def test_what_fails_only_in_a_worker_is_scored_by_the_main_process(rows, monkeypatch):
    monkeypatch.setenv("IN_WORKER", "raise MemoryError")
    assert groundlens_ops.score(rows)["id"].tolist() == rows["id"].tolist()
    assert workers()


def test_a_dead_worker_is_a_clear_error(rows, monkeypatch):
    monkeypatch.setenv("IN_WORKER", "os.kill(os.getpid(), 9)")
    with pytest.raises(GroundlensError, match=r"ended unexpectedly \(exit code -9\)"):
        groundlens_ops.score(rows)


def test_a_daemonic_process_of_a_script_without_a_guard_has_workers(rows):
    Path("script.py").write_text(f"""{SMALL_PIECES}
import multiprocessing, pandas, groundlens_ops
open("runs", "a").write("once")
score = lambda: groundlens_ops.score(pandas.read_parquet("in.parquet")).to_parquet("out.parquet")
job = multiprocessing.get_context("fork").Process(target=score, daemon=True)
job.start(), job.join()
""")
    subprocess.run([sys.executable, "script.py"], check=True, stdout=subprocess.DEVNULL)
    assert len(pd.read_parquet("out.parquet")) == len(rows)
    assert workers() and Path("runs").read_text() == "once"


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_busy_worker_ends_with_its_parent(ending, rows, monkeypatch):
    monkeypatch.setenv("IN_WORKER", "time.sleep(100)")
    script = f"""{SMALL_PIECES}
import signal; from groundlens_ops.cli import main
signal.signal(signal.SIGINT, signal.default_int_handler)
main(["score", "in.parquet", "--out", "out.parquet"])
"""
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    job = subprocess.Popen([sys.executable, "-c", script], **pipes)
    wait_until(workers)
    job.send_signal(ending)
    assert "Traceback" not in job.communicate(timeout=30)[1]
    wait_until(lambda: not any(map(is_running, workers())))
