"""The arrays that ship with the package."""

import subprocess
import sys

import numpy as np
import pytest

from groundlens_ops.detectors.shipped import FOLDER

FILES = sorted(FOLDER.glob("*.npz"))


def test_together_they_are_under_500_kb():
    assert 0 < sum(file.stat().st_size for file in FILES) < 500_000


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_they_are_plain_finite_arrays(file):
    with np.load(file, allow_pickle=False) as arrays:
        assert arrays.files
        for name, array in arrays.items():
            assert array.dtype.kind == "U" or np.isfinite(array).all(), name


@pytest.mark.slow
def test_scoring_imports_no_torch(store, responses):
    """The fixture has converted the encoder, which is the one step that needs torch."""
    responses.to_parquet("in.parquet")
    script = """
import sys; from groundlens_ops.cli import main
try:
    main(["score", "in.parquet", "--out", "out.parquet"])
finally:
    print({"torch", "sentence_transformers", "transformers"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script]).endswith(b"set()\n")
