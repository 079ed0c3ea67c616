"""Render a gated window as one self-contained HTML page."""

import json
import logging
import secrets
from collections.abc import Iterator
from datetime import UTC, datetime
from importlib.resources import files
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from groundlens_ops.calibration.store import History, Store
from groundlens_ops.config import Settings
from groundlens_ops.detectors.evidence import source_of
from groundlens_ops.domains import normalise
from groundlens_ops.errors import GroundlensError
from groundlens_ops.gating.daily_rates import flag_rates_by_day
from groundlens_ops.gating.result import GateResult
from groundlens_ops.gating.tally import BINS, Slice, histogram
from groundlens_ops.geometry.heldout import threshold
from groundlens_ops.io.databases.database import Bounds
from groundlens_ops.schema.text import as_text
from groundlens_ops.scoring.responses import open_responses

log = logging.getLogger(__name__)

# These keep the page readable and its size bounded, however large the table and the store are.
_MOST_SECTIONS = 60
_WORST_ROWS = 10
_CHARTED_EVENTS = 30
_LONGEST_QUOTE = 3000

Texts = dict[tuple[str, str], dict[str, Any]]
"""Input rows by id and text hash, so that a row edited since it was scored is not found."""


def render(result: GateResult, settings: Settings, *, needs_input: bool) -> str:
    """Return the page. Unless it `needs_input`, an unreadable input only leaves out row text."""
    import jinja2  # not at the top, where every scoring job would pay for it

    sections = _sections(result, settings, needs_input=needs_input)
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters["percent"] = lambda share: "–" if share is None else f"{share:.1%}"
    template = (files("groundlens_ops") / "gating/report.html.j2").read_text("utf-8")
    return environment.from_string(template).render(
        result=result,
        settings=settings,
        sections=sections,
        now=datetime.now(UTC),
        nonce=secrets.token_hex(16),
        plotly=(files("plotly") / "package_data/plotly.min.js").read_text("utf-8"),
    )


def _sections(result: GateResult, settings: Settings, *, needs_input: bool) -> list[dict[str, Any]]:
    """Return what the template shows about each of the worst slices."""
    store, slices = Store(settings.store), result.counted.slices
    histories = store.histories() if settings.gate.by_columns == ("domain",) else {}
    keys = {counts.name: key for key, counts in slices.items()}
    shown = [keys[name] for name in result.domains][:_MOST_SECTIONS]
    worst = {key: _worst_rows(slices[key]) for key in shown}
    ids = {row["id"] for rows in worst.values() for row in rows}
    texts: Texts = {}
    try:
        texts = _read_texts(settings, ids) if settings.report.include_text and ids else {}
    except (GroundlensError, OSError) as error:
        if needs_input:
            raise
        log.warning("The report shows no row's text, since the input cannot be read. %s", error)
    flag_rates = flag_rates_by_day(result.counted, result.memory, shown)

    def section(key: str) -> dict[str, Any]:
        history = histories.get(normalise(slices[key].name))
        decided = [e for e in history.events if e.kind != "rollback"] if history else []
        return {
            "name": slices[key].name,
            "verdict": result.verdicts[key],
            "active": history and history.active,
            "refused": decided[-1] if decided and decided[-1].kind == "reject" else None,
            "worst": [_with_text(row, texts) for row in worst[key]],
            "charts": {
                "scores": _score_chart(slices[key], result),
                "flags": flag_rates[key],
                "kappa": _kappa_chart(store, history) if history else [],
            },
        }

    return [section(key) for key in shown]


def _worst_rows(counts: Slice) -> list[dict[str, Any]]:
    if counts.worst is None:
        return []
    rows = counts.worst.slice(0, _WORST_ROWS)
    return rows.set_column(0, "id", as_text(rows["id"])).to_pylist()


def _read_texts(settings: Settings, ids: set[str]) -> Texts:
    """Read the question, context and response of the input rows with these ids."""
    found, window = {}, settings.window
    with open_responses(
        settings, bounds=[Bounds("event_time", window.since, window.until)]
    ) as source:
        for batch in source.batches:
            batch = batch.select(["text_hash", "question", "context", "response"]).append_column(
                "id", as_text(batch["id"])
            )
            for row in batch.filter(pc.is_in(batch["id"], pa.array(ids))).to_pylist():
                found[row["id"], row["text_hash"]] = row
    return found


def _with_text(row: dict[str, Any], texts: Texts) -> dict[str, Any]:
    """Add the row's text with its evidence marked, or else just the evidence's stored quotes."""
    spans = json.loads(row.get("evidence") or "[]")
    if (text := texts.get((row["id"], row["text_hash"]))) is None:
        return row | {
            "question": None,
            "quotes": [span["text"] for span in spans if "text" in span],
        }
    sources = filter(None, (source_of(span, text["context"]) for span in spans))
    return row | {
        "question": _shortened(text["question"]),
        "pieces": list(_marked(text["response"], spans)),
        "sources": list(dict.fromkeys(map(_shortened, sources))),
    }


def _marked(response: str, spans: list[dict[str, Any]]) -> Iterator[tuple[str, bool]]:
    """Cut the response into (text, is marked) pieces at the edges of the spans."""
    position = 0
    for start, end in sorted((span["start"], span["end"]) for span in spans):
        start = max(start, position)  # the spans of different detectors may overlap
        yield _shortened(response[position:start]), False
        yield response[start : (position := max(start, end))], True
    yield _shortened(response[position:]), False


def _shortened(text: str) -> str:
    half = _LONGEST_QUOTE // 2
    return text if len(text) <= _LONGEST_QUOTE else f"{text[:half]} […] {text[-half:]}"


def _score_chart(counts: Slice, result: GateResult) -> dict[str, Any] | None:
    """Return the histograms of `grounding` in the window and in the reference.

    They are for the calibration and rule that decided most of the slice's rows.
    """
    if not counts.histograms:
        return None
    (name, basis), binned = max(counts.histograms.items(), key=lambda item: item[1].sum())
    calibration = result.load(name)
    held_out = np.array(calibration.rules[basis].held_out)
    return {
        "x": ((BINS[:-1] + BINS[1:]) / 2).tolist(),
        "window": (binned / binned.sum()).tolist(),
        "reference": (histogram(held_out) / len(held_out)).tolist(),
        "threshold": threshold(held_out, calibration.false_flag_budget),
    }


def _kappa_chart(store: Store, history: History) -> list[tuple[str, float, str]]:
    """Return the time, κ̂ and event type of the domain's latest calibration events."""
    return [
        (event.at.isoformat(), store.load(event.domain, event.calibration_id).kappa, event.kind)
        for event in history.events[-_CHARTED_EVENTS:]
    ]
