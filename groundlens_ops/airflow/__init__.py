"""The Airflow provider. Operators are in `groundlens_ops.airflow.operators`."""

from importlib.metadata import version
from typing import Any


def get_provider_info() -> dict[str, Any]:
    return {
        "package-name": "groundlens-ops",
        "name": "groundlens-ops",
        "description": "Calibrate, score and gate LLM answers for groundedness.",
        "extra-links": ["groundlens_ops.airflow.operators.ReportLink"],
        "versions": [version("groundlens-ops")],
    }
