import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

STILL_USABLE = """
import __main__, pyspark.sql
from great_expectations.compatibility import pyspark as seen_by_great_expectations
assert seen_by_great_expectations.SparkSession is pyspark.sql.SparkSession
assert not hasattr(__main__, "__file__")
print("finished")
"""


@pytest.mark.parametrize(
    "imports", ["groundlens_ops.reference.suite", "pyspark.sql, groundlens_ops.expectations"]
)
def test_great_expectations_loads_beside_pyspark_where_main_has_no_file(imports):
    command = [sys.executable, "-c", f"import {imports}{STILL_USABLE}"]
    ran = subprocess.run(command, capture_output=True, text=True)
    assert ran.stdout == "finished\n", ran.stderr
