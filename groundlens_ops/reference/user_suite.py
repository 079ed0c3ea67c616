"""The user's Great Expectations suite, read as plain JSON. Importing the library takes seconds."""

import json
from typing import Any

from groundlens_ops.config import Settings
from groundlens_ops.errors import InputError
from groundlens_ops.io.storage import Place

Expectations = list[dict[str, Any]]


def read_suite(settings: Settings) -> Expectations:
    """Return each expectation's type, arguments and description. None if no suite is named."""
    if not settings.validation.suite:
        return []
    file = Place.at(settings.validation.suite)
    try:
        return [
            {"type": found["type"], "kwargs": dict(found["kwargs"])}
            | {key: found[key] for key in ("description",) if key in found}
            for found in json.loads(file.read())["expectations"]
        ]
    except (FileNotFoundError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"Cannot read {file} as a Great Expectations 1.x suite in JSON: {error!r}"
        ) from error


def suite_columns(settings: Settings) -> set[str]:
    """Return the columns that the suite names, which are read along with ours."""
    names = set()
    for expectation in read_suite(settings):
        arguments = expectation["kwargs"]
        names |= {arguments.get(key) for key in ("column", "column_A", "column_B")}
        names |= set(arguments.get("column_list") or ())
    return names - {None, "problem", "row"}
