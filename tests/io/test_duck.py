"""What is particular to an embedded database: its file, and its caller's connections."""

import subprocess
import sys
from pathlib import Path

import duckdb
import pytest

import groundlens_ops as gl
from groundlens_ops import steps

WITH_LITTLE_ROOM = """
import resource
from groundlens_ops.cli import main
resource.setrlimit(resource.RLIMIT_FSIZE, (6000, 6000))  # half of an empty database
main()
"""


@pytest.mark.slow
def test_a_retry_opens_what_a_full_disk_left(cli, store, responses):
    responses[:2].to_csv("in.csv", index=False)
    command = [sys.executable, "-B", "-c", WITH_LITTLE_ROOM, "score", "in.csv"]
    failed = subprocess.run(command, capture_output=True, text=True, check=False)
    assert failed.returncode == 3 and "too large" in failed.stderr, failed.stderr
    cli("score", "in.csv")
    with duckdb.connect("scored.duckdb") as db:
        assert db.sql("SELECT id FROM scored_responses ORDER BY id").fetchall() == [
            ("ans-001",),
            ("ans-002",),
        ]


@pytest.mark.parametrize("size", [0, 6000])
@pytest.mark.slow
def test_half_a_file_from_an_earlier_release_is_replaced(cli, store, responses, size):
    duckdb.connect("whole.duckdb").close()
    Path("scored.duckdb").write_bytes(Path("whole.duckdb").read_bytes()[:size])
    responses[:1].to_csv("in.csv", index=False)
    assert cli("score", "in.csv")["scored"] == 1


def test_the_caller_s_connection_keeps_its_settings(cli, store, responses):
    responses[:2].to_csv("in.csv", index=False)
    cli("score", "in.csv")
    asked = "SELECT current_setting('memory_limit'), current_setting('threads')"
    with duckdb.connect("scored.duckdb") as callers_connection:
        callers_connection.execute("SET memory_limit = '777MB'; SET threads = 3")
        before = callers_connection.sql(asked).fetchall()
        assert steps.gate(gl.Settings.load()).outcome == "insufficient_data"
        assert cli("score", "in.csv", "--rescore")["scored"] == 2
        assert callers_connection.sql(asked).fetchall() == before
        assert callers_connection.sql(
            "SELECT count(*) FROM scored_responses_summary"
        ).fetchall() == [(1,)]
