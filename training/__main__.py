"""Train the word models that the benchmarks use, and with --ship the package's own."""

import argparse
import logging
from collections.abc import Mapping
from pathlib import Path
from random import Random

import numpy as np
import torch
from joblib import Parallel, delayed

from groundlens_ops.arrays import Floats, Mask
from groundlens_ops.detectors import shipped
from groundlens_ops.detectors.claims import read_answer
from groundlens_ops.detectors.support.causes import Cause
from groundlens_ops.detectors.support.detector import assess
from groundlens_ops.detectors.support.network import WordModel
from training import examples, held_out
from training.dataset import Dataset
from training.examples import Example
from training.fitting import NETWORKS, fit_networks
from training.lexicon import make_lexicon
from training.made_up_rows import made_up_rows
from training.word_order import make_word_order

log = logging.getLogger("training")

_MADE_UP_PAIRS = 20_000
# Of the sound answers' scores, the shipped rule keeps this many quantiles.
_USUAL_SCORES = 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of data sets, as NAME.csv.gz")
    parser.add_argument("--ship", action="store_true", help="replace the shipped word model")
    parser.add_argument("--lexicon", action="store_true", help="and the tables of words before it")
    arguments = parser.parse_args()
    if arguments.lexicon and not arguments.ship:
        parser.error("The shipped model would not fit a new lexicon, so --lexicon needs --ship.")
    logging.basicConfig(format="%(asctime)s %(message)s")
    log.setLevel(logging.INFO)

    if arguments.lexicon:
        log.info("Making the lexicon and the table of word order")
        prose = examples.all_prose(arguments.data)
        _save(shipped.FOLDER / "lexicon.npz", make_lexicon(prose))
        _save(shipped.FOLDER / "word_order.npz", make_word_order(prose))

    log.info("Making up rows, and describing all words")
    real = [*examples.labelled_examples(arguments.data), *examples.written_examples()]
    sources = [*real, *examples.unlabelled_texts(arguments.data)]
    dataset = Dataset.of([*real, *made_up_rows(sources, _MADE_UP_PAIRS, Random(0))])

    log.info("Training the model, and those that measure it, on %d words", len(dataset.labels))
    rows_for = held_out.training_rows(dataset.examples)
    tasks = [np.ones(len(dataset.examples), bool), *rows_for.values()]
    whole, *others = Parallel(n_jobs=-1)(delayed(_train)(dataset, rows) for rows in tasks)
    for name, arrays in zip(rows_for, others, strict=True):
        _save(held_out.FOLDER / f"{name}.npz", arrays)
    if arguments.ship:
        _save(shipped.FOLDER / "word_model.npz", whole | {"usual": _usual_scores(real)})
    log.info("Done")


def _train(dataset: Dataset, rows: Mask) -> dict[str, np.ndarray]:
    torch.set_num_threads(1)  # the networks are too small for more
    weights = fit_networks(dataset, np.flatnonzero(rows), range(NETWORKS))
    return {**weights, "feature_names": np.array(dataset.feature_names), "usual": np.zeros(0)}


def _usual_scores(real: list[Example]) -> Floats:
    """Return quantiles of sound answers' held-out scores, in which each set counts alike."""
    sound = [row for row in real if row.grounded and read_answer(row.response).text]
    scores, kinds = [], []
    for fold in range(held_out.FOLDS):
        rows = [row for row in sound if held_out.fold_of(row.group) == fold]
        scores.append(_scores(rows, held_out.load(f"fold-{fold}")))
        kinds += [row.kind for row in rows]
    _, kind, counts = np.unique(kinds, return_inverse=True, return_counts=True)
    found = np.concatenate(scores)
    # An answer with a fault is always flagged, so it takes up its share of the budget.
    found[np.isnan(found)] = np.nanquantile(found, 0.005)
    order = np.argsort(found)
    shares = np.cumsum(1 / counts[kind[order]]) / len(counts)
    levels = np.arange(1, _USUAL_SCORES + 1) / (_USUAL_SCORES + 1)
    return np.interp(levels, shares, found[order]).astype(np.float32)


def _scores(rows: list[Example], model: WordModel) -> Floats:
    """Return the rows' `claims` signal, or NaN where they have a fault."""
    claims = [read_answer(row.response) for row in rows]
    found = assess([row.question for row in rows], claims, [(row.context,) for row in rows], model)
    return np.where(found["fault"].to_numpy() == Cause.NONE, found["claims"].to_numpy(), np.nan)


def _save(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savez_compressed(path, allow_pickle=False, **arrays)


if __name__ == "__main__":
    main()
