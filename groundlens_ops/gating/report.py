"""One self-contained HTML file about a gated window."""

import json
import logging
import secrets
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from importlib.resources import files
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import quote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from groundlens_ops.calibration.store import History, Store
from groundlens_ops.config import Settings
from groundlens_ops.detectors.evidence import source_of
from groundlens_ops.domains import normalise
from groundlens_ops.errors import GroundlensError
from groundlens_ops.gating.gate import GateResult
from groundlens_ops.gating.tally import BINS, Slice, histogram
from groundlens_ops.geometry.heldout import threshold
from groundlens_ops.io.databases.database import Bounds
from groundlens_ops.io.sink import foreign
from groundlens_ops.io.storage import Place
from groundlens_ops.schema.rows import as_text
from groundlens_ops.scoring.responses import open_responses

log = logging.getLogger(__name__)

# A report takes 5 MB, so of those that passed cleanly each gate keeps only the latest.
_KEPT_PASSES = 30
_MOST_SECTIONS = 60
_WORST_ROWS = 10
_CALIBRATIONS = 30
_LONGEST_QUOTE = 3000

Texts = dict[tuple[str, str], dict[str, Any]]


def write_report(result: GateResult, settings: Settings, *, keep_copy: bool = False) -> GateResult:
    """To `report.path`, in which {date} is the window's first day, or else today.

    The next gate run overwrites that file. So with `keep_copy`, the result links to a copy beside
    it, which is named for this gate, window and outcome.
    """
    date = f"{settings.window.since or datetime.now(UTC):%Y-%m-%d}"
    place = Place.at((settings.report.path or "report.html").replace("{date}", date))
    _refuse_foreign(place)
    # A gate's verdict must not hang on an input that may be long gone.
    page = render(result, settings, needs_input=not keep_copy).encode()
    place.write(page)
    url = (settings.report.url or "").replace("{date}", date)
    if not keep_copy:
        return replace(result, report=url or str(place))
    copy = _keep_copy(place, page, result)
    folder_url, served_name, rest = url.rpartition(quote(place.name))
    link = folder_url + quote(copy.name) + rest if served_name else url
    return replace(result, report=link or str(copy))


def _keep_copy(place: Place, page: bytes, result: GateResult) -> Place:
    """Copies with any outcome but `pass` stay, since an incident may link to them."""
    name = PurePosixPath(place.name)
    start = f"{name.stem}.{result.memory.gate}."
    copy = place.beside(f"{start}{result.memory.window}.{result.outcome}{name.suffix}")
    copy.write(page)
    passes = [
        file
        for file in Place(place.fs, str(PurePosixPath(place.path).parent)).children()
        if file.name.startswith(start)
        and file.name.endswith(f".pass{name.suffix}")
        and file != copy
    ]
    for old in passes[:-_KEPT_PASSES]:
        old.remove()
    return copy


def _refuse_foreign(place: Place) -> None:
    if place.exists() and not place.is_empty_file():
        with place.fs.open(place.path, "rb") as file:
            if b'content="groundlens-ops"' not in file.read(500):
                raise foreign(place)


def render(result: GateResult, settings: Settings, *, needs_input: bool) -> str:
    import jinja2  # not at the top, where every scoring job would pay for it

    store = Store(settings.store)
    histories = store.histories() if settings.gate.by_columns == ("domain",) else {}
    keys = {own.name: key for key, own in result.counted.slices.items()}
    shown = [keys[name] for name in result.domains][:_MOST_SECTIONS]
    worst = {key: _worst(result.counted.slices[key]) for key in shown}
    ids = {row["id"] for rows in worst.values() for row in rows}
    texts: Texts = {}
    try:
        texts = _texts(settings, ids) if settings.report.include_text and ids else {}
    except (GroundlensError, OSError) as error:
        if needs_input:
            raise
        log.warning("The report shows no row's text, since the input cannot be read. %s", error)
    flag_rates = result.memory.flag_rates_by_day(shown)

    sections = []
    for key in shown:
        own = result.counted.slices[key]
        history = histories.get(normalise(own.name))
        decided = [e for e in history.events if e.kind != "rollback"] if history else []
        sections.append(
            {
                "name": own.name,
                "verdict": result.verdicts[key],
                "active": history and history.active,
                "refused": decided[-1] if decided and decided[-1].kind == "reject" else None,
                "worst": [_with_text(row, texts) for row in worst[key]],
                "charts": {
                    "scores": _scores(own, result),
                    "flags": flag_rates[key],
                    "kappa": _kappas(store, history) if history else [],
                },
            }
        )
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


def _worst(own: Slice) -> list[dict[str, Any]]:
    if own.worst is None:
        return []
    rows = own.worst.slice(0, _WORST_ROWS)
    return rows.set_column(0, "id", as_text(rows["id"])).to_pylist()


def _texts(settings: Settings, ids: set[str]) -> Texts:
    """By id and text hash, so that a row edited since it was scored shows no wrong text."""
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
    position = 0
    for start, end in sorted((span["start"], span["end"]) for span in spans):
        start = max(start, position)  # the spans of different detectors may overlap
        yield _shortened(response[position:start]), False
        yield response[start : (position := max(start, end))], True
    yield _shortened(response[position:]), False


def _shortened(text: str) -> str:
    half = _LONGEST_QUOTE // 2
    return text if len(text) <= _LONGEST_QUOTE else f"{text[:half]} […] {text[-half:]}"


def _scores(own: Slice, result: GateResult) -> dict[str, Any] | None:
    """For the calibration and rule that decided most rows."""
    if not own.histograms:
        return None
    (name, basis), counts = max(own.histograms.items(), key=lambda item: item[1].sum())
    calibration = result.load(name)
    held_out = np.array(calibration.rules[basis].held_out)
    return {
        "x": ((BINS[:-1] + BINS[1:]) / 2).tolist(),
        "window": (counts / counts.sum()).tolist(),
        "reference": (histogram(held_out) / len(held_out)).tolist(),
        "threshold": threshold(held_out, calibration.false_flag_budget),
    }


def _kappas(store: Store, history: History) -> list[tuple[str, float, str]]:
    return [
        (event.at.isoformat(), store.load(event.domain, event.calibration_id).kappa, event.kind)
        for event in history.events[-_CALIBRATIONS:]
    ]
