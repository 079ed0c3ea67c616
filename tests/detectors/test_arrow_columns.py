import numpy as np
import pyarrow as pa

from groundlens_ops.detectors.arrow_columns import record_column, records_in
from groundlens_ops.detectors.support.spans import SPAN


def test_records_come_back_from_any_selection_of_a_column():
    rng = np.random.default_rng(0)
    rows = [np.zeros(size, SPAN) for size in rng.integers(5, size=30)]
    for row in rows:
        row["end"] = rng.integers(2**31, size=len(row))
    column = pa.chunked_array(
        [record_column(np.concatenate(part), list(map(len, part))) for part in (rows[:9], rows[9:])]
    )
    chosen = rng.permutation(30)[:12].tolist()
    for part, positions in ((column[3:7], range(3, 7)), (column.take(chosen), chosen)):
        records, sizes = records_in(part, SPAN)
        assert sizes.tolist() == [len(rows[i]) for i in positions]
        assert records["end"].tolist() == [s for i in positions for s in rows[i]["end"].tolist()]
