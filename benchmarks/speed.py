"""Whole `score` processes, side by side with the peers. Run it on an idle machine.

The peers need an environment of their own, which `make peers` builds and PEERS_PYTHON can name.
"""

import os
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from threadpoolctl import threadpool_limits
from tokenizers import Tokenizer

from benchmarks.common import load, main, run_cli, table, timed
from groundlens_ops.calibration.decision import decide
from groundlens_ops.calibration.store import Store
from groundlens_ops.config import DEFAULT_MODEL, EncoderSettings, Settings
from groundlens_ops.detectors.batch import encode
from groundlens_ops.detectors.evidence import evidence_json
from groundlens_ops.detectors.measurements import measure
from groundlens_ops.detectors.registry import chosen_detectors
from groundlens_ops.detectors.sizing import slices
from groundlens_ops.encoding import load_encoder
from groundlens_ops.encoding.openvino_runtime import has_bf16
from groundlens_ops.schema.rows import LIMITS, MOST_PASSAGES
from groundlens_ops.scoring.responses import open_responses

HERE = Path(__file__).resolve().parent
PEER = (os.environ.get("PEERS_PYTHON", HERE.parent / ".venv/peers/bin/python"), HERE / "peer.py")
REFERENCE_ROWS = 200
# In tokens: a little under the model's 256, which also holds its special tokens.
WINDOW = 250


def prepare(frame: pd.DataFrame, rows: int, *options: str) -> Path:
    """Calibrate on the first rows, put the next in in.parquet, and return the calibration file."""
    frame = frame.drop(columns="grounded", errors="ignore").assign(
        domain="all", id=range(len(frame))
    )
    frame[:REFERENCE_ROWS].to_parquet("reference.parquet")
    frame[REFERENCE_ROWS : REFERENCE_ROWS + rows].to_parquet("in.parquet")
    run_cli("calibrate", "reference.parquet", "--accept", *options)
    active = Store("store").history("all").promotions[-1].calibration_id
    return next(Path("store").rglob(f"{active}.json"))


def score(*options: str) -> float:
    """Score in.parquet from scratch, and return the seconds that it took."""
    Path("out.parquet").unlink(missing_ok=True)
    return run_cli("score", "in.parquet", "--out", "out.parquet", *options).seconds


def cut_to_window(frame: pd.DataFrame) -> pd.DataFrame:
    """Cut each text to the model's window. The peers drop the rest, so all get the same work."""
    tokenizer = Tokenizer.from_file("peers/fastembed/tokenizer.json")
    tokenizer.no_padding()
    tokenizer.enable_truncation(WINDOW)

    def cut(texts: pd.Series) -> list[str]:
        found = tokenizer.encode_batch(texts.tolist(), add_special_tokens=False)
        return [text[: e.offsets[-1][1]] for text, e in zip(texts, found, strict=True)]

    return frame.assign(
        **{n: cut(frame[n]) for n in ("question", "response", "context") if n in frame}
    )


def short_answers(data: Path) -> pd.DataFrame:
    """Return halueval_general and medquad's shorter answers, shuffled together."""
    medquad = load(data, "medquad")
    both = pd.concat(
        [load(data, "halueval_general"), medquad[medquad["response"].str.len() < 700][:1000]]
    )
    return both.drop(columns="group").sample(frac=1, random_state=0)


def peers(data: Path) -> None:
    """Time `score` against each peer on the same rows, and check that their DGI agrees."""
    timed(*PEER, "prepare", "peers")
    models = {
        "defaults": DEFAULT_MODEL,
        "openvino": "peers/openvino",
        "fastembed": "peers/fastembed",
    }
    if has_bf16():
        models["bf16"] = DEFAULT_MODEL  # emulated, it is many times slower than the defaults
    medquad = load(data, "medquad")

    def row(name: str, frame: pd.DataFrame, rows: int) -> list[object]:
        calibration = prepare(cut_to_window(frame[: REFERENCE_ROWS + rows]), rows)
        our_seconds = score()
        seconds = {
            peer: timed(*PEER, peer, model, "in.parquet", calibration, f"{peer}.parquet").seconds
            for peer, model in models.items()
        }
        both = pd.read_parquet("out.parquet").merge(pd.read_parquet("defaults.parquet"), on="id")
        drift = (both["dgi_x"] - both["dgi_y"]).abs().max()
        others = (f"{taken:.1f} ({taken / our_seconds:.2f}x)" for taken in seconds.values())
        return [name, rows, f"{our_seconds:.1f}", *others, f"{drift:.0e}"]

    def rows() -> Iterator[list[object]]:
        yield row("short answers", short_answers(data), 100)
        yield row("short answers", short_answers(data), 5000)
        yield row("long answers", medquad[medquad["response"].str.len() > 1200], 400)
        yield row("RAG", load(data, "ragtruth"), 400)

    table(["data", "rows", "ours, s", *models, "largest DGI difference"], rows())


