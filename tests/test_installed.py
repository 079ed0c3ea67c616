"""The product as a user gets it: from a wheel, and on a machine without a network."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from groundlens_ops.detectors.shipped import FOLDER

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parent.parent

# Python's audit hook sees every attempt by Python code, and the namespace's own counter of
# packets without a route sees those by native code.
OFFLINE = """
import json, runpy, sys
attempts = []
def watch(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        attempts.append(repr(arguments))
sys.addaudithook(watch)
from groundlens_ops.cli import main
try:
    main(["run"])
except SystemExit as end:
    code = end.code
names, values = (line.split() for line in open("/proc/net/snmp").readlines()[:2])
print(json.dumps([code, attempts, int(values[names.index("OutNoRoutes")])]))
"""


def test_with_the_model_downloaded_the_main_job_tries_no_connection(project, minilm, tmp_path):
    quieting = (
        "CI",
        "DO_NOT_TRACK",
        "GX_",
        "HF_HUB_DISABLE_TELEMETRY",
        "HF_HUB_OFFLINE",
        "ORT_",
        "SCARF",
    )
    env = {name: value for name, value in os.environ.items() if not name.startswith(quieting)}
    env["GROUNDLENS_CACHE_DIR"] = str(tmp_path / "cache")  # so that it converts and validates too
    isolated = ["unshare", "--net", *(["--map-root-user"] * (os.geteuid() != 0))]
    command = [
        *isolated,
        "sh",
        "-c",
        'ip link set lo up && exec "$0" -c "$1"',
        sys.executable,
        OFFLINE,
    ]
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=True)
    assert json.loads(done.stdout.splitlines()[-1]) == [0, [], 0]


def test_the_wheel_holds_the_package_alone_and_runs(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {name.split("/")[0].split("-")[0] for name in wheel.namelist()} == {"groundlens_ops"}
        wheel.extractall("site")
    shipped = Path("site/groundlens_ops/detectors/shipped").glob("*.npz")
    assert {file.name for file in shipped} == {file.name for file in FOLDER.glob("*.npz")} != set()

    env = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    for arguments in (
        ["-c", "import groundlens_ops as g; assert '/site/' in g.__file__"],
        ["-m", "groundlens_ops", "init"],
        ["-m", "groundlens_ops", "run"],
    ):
        subprocess.run([sys.executable, *arguments], env=env, check=True, capture_output=True)
    assert Path("report.html").exists()


@pytest.mark.parametrize(
    ("absent", "extra", "code"),
    [
        ("airflow", "airflow", "import groundlens_ops.airflow.operators"),
        ("pyspark", "spark", "import groundlens_ops.spark"),
        ("adbc_driver_postgresql", "postgres", "main(['calibrate', 'postgresql://127.0.0.1/db'])"),
        ("s3fs", "s3", "main(['status', '--store', 's3://bucket'])"),
    ],
)
def test_a_missing_extra_names_the_install_command(absent, extra, code):
    script = (
        f"import sys; sys.modules[{absent!r}] = None; from groundlens_ops.cli import main; {code}"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert f"pip install '.[{extra}]'" in done.stderr
