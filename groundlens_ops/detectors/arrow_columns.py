"""NumPy arrays as columns of a table of measurements, and back, with one entry a row."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from groundlens_ops.arrays import Floats, Ints


def vector_column(vectors: Floats) -> pa.Array:
    """Store vectors (N, n)."""
    return pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])


def vectors_in(column: pa.ChunkedArray) -> Floats:
    return column.combine_chunks().flatten().to_numpy().reshape(-1, column.type.list_size)


def record_column(arrays: Sequence[np.ndarray], dtype: np.dtype) -> pa.Array:
    """Store an array of any length for each row. Its records are kept as their bytes."""
    ends = np.cumsum([0, *map(len, arrays)])
    data = pa.py_buffer(b"".join(array.tobytes() for array in arrays))
    records = pa.Array.from_buffers(pa.binary(dtype.itemsize), int(ends[-1]), [None, data])
    return pa.LargeListArray.from_arrays(ends, records)


def records_in(column: pa.ChunkedArray, dtype: np.dtype) -> tuple[np.ndarray, Ints]:
    """Return all rows' records end to end, and how many each row has."""
    records = column.combine_chunks().flatten()
    data, skipped = records.buffers()[1] or b"", records.offset * dtype.itemsize
    sizes = pc.list_value_length(column).to_numpy()
    return np.frombuffer(data, dtype, len(records), skipped), sizes
