"""Run our expectations and the user's on reference rows. Importing this takes seconds."""

from collections import defaultdict
from typing import Any

import pandas as pd
import pyarrow as pa

from groundlens_ops.errors import InputError
from groundlens_ops.reference.importing import importing_great_expectations

with importing_great_expectations():
    import great_expectations as gx
    import great_expectations.expectations as gxe
    from great_expectations.data_context.data_context.context_factory import project_manager
    from great_expectations.data_context.types.base import (
        DataContextConfig,
        InMemoryStoreBackendDefaults,
        ProgressBarsConfig,
    )
    from great_expectations.expectations.expectation_configuration import ExpectationConfiguration

Expectations = list[dict[str, Any]]


def run_suite(rows: pa.Table, aliases: dict[str, str], theirs: Expectations) -> dict[str, Any]:
    """{"rows": [[position, reason], ...], "table": [reason, ...]}, with no cell values.

    The user's suite sees the standard column names, and also those in `aliases`.
    """
    frame = _frame(rows)
    for name, alias in aliases.items():
        if alias not in frame:
            frame[alias] = frame[name]
    reasons: dict[int, list[str]] = defaultdict(list)
    table_reasons = []
    for result in _validate(frame, theirs):
        config = result.expectation_config
        label = config.description or f"{config.type}({config.kwargs.get('column', '')})"
        if not result.success and not result.result:
            raise InputError(
                f"The expectation {label} could not run: its column is missing from the reference "
                "table, or has another type. Every column of a CSV or xlsx file is text."
            )
        failing = result.result.get("unexpected_index_list") or []
        for position in failing:
            own_problem = config.kwargs.get("column") == "_problem"
            reasons[position].append(frame.at[position, "_problem"] if own_problem else label)
        if not result.success and not failing:
            table_reasons.append(label)
    return {
        "rows": [[int(at), "; ".join(found)] for at, found in sorted(reasons.items())],
        "table": table_reasons,
    }


def _frame(rows: pa.Table) -> pd.DataFrame:
    frame = rows.drop_columns("context").rename_columns({"problem": "_problem"}).to_pandas()
    frame["context"] = ["\n\n".join(passages) or None for passages in rows["context"].to_pylist()]
    question, response = (
        frame[name].str.casefold().str.split().str.join(" ") for name in ("question", "response")
    )
    frame["_echo"] = (question == response) & frame["_problem"].isna()
    for name in ("question", "response"):
        frame[name] = frame[name].where(frame[name].str.strip() != "")
    return frame


def _validate(frame: pd.DataFrame, theirs: Expectations) -> list[Any]:
    config = DataContextConfig(
        store_backend_defaults=InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
        progress_bars=ProgressBarsConfig(globally=False),
        analytics_enabled=False,
    )
    # Asking for a context makes it the process's own, so give the caller's back afterwards.
    previous = getattr(project_manager, "_ProjectManager__project", None)
    try:
        context = gx.get_context(project_config=config, mode="ephemeral")
        ours = gx.ExpectationSuite(
            "groundlens",
            [
                gxe.ExpectColumnValuesToBeNull(column="_problem"),
                gxe.ExpectColumnValuesToBeInSet(
                    column="_echo", value_set=[False], description="response equals its question"
                ),
            ],
        )
        asset = context.data_sources.add_pandas("reference").add_dataframe_asset("pairs")
        batch = asset.add_batch_definition_whole_dataframe("all").get_batch({"dataframe": frame})
        return [
            result
            for suite in (ours, *([_parse(theirs)] if theirs else []))
            for result in batch.validate(suite, result_format="COMPLETE").results
        ]
    finally:
        project_manager.set_project(previous)


def _parse(expectations: Expectations) -> gx.ExpectationSuite:
    for expectation in expectations:
        expectation["kwargs"].pop("result_format", None)  # we need every failing row
    try:
        # Given as dictionaries, the suite would log and drop those that it cannot build.
        built = [ExpectationConfiguration(**found).to_domain_obj() for found in expectations]
        return gx.ExpectationSuite("user", built)
    except Exception as error:  # it raises its own errors, pydantic's and built-in ones
        raise InputError(f"Great Expectations rejects the `suite` file: {error}") from error
