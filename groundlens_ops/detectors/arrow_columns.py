"""NumPy arrays as columns of a table of measurements, and back, with one entry a row."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from groundlens_ops.arrays import Floats, Ints


def vector_column(vectors: Floats) -> pa.Array:
    """Store vectors (N, n)."""
    return pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])


def vectors_in(column: pa.ChunkedArray) -> Floats:
    return column.combine_chunks().flatten().to_numpy().reshape(-1, column.type.list_size)


def record_column(records: np.ndarray, counts: Ints) -> pa.Array:
    """Store all rows' records, given end to end with how many each row has, as their bytes."""
    buffers = [None, pa.py_buffer(records.tobytes())]
    values = pa.Array.from_buffers(pa.binary(records.itemsize), len(records), buffers)
    return pa.LargeListArray.from_arrays(np.append(0, np.cumsum(counts)), values)


def records_in(column: pa.ChunkedArray, dtype: np.dtype) -> tuple[np.ndarray, Ints]:
    """Return all rows' records end to end, and how many each row has."""
    records = column.combine_chunks().flatten()
    data, skipped = records.buffers()[1] or b"", records.offset * dtype.itemsize
    sizes = pc.list_value_length(column).to_numpy()
    return np.frombuffer(data, dtype, len(records), skipped), sizes
