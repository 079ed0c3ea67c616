import os
import sys

import pytest

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore:PySpark does not yet fully support"),
]


@pytest.fixture(scope="module")
def spark(cache_dir):
    import pyspark
    from pyspark.sql import SparkSession

    os.environ |= {
        "PYSPARK_PYTHON": sys.executable,
        "SPARK_HOME": pyspark.__path__[0],
        "SPARK_LOCAL_HOSTNAME": "127.0.0.1",
        "SPARK_SCALA_VERSION": "2.13",
        "SPARK_WORKER_DIR": str(cache_dir / "spark"),
    }
    builder = SparkSession.builder.master("local-cluster[2,1,1024]")
    options = {"spark.ui.enabled": False, "spark.scheduler.minRegisteredResourcesRatio": 1.0}
    session = builder.config(map=options).getOrCreate()
    yield session
    session.stop()


def test_two_executors_give_the_same_scores(spark, sample_store, responses, assert_same_scores):
    from pyspark.sql import functions as f

    from groundlens_ops.spark import score_dataframe

    rows = spark.createDataFrame(responses.to_dict("records")).repartition(5)
    rows = rows.withColumns({"context": f.array("context"), "event_time": f.current_timestamp()})
    scored = score_dataframe(
        rows.withColumnRenamed("response", "the.answer"),
        store=sample_store,
        responses={"columns": {"response": "the.answer"}},
    )

    assert_same_scores(scored.toArrow().to_pandas())
    assert (
        len(spark.sparkContext._jsc.sc().statusTracker().getExecutorInfos()) == 3
    )  # with the driver
    without_ids = score_dataframe(rows.drop("id").limit(9).repartition(12), store=sample_store)
    assert len({row.id for row in without_ids.collect()}) == 9
    day_one = score_dataframe(spark.createDataFrame(responses[:3].to_dict("records")), store="none")
    assert {(row.status, row.dgi) for row in day_one.collect()} == {("provisional", None)}


def test_static_vectors_give_the_same_scores_on_executors(spark, reference, responses, tmp_path):
    import groundlens_ops
    from groundlens_ops.spark import score_dataframe

    settings = {"store": tmp_path / "store", "encoder": {"model": "static"}}
    groundlens_ops.calibrate(reference, **settings)
    rows = spark.createDataFrame(responses.to_dict("records")).repartition(2)
    scored = score_dataframe(rows, **settings).toArrow().sort_by("id")
    expected = groundlens_ops.score(responses, **settings).sort_values("id")
    assert scored["dgi"].to_pylist() == pytest.approx(expected["dgi"].tolist(), abs=1e-5)
