"""Random rows of each domain, laid out as a reference table for people to verify."""

import json
from collections import defaultdict
from collections.abc import Collection
from typing import Any

import numpy as np
import pyarrow as pa

from groundlens_ops.config import Settings
from groundlens_ops.detectors.skipping import is_skipped
from groundlens_ops.domains import normalise
from groundlens_ops.errors import InputError
from groundlens_ops.io.files.formats import write_file
from groundlens_ops.io.storage import Place
from groundlens_ops.schema.rows import as_text
from groundlens_ops.scoring.responses import in_scope, open_responses

_COLUMNS = pa.schema(
    dict.fromkeys(["id", "domain", "question", "context", "response", "grounded"], pa.string())
)


def write_sample(
    settings: Settings, out: str, rows: int, only: Collection[str], seed: int | None
) -> int:
    if (place := Place.at(out)).exists():
        raise InputError(f"{place} exists, and may hold someone's verdicts. Choose another name.")
    drawn = _draw(settings, rows, only, seed)
    write_file(place, drawn.schema, [drawn])
    return len(drawn)


def _draw(settings: Settings, rows: int, only: Collection[str], seed: int | None) -> pa.Table:
    """`grounded` is left empty, so a row that nobody has verified is quarantined, not trusted.

    Scores play no part: a reference drawn from well-scored rows would flag too much.
    """
    rng, wanted = np.random.default_rng(seed), set(map(normalise, only))
    drawn: dict[str, list[tuple[float, dict[str, Any]]]] = defaultdict(list)
    with open_responses(settings) as source:
        for batch in in_scope(source, settings).batches:
            batch = batch.filter(batch["problem"].is_null())
            batch = batch.filter(~is_skipped(batch["response"], settings.scoring.skip_patterns))
            lots, domains = (
                rng.random(len(batch)),
                list(map(normalise, batch["domain"].to_pylist())),
            )
            for i in np.argsort(lots).tolist():  # the rows with the lowest lots win
                own = drawn[domains[i]]
                if (not wanted or domains[i] in wanted) and (
                    len(own) < rows or lots[i] < own[-1][0]
                ):
                    own.append((lots[i], _as_reference(batch.slice(i, 1))))
                    own.sort(key=lambda pair: pair[0])
                    del own[rows:]
    if missing := [name for name in only if not drawn[normalise(name)]]:
        raise InputError(
            f"The input has no usable row in the domain {', '.join(map(repr, missing))}."
        )
    return pa.Table.from_pylist(
        [row for _, own in sorted(drawn.items()) for _, row in own], _COLUMNS
    )


def _as_reference(row: pa.Table) -> dict[str, Any]:
    [found] = row.select(["domain", "question", "context", "response"]).to_pylist()
    passages = found["context"]
    context = json.dumps(passages, ensure_ascii=False) if len(passages) > 1 else "".join(passages)
    return found | {"id": as_text(row["id"])[0].as_py(), "context": context}
