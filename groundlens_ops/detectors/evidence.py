"""The `evidence` column: a row's most doubtful spans, as JSON."""

import heapq
from collections.abc import Sequence
from typing import Any

from groundlens_ops.detectors.plain_json import to_json
from groundlens_ops.detectors.protocol import Span

# More than an answer of several pages has, and few enough for a spreadsheet's cell.
MOST_SPANS = 50
# A span with less doubt is shown only if it is the row's worst.
_NOTABLE = 0.1


def evidence_json(
    spans: Sequence[Span], response: str, passages: Sequence[str], *, with_text: bool
) -> str | None:
    """Return the notable spans, worst first, or None if there are none.

    The worst is always shown, even where all is well. `with_text` quotes each, and its source.
    """
    if not spans:
        return None
    worst, *others = heapq.nlargest(MOST_SPANS, spans, key=lambda span: span.doubt)
    shown: list[dict[str, Any]] = [
        _within(response, span) | span.details | ({"why": span.why} if span.why else {})
        for span in (worst, *(span for span in others if span.doubt >= _NOTABLE))
    ]
    if with_text:
        for span in shown:
            span["text"] = response[span["start"] : span["end"]]
            if (source := source_of(span, passages)) is not None:
                span["source_text"] = source
    return to_json(shown)


def _within(response: str, span: Span) -> dict[str, Any]:
    """Return offsets that every reader can trust, whatever a user's detector gave."""
    start = min(max(span.start, 0), len(response))
    return {"start": start, "end": min(max(span.end, start), len(response))}


def source_details(passage: int, start: int, end: int) -> dict[str, int]:
    """Return the `details` that point a span at a stretch of the context."""
    return {"passage": passage, "source_start": start, "source_end": end}


def source_of(span: dict[str, Any], passages: Sequence[str]) -> str | None:
    """Return the context's sentence that a span of the column points at, if it points at one."""
    if not {"passage", "source_start", "source_end"} <= span.keys():
        return None
    return passages[span["passage"]][span["source_start"] : span["source_end"]]
