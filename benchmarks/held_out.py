"""Measure support with word models that did not see the rows. The shipped one has seen most."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from unittest import mock

import numpy as np
import pandas as pd
import pyarrow as pa

from groundlens_ops.detectors import Batch, registry
from groundlens_ops.detectors.support.detector import Support, assess
from training import held_out


def without_its_group(group: str) -> str:
    return f"fold-{held_out.fold_of(group)}"


@contextmanager
def held_out_support(frame: pd.DataFrame, model_for: Callable[[str], str]) -> Iterator[None]:
    """Let the model that `model_for` names for a row's group measure the row."""
    model_of = dict(
        zip(frame.get("context", []), map(model_for, frame.get("group", [])), strict=False)
    )

    class HeldOutSupport(Support):
        def measure(self, batch: Batch) -> pa.Table:
            names = np.array([model_of[context[0]] for context in batch.contexts])
            tables = []
            for name in np.unique(names):
                rows = batch.take(np.flatnonzero(names == name))
                tables.append(
                    assess(rows.questions, rows.claims, rows.contexts, held_out.load(name))
                )
            return pa.concat_tables(tables).take(np.argsort(np.argsort(names, kind="stable")))

    with mock.patch.dict(registry.BUILT_IN, support=HeldOutSupport):
        yield
