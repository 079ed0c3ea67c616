"""Static vectors: the same as a plain sum of tokens, on any machine, through the whole chain."""

import runpy
import subprocess
import sys
from pathlib import Path

import dagster as dg
import duckdb
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import groundlens_ops
from groundlens_ops.config import EncoderSettings, Settings
from groundlens_ops.dagster import Chain
from groundlens_ops.encoding import distillation, load_encoder, static_encoder
from groundlens_ops.encoding.loading import distilled
from groundlens_ops.errors import InputError

pytestmark = pytest.mark.slow

STATIC = {"model": "static"}
AWKWARD = [
    *" \n\t\r\x00\x0b\x1c\x85\xa0\u200b\u2028\u0301Σİ东🙂'-#",
    "[SEP]",
    "un",
    "able",
    "a" * 60,
]
texts = st.lists(st.sampled_from(AWKWARD) | st.text(max_size=4), max_size=20).map("".join)


@pytest.fixture(scope="module")
def encoder(cache_dir):
    return load_encoder(EncoderSettings(**STATIC))


@pytest.fixture(scope="module")
def tokenizer(cache_dir):
    return distilled(EncoderSettings()).tokenizer()


@settings(max_examples=500)
@given(text=texts)
def test_any_text_gets_the_unit_sum_of_the_whole_texts_tokens(text, encoder, tokenizer):
    ids = tokenizer.encode(text, add_special_tokens=False).ids
    assert np.frombuffer(encoder.tokenizer.ids(text), np.int32).tolist() == ids
    total = encoder.vectors[ids or [tokenizer.token_to_id("[UNK]")]].sum(axis=0)
    found = encoder.encode([text, "another text"])[text]
    np.testing.assert_allclose(
        found.vector, total / np.linalg.norm(total), atol=1e-5, equal_nan=False
    )


def test_the_same_tokens_give_the_very_same_vector(encoder):
    found = encoder.encode(["Is the chain worn or not", "is the CHAIN  not worn\nor"])
    assert len({encoded.vector.tobytes() for encoded in found.values()}) == 1
    assert encoder.encode([]) == {}


def test_the_memo_of_words_is_bounded(tokenizer, monkeypatch):
    monkeypatch.setattr(static_encoder, "_MOST_WORDS", 10)
    words = static_encoder.WordTokenizer(tokenizer)
    words.ids(" ".join(map(str, range(95))) + " " + "东" * 500)
    assert list(words) == ["90", "91", "92", "93", "94"]


def test_the_fingerprint_and_the_vectors_are_the_same_on_every_machine(encoder):
    assert encoder.fingerprint == "fc43942a7c569779025f455e"
    vector = encoder.encode(["The chain is worn."])["The chain is worn."].vector
    assert vector[:4] == pytest.approx([-0.07244, 0.04303, 0.01737, -0.00206], abs=1e-4)


def test_whitening_does_not_magnify_rounding_where_variances_are_equal_or_zero():
    rng = np.random.default_rng(0)
    vectors, frequencies = np.vstack([np.eye(8), -np.eye(8)]) * ([1] * 7 + [0]), np.ones(16)
    rounded = vectors + rng.normal(0, 1e-7, vectors.shape)
    assert distillation._whitened(rounded, frequencies) == pytest.approx(
        distillation._whitened(vectors, frequencies), abs=1e-4
    )


def test_it_calibrates_and_fills_every_column(encoder, reference, responses, sample_scores):
    result = groundlens_ops.calibrate(reference, encoder=STATIC)
    assert {domain.outcome for domain in result.domains.values()} == {"promoted"}
    scored = groundlens_ops.score(responses, encoder=STATIC)
    numbers = sample_scores.select_dtypes("number").columns
    pd.testing.assert_frame_equal(scored[numbers].isna(), sample_scores[numbers].isna())
    assert (scored["status"] == "scored").all()
    assert np.corrcoef(scored["relevance"], sample_scores["relevance"])[0, 1] > 0.6


def test_wrongly_joined_answers_fail_the_checks(encoder, reference):
    rows = reference[reference["domain"] == "astronomy"]
    rows = rows.assign(response=np.roll(rows["response"], len(rows) // 2))
    result = groundlens_ops.calibrate(rows, encoder=STATIC)
    assert not result.domains["astronomy"].calibration.checks["pairing"].passed


def test_another_machine_takes_them_from_the_model_store_and_loads_no_runtime(encoder, project):
    load_encoder(EncoderSettings(**STATIC, model_store=project / "shared"))
    Path("static").mkdir()  # as many projects have, for a web server
    script = """
import sys; from groundlens_ops.cli import main
places = ["--set", "encoder.model_store=shared", "--set", "encoder.cache_dir=elsewhere"]
try:
    main(["run", "--model", "static", *places])
finally:
    print({"torch", "openvino", "sentence_transformers", "transformers"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script]).endswith(b"set()\n")


def test_it_runs_through_dagster(encoder, project, reference, embedded):
    file = Path("groundlens.toml")
    file.write_text(f'encoder.model = "static"\n{file.read_text()}')
    defs, instance = runpy.run_path("definitions.py")["defs"], dg.DagsterInstance.ephemeral()
    Chain().add_domains(instance, reference["domain"])
    job = defs.resolve_job_def("groundlens_recalibration")
    job.execute_in_process(instance=instance, tags=Chain().all_domains(instance))
    defs.resolve_job_def("groundlens_scoring").execute_in_process(instance=instance)
    with duckdb.connect("scored.duckdb") as db:
        assert db.sql("SELECT DISTINCT status FROM scored_responses").fetchall() == [("scored",)]
    assert not embedded


def test_the_name_never_means_a_folder_and_takes_no_prompt():
    Path("static").mkdir()
    Path("groundlens.toml").write_text('encoder.model = "static"')
    assert Settings.load(None).encoder.model == "static"
    with pytest.raises(InputError, match="takes no `prompt`"):
        Settings.load(None, encoder={"prompt": "query: "})
