"""Passages are encoded once across jobs, and no state of the cache changes a score."""

import resource
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import groundlens_ops
from groundlens_ops.config import EncoderSettings
from groundlens_ops.encoding import VectorCache, load_encoder, lru_file
from groundlens_ops.encoding.lru_file import LruFile
from groundlens_ops.encoding.token_backend import TokenBackend

PASSAGES = ["Zebras pay ten euros.", "Refunds take a week. " * 90, "The chain is worn."]
FILE = Path("cache/vectors.db")
VALUE = bytes(1500)


@pytest.fixture
def settings(cache_dir):
    """An empty cache of vectors, beside the converted models of all tests."""
    load_encoder(EncoderSettings())
    Path("cache").mkdir()
    Path("cache/models").symlink_to(cache_dir / "models")
    return EncoderSettings(cache_dir=Path("cache").resolve(), precision="fp32")


def job(settings, texts=(), keep=PASSAGES):
    with VectorCache(settings) as cache:
        found = load_encoder(EncoderSettings(precision=settings.precision)).encode(
            texts, keep=keep, cache=cache
        )
    return np.array([found[text].vector for text in (*texts, *keep)])


def test_the_next_run_tokenises_no_passage_again_in_any_combination(settings, store, monkeypatch):
    def score(*contexts):
        rows = {"domain": "billing", "question": "How much?", "response": "Ten euros."}
        frame = pd.DataFrame({**rows, "context": contexts})
        return groundlens_ops.score(frame, encoder=settings.model_dump())

    first, seen, cut = score(PASSAGES, PASSAGES[:1]), [], TokenBackend.cut
    monkeypatch.setattr(TokenBackend, "cut", lambda self, ts: seen.extend(ts) or cut(self, ts))
    second = score(PASSAGES, PASSAGES[:1], PASSAGES[:0:-1])
    assert sorted(seen) == ["How much?", "Ten euros."]
    assert second["sgi"][:2].tolist() == pytest.approx(first["sgi"].tolist(), abs=1e-5)
    assert b"ebras" not in FILE.read_bytes()


def test_equal_tokens_get_the_very_same_vector_as_a_kept_passage(settings, embedded):
    job(settings)
    embedded.clear()
    found = job(settings, ["the CHAIN  is worn.", "A bike", "a  BIKE"])
    assert len(embedded) == 1
    assert (found[0] == found[-1]).all() and (found[1] == found[2]).all()


def test_another_precision_has_its_own_vectors(settings, embedded):
    job(settings.model_copy(update={"precision": "auto"}))
    count = len(embedded)
    job(settings)
    assert len(embedded) == 2 * count


def test_a_limit_of_zero_writes_nothing(settings):
    job(settings.model_copy(update={"cache_mb": 0}))
    assert not FILE.exists()


@pytest.mark.parametrize("damage", ["header", "schema", "vector", "truncated"])
def test_a_damaged_cache_changes_no_vector_and_heals(damage, settings, embedded):
    expected, content = job(settings), FILE.read_bytes()
    damaged = {
        "header": b"x" * 100 + content[100:],
        "schema": content.replace(b"checksum", b"checksun"),
        "vector": content.replace(expected[0].tobytes()[:8], bytes(8)),
        "truncated": content[:10_000],
    }[damage]
    assert damaged != content
    FILE.write_bytes(damaged)
    assert job(settings) == pytest.approx(expected, abs=1e-5)
    embedded.clear()
    job(settings)
    assert not embedded


def test_a_locked_cache_is_waited_for_only_once(settings, monkeypatch, caplog):
    expected = job(settings)
    monkeypatch.setattr(lru_file, "_LOCK_WAIT_SECONDS", 0.1)
    with closing(sqlite3.connect(FILE)) as other, closing(LruFile(FILE, 10**6)) as file:
        other.execute("BEGIN EXCLUSIVE")
        assert job(settings) == pytest.approx(expected, abs=1e-5)
        assert len(caplog.records) == 1
        start = time.monotonic()
        assert not any(file.get([b"key"]) for _ in range(100))
        assert time.monotonic() - start < 5
    assert FILE.exists()


def test_a_cache_that_cannot_be_written_is_still_read():
    with closing(LruFile(FILE, 10**6)) as file:
        file.put({b"old": VALUE})
        file._connection().execute("PRAGMA query_only = ON")  # root ignores a file's mode
        file.put({b"new": VALUE})
        assert file.get([b"old", b"new"]) == {b"old": VALUE}


def test_a_cache_whose_folder_cannot_be_made_holds_nothing():
    Path("cache").touch()
    file = LruFile(FILE, 10**6)
    file.put({b"key": VALUE})
    assert file.get([b"key"]) == {}


def test_a_full_cache_keeps_what_is_in_use_and_shrinks_to_a_lower_limit():
    keys = [b"%d" % i for i in range(600)]
    with closing(LruFile(FILE, 300_000)) as file:
        for key in keys:
            file.put({key: VALUE})
            assert file.get(keys[:1])
            assert FILE.stat().st_size <= 300_000
        kept = list(file.get(keys))
    assert len(kept) > 100
    assert kept[1:] == keys[1 - len(kept) :]
    with closing(LruFile(FILE, 100_000)) as file:
        file.put({b"new": VALUE})
        assert file.get([b"new"])
    assert FILE.stat().st_size <= 100_000


WRITER = """
import sys; from pathlib import Path; from groundlens_ops.encoding.lru_file import LruFile
file = LruFile(Path("cache/vectors.db"), 10**6)
for start in range(0, int(sys.argv[1]), 50):
    keys = [b"%d" % (i % 2000) for i in range(start, start + 50)]
    assert all(value == key * 400 for key, value in file.get(keys).items())
    file.put({key: key * 400 for key in keys})
    print(flush=True)
"""


@pytest.mark.slow
def test_jobs_at_once_survive_a_killed_one_and_a_full_disk():
    def start(count, **options):
        command = [sys.executable, "-c", WRITER, str(count)]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options)

    killed, others = start(10**9), [start(3000) for _ in range(2)]
    killed.stdout.read(20)
    killed.kill()
    killed.communicate()
    assert [(job.communicate()[1], job.returncode) for job in others] == [(b"", 0)] * 2

    full = start(3000, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9999,) * 2))
    assert (full.communicate()[1].count(b"Cannot"), full.returncode) == (1, 0)
    with closing(sqlite3.connect(FILE)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert db.execute("SELECT count(*) FROM entries").fetchone()[0] > 100
