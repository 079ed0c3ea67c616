"""What each interface and command costs, on a small and a large input."""

import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from benchmarks.common import load, main, run_cli, table, timed

LARGE = int(os.environ.get("LARGE_ROWS", "50000"))

PYTHON = """
import pandas, groundlens_ops
groundlens_ops.score(pandas.read_parquet("in.parquet")).to_parquet("out.parquet")
"""
DAGSTER = """
import dagster
from groundlens_ops.dagster import Chain, scored_responses_asset
dagster.materialize([scored_responses_asset(Chain())], instance=dagster.DagsterInstance.get())
"""
DAG = """
from groundlens_ops.airflow.compat import DAG
from groundlens_ops.airflow.operators import ScoreOperator
with DAG("airflow_benchmark") as dag:
    ScoreOperator(task_id="score")
"""
SPARK = """
from pyspark.sql import SparkSession
from groundlens_ops.spark import score_dataframe
spark = SparkSession.builder.master("local[*]").config("spark.ui.enabled", False).getOrCreate()
rows = spark.read.parquet("in.parquet").repartition(spark.sparkContext.defaultParallelism)
score_dataframe(rows).write.mode("overwrite").parquet("spark")
"""


def one_sentence_answers(data: Path, rows: int) -> pd.DataFrame:
    """Return distinct short answers: the less there is to encode, the more an overhead shows."""
    medquad = load(data, "medquad")
    sentences = medquad.assign(response=medquad["response"].str.split(r"(?<=\.)\s+")).explode(
        "response"
    )
    short = sentences[sentences["response"].str.len().between(25, 65)].drop_duplicates("response")
    frame = short.sample(rows, replace=rows > len(short), random_state=0).drop(columns="group")
    return frame.assign(
        id=range(rows),
        domain="all",
        response=frame["response"] + " " + pd.RangeIndex(rows).astype(str),
    )


def interfaces(data: Path) -> None:
    """Time the same scoring job through each interface, against the command line."""
    Path("groundlens.toml").write_text(
        'responses.source = "in.parquet"\noutput.target = "out.parquet"'
    )
    Path("dags").mkdir()
    Path("dags/benchmark.py").write_text(DAG)
    here = Path.cwd()
    env = {
        "DAGSTER_HOME": str(here),
        "DAGSTER_DISABLE_TELEMETRY": "1",
        "AIRFLOW_HOME": str(here),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "SPARK_LOCAL_IP": "127.0.0.1",
        "PYSPARK_PYTHON": sys.executable,
    }
    timed(sys.executable, "-m", "airflow", "db", "migrate", env=env)
    frame = one_sentence_answers(data, LARGE + 200)
    frame[:200].to_parquet("reference.parquet")
    run_cli("calibrate", "reference.parquet")
    commands = {
        "command line": ["-m", "groundlens_ops", "score"],
        "Python": ["-c", PYTHON],
        "Dagster": ["-c", DAGSTER],
        "Airflow": ["-m", "airflow", "dags", "test", "airflow_benchmark"],
        "Spark": ["-c", SPARK],
    }

    def rows() -> Iterator[list[object]]:
        for size in (100, LARGE):
            frame[200 : 200 + size].to_parquet("in.parquet")
            seconds = []
            for arguments in commands.values():
                Path("out.parquet").unlink(missing_ok=True)
                seconds.append(timed(sys.executable, *arguments, env=env).seconds)
            yield [f"{size:,}", *(f"{s:.1f} ({s / seconds[0] - 1:+.0%})" for s in seconds)]

    table(["rows", *commands], rows())


def commands(data: Path) -> None:
    """Time each command. Embeddings are cached by then, so the times are the commands' alone."""

    def rows() -> Iterator[list[object]]:
        expertqa = load(data, "expertqa")
        expertqa.to_parquet("experts.parquet")
        run_cli("calibrate", "experts.parquet")
        shutil.rmtree("store")
        yield ["calibrate, 33 new domains", run_cli("calibrate", "experts.parquet").seconds]
        yield ["calibrate, 33 unchanged domains", run_cli("calibrate", "experts.parquet").seconds]
        yield ["--help", run_cli("--help").seconds]
        yield ["status, 33 domains", run_cli("status").seconds]
        expertqa[:300].to_parquet("in.parquet")
        run_cli("score", "in.parquet", "--out", "out.parquet")
        yield ["gate, 300 rows", run_cli("gate", "out.parquet", codes=(0, 1)).seconds]
        yield [
            "report, 300 rows",
            run_cli("report", "out.parquet", "--input", "in.parquet").seconds,
        ]
        yield [
            "sample, 16,407 rows",
            run_cli("sample", data / "medquad.csv.gz", "--out", "s.csv").seconds,
        ]
        run_cli("evaluate", data / "ragtruth.csv.gz")
        yield ["evaluate, 1,489 rows", run_cli("evaluate", data / "ragtruth.csv.gz").seconds]
        for size in (1000, 10_000, 100_000):
            pairs = expertqa.sample(size, replace=True, random_state=0)
            pairs.assign(domain="all", group=range(size)).to_parquet("many.parquet")
            yield [
                f"calibrate, {size:,} pairs",
                run_cli("calibrate", "many.parquet", "--store", size).seconds,
            ]

    table(["command", "seconds"], ([name, f"{seconds:.2f}"] for name, seconds in rows()))


if __name__ == "__main__":
    main({"interfaces": interfaces, "commands": commands}, __doc__)
