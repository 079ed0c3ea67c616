import numpy as np
import pyarrow as pa
import pytest

from groundlens_ops.detectors.arrow_columns import record_column, records_in
from groundlens_ops.detectors.support import customary_words
from groundlens_ops.detectors.support.alignment import WORD


def test_held_out_customary_words_equal_those_learned_without_the_group():
    rng = np.random.default_rng(0)
    words = np.zeros(400, WORD)
    words["stem"], words["missing"] = rng.integers(60, size=400), rng.random(400) < 0.5
    groups, verified = rng.integers(12, size=400), rng.random(400) < 0.8
    held_out = customary_words.held_out_surprise(words, groups, verified)
    for group in range(12):
        left_out = groups == group
        learned = customary_words.learn(words[verified & ~left_out], groups[verified & ~left_out])
        assert held_out[left_out] == pytest.approx(
            customary_words.surprise(words[left_out], learned)
        )
    assert held_out.min() < 0.2 and held_out.max() == 1


def test_records_come_back_from_any_selection_of_a_column():
    rng = np.random.default_rng(0)
    rows = [np.zeros(size, WORD) for size in rng.integers(5, size=30)]
    for row in rows:
        row["stem"] = rng.integers(2**32, size=len(row))
    column = pa.chunked_array([record_column(rows[:9], WORD), record_column(rows[9:], WORD)])
    chosen = rng.permutation(30)[:12].tolist()
    for part, positions in ((column[3:7], range(3, 7)), (column.take(chosen), chosen)):
        records, sizes = records_in(part, WORD)
        assert sizes.tolist() == [len(rows[i]) for i in positions]
        assert records["stem"].tolist() == [s for i in positions for s in rows[i]["stem"].tolist()]