def encoder(data: Path) -> None:
    """Time the whole process against the bare encoder on the same texts, also with mpnet."""

    def row(model: str, rows: int) -> list[object]:
        prepare(short_answers(data), rows, "--model", model)
        frame, bare = pd.read_parquet("in.parquet"), load_encoder(EncoderSettings(model=model))
        bare.encode(["warm up"])
        start = time.perf_counter()
        encoded = bare.encode([*frame["question"], *frame["response"]])
        seconds, whole = time.perf_counter() - start, score("--model", model)
        tokens = sum(text.size + 2 for text in encoded.values())
        return [
            model,
            rows,
            f"{tokens / seconds:,.0f}",
            f"{tokens / whole:,.0f}",
            f"{seconds / whole:.0%}",
        ]

    models = [(DEFAULT_MODEL, 2000), ("sentence-transformers/all-mpnet-base-v2", 150)]
    table(
        ["model", "rows", "bare tokens/s", "whole tokens/s", "share"],
        (row(*model) for model in models),
    )


def support(data: Path) -> None:
    """Compare the processor time of encoding with that of all later work, such as support."""

    def row(name: str, rows: int) -> list[object]:
        prepare(load(data, name), rows)
        calibration = Store("store").active(Store("store").history("all"))
        model = load_encoder(EncoderSettings())
        model.encode(["warm up"])
        with open_responses(Settings().override(responses={"source": "in.parquet"})) as source:
            standard = pa.concat_tables(source.batches)
        encoding = rest = 0.0
        for piece in slices(standard):
            start = time.process_time()
            encoded = encode(piece, model, None)
            middle = time.process_time()
            with threadpool_limits(1, "blas"):
                measured = measure(encoded, chosen_detectors(Settings(), "all"))
                decide(calibration, measured)
                for spans in measured.evidence(calibration.states):
                    evidence_json(spans, "", (), with_text=False)
            encoding, rest = encoding + middle - start, rest + time.process_time() - middle
        return [name, rows, f"{encoding:.1f}", f"{rest:.2f}", f"{rest / encoding:.1%}"]

    table(
        ["data", "rows", "encoding, s", "the rest, s", "added"],
        [row("ragtruth", 200), row("begin", 1000)],
    )


def largest(data: Path) -> None:
    """Time one row at the size limits, of each kind that is hardest in some way."""
    rng, most = np.random.default_rng(0), LIMITS["response"]

    def chinese(length: int) -> str:
        """Return random sentences. No window recurs, so the cache saves no work."""
        letters = rng.integers(0x4E00, 0x4E00 + 300, length)
        letters[24::25] = ord("。")
        return "".join(map(chr, letters))

    english = " ".join(load(data, "medquad")["response"])
    cases = {
        "A short row, for comparison": ("Is it?", "It is due.", ["It is due."]),
        "English in all three fields": (
            english[:most],
            english[most : 2 * most],
            [english[: LIMITS["context"]]],
        ),
        "Random Chinese in all three": (chinese(most), chinese(most), [chinese(LIMITS["context"])]),
        'A response of `"No.\\n"`, 25,000 times': ("Is it?", "No.\n" * 25_000, ["No."]),
        "2,000,000 one-letter passages": ("Is it?", "It is due.", ["a"] * MOST_PASSAGES),
    }
    prepare(load(data, "begin"), 0)

    def row(name: str) -> list[object]:
        frame = pd.DataFrame([cases[name]], columns=["question", "response", "context"])
        frame.assign(domain="all").to_parquet("in.parquet")
        run = run_cli("score", "in.parquet", "--out", "out.parquet")
        assert pd.read_parquet("out.parquet")["status"].tolist() == ["scored"]
        return [name, f"{run.peak_mb:,.0f} MB", f"{run.seconds:.1f}"]

    table(["row", "peak memory", "seconds"], map(row, cases))


if __name__ == "__main__":
    main({f.__name__: f for f in (peers, encoder, support, largest)}, __doc__)
