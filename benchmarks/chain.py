"""The Dagster chain on whole public data sets, with what became of their domains and rows."""

import sys
from pathlib import Path

import pandas as pd

from benchmarks.common import load, main, run_cli, table, timed

ROOT = Path(__file__).resolve().parents[1]
SETTINGS = """
reference.source = "reference.parquet"
responses.source = "responses.parquet"
output.target = "scored.parquet"
"""


def run(reference: pd.DataFrame, responses: pd.DataFrame) -> None:
    """Run the Dagster demo on these tables, and print the rows by domain and status."""
    reference.to_parquet("reference.parquet")
    responses.to_parquet("responses.parquet")
    Path("groundlens.toml").write_text(SETTINGS)
    env = {
        "PYTHONPATH": str(ROOT),
        "GROUNDLENS_CONFIG": str(Path("groundlens.toml").resolve()),
        "DAGSTER_HOME": str(Path.cwd()),
        "DAGSTER_DISABLE_TELEMETRY": "1",
    }
    demo = timed(sys.executable, "-m", "pipelines.demo", env=env, codes=(0, 1))
    print(run_cli("calibrate", codes=(0, 1)).output)
    counts = (
        pd.read_parquet("scored.parquet")
        .groupby(["domain", "status"])["flagged"]
        .agg(["size", "mean"])
    )
    rows = (
        [*key, int(size), f"{mean:.1%}"] for key, (size, mean) in counts.astype(float).iterrows()
    )
    table(["domain", "status", "rows", "flagged"], rows)
    print(f"\n{demo.output.splitlines()[-1]} Peak memory: {demo.peak_mb:,.0f} MB.")


def medquad(data: Path) -> None:
    """Calibrate on each domain's first 200 rows, and score the rest."""
    rows = load(data, "medquad")
    reference = rows.groupby("domain").head(200)
    run(reference, rows.drop(reference.index))


def expertqa(data: Path) -> None:
    """Calibrate on 70% of each domain's rows, and score the rest."""
    rows = load(data, "expertqa")
    reference = rows.groupby("domain").sample(frac=0.7, random_state=0)
    run(reference, rows.drop(reference.index))


if __name__ == "__main__":
    main({"expertqa": expertqa, "medquad": medquad}, __doc__)
