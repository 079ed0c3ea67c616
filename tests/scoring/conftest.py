from dataclasses import dataclass

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.servers import Client


@dataclass
class Output:
    """Somewhere to score to, read back without any of our code."""

    kind: str
    location: str
    cli: object

    def score(self, rows, *arguments, name="in.parquet", code=0):
        """Write a frame or an Arrow table to the file `name`, and score that."""
        if isinstance(rows, pa.Table):
            pq.write_table(rows, name)
        elif name.endswith(".csv"):
            rows.to_csv(name, index=False)
        else:
            rows.to_parquet(name)
        return self.cli("score", name, "--out", self.location, *arguments, code=code)

    def read(self, suffix=""):
        if self.kind == "csv":
            rows = pd.read_csv(f"out{suffix}.csv", dtype={"id": str})
        elif self.kind == "parquet":
            rows = pd.read_parquet(f"out{suffix}.parquet")
        else:
            rows = Client(self.location).run(f"SELECT * FROM scored_responses{suffix}")
        return rows.sort_values("input_row" if suffix else "id", ignore_index=True)

    def ids(self):
        return sorted(map(str, self.read()["id"]))


@pytest.fixture(params=["csv", "parquet", "duck", "sqlite", "postgres", "mariadb"])
def output(request, cli, store):
    kind = request.param
    is_file = kind in {"csv", "parquet"}
    return Output(kind, f"out.{kind}" if is_file else request.getfixturevalue(kind).url, cli)


def on(*kinds):
    """Run a test with just these kinds of `output`."""
    return pytest.mark.parametrize("output", kinds, indirect=True)
