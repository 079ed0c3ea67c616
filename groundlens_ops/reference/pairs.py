"""The reference table, split into each domain's sound and quarantined rows."""

import hashlib
import json
import logging
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from groundlens_ops.config import Settings
from groundlens_ops.domains import DEFAULT_DOMAIN, normalise
from groundlens_ops.errors import InputError
from groundlens_ops.io.files.formats import write_file
from groundlens_ops.io.locations import open_source
from groundlens_ops.io.storage import Place
from groundlens_ops.schema.columns import ColumnRequest
from groundlens_ops.schema.rows import as_text, hashes, standardise

log = logging.getLogger(__name__)

_RULES_VERSION = 1


@dataclass(frozen=True)
class Reference:
    """Standard rows as read, and the table's own name for each column."""

    rows: pa.Table
    aliases: dict[str, str]

    def domains(self) -> dict[str, list[int]]:
        """Each domain's row positions, under its commonest spelling. "" holds those with none."""
        spellings = self.rows["domain"].to_pylist()
        name = {
            normalise(s): s for s, _ in sorted(Counter(spellings).items(), key=lambda x: x[::-1])
        }
        positions = defaultdict(list)
        for position, spelling in enumerate(spellings):
            positions[name[normalise(spelling)]].append(position)
        return dict(sorted(positions.items()))

    def as_one_domain(self) -> "Reference":
        """Groups of different domains stay apart, whatever they are called."""
        columns = dict(zip(self.rows.column_names, self.rows.columns, strict=True))
        if "group" in columns:
            named = pc.binary_join_element_wise(columns["domain"], columns["group"], "/")
            columns["group"] = pc.if_else(pc.equal(columns["group"], ""), "", named)
        columns["domain"] = pa.repeat(DEFAULT_DOMAIN, len(self.rows))
        return replace(self, rows=pa.table(columns))

    def digest(self, *, ordered: bool) -> str:
        """A hash of every cell. A warehouse returns the same rows in any order."""
        cells = [as_text(column).fill_null("\0") for column in self.rows.columns]
        rows = hashes(cells).to_pylist()
        content = [self.rows.schema.types, self.aliases, rows if ordered else sorted(rows)]
        return hashlib.sha256(repr(content).encode()).hexdigest()


@dataclass(frozen=True)
class ValidatedPairs:
    """One domain after validation.

    `rows` are its sound standard rows, with `row`, their number in the table from 1.
    `quarantined` has `row`, `id` and `reason`. `table_faults` are failed expectations that blame
    no row.
    """

    name: str
    rows: pa.Table
    quarantined: pa.Table
    table_faults: tuple[str, ...] = ()

    def save_quarantine(self, file: Place) -> None:
        if len(self.quarantined):
            write_file(file, self.quarantined.schema, [self.quarantined])
        else:
            file.remove()


def read_reference(settings: Settings, table: pa.Table | None = None) -> Reference:
    wanted = ColumnRequest.inputs(settings.reference, without=("event_time", "updated_at"))
    wanted = replace(wanted, parts=(*wanted.parts, *sorted(_suite_columns(settings))))
    with open_source(settings.reference, wanted, table) as source:
        standard = standardise(source, settings.reference)
        batches = list(standard.batches)
    if not batches:
        raise InputError("The reference table has no rows.")
    return Reference(pa.concat_tables(batches), dict(source.origins))


def validate(
    reference: Reference, settings: Settings, only: Collection[str] | None = None
) -> list[ValidatedPairs]:
    """All domains, or `only` these. Rows without a domain are quarantined under the name ""."""
    found = reference.domains()
    if "" in found:
        if len(found) == 1:
            raise InputError("The reference's `domain` column is empty. Fill it, or remove it.")
        log.warning("%d reference rows have no domain, and are quarantined.", len(found[""]))
    if only is not None:
        if unknown := set(map(normalise, only)) - set(map(normalise, found)):
            raise InputError(f"The reference has no domain {', '.join(map(repr, unknown))}.")
        found = {n: at for n, at in found.items() if normalise(n) in {"", *map(normalise, only)}}
    verdict = _verdict(reference, settings)
    reasons = dict(verdict["rows"])
    rows = reference.rows.append_column("row", pa.array(np.arange(1, len(reference.rows) + 1)))
    rows = rows.combine_chunks()
    ids = as_text(rows["id"]) if "id" in rows.column_names else pa.nulls(len(rows), pa.string())
    domains = []
    for name, positions in found.items():
        sound = np.array([at for at in positions if at not in reasons], np.int64)
        bad = np.array([at for at in positions if at in reasons], np.int64)
        why = pa.array([reasons[at] for at in bad], pa.string())
        quarantined = pa.table({"row": bad + 1, "id": ids.take(bad), "reason": why})
        domains.append(ValidatedPairs(name, rows.take(sound), quarantined, tuple(verdict["table"])))
    return domains


def _expectations(settings: Settings) -> list[dict[str, Any]]:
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


def _suite_columns(settings: Settings) -> set[str]:
    """The columns that the user's suite names, which are read along with ours."""
    names = set()
    for expectation in _expectations(settings):
        arguments = expectation["kwargs"]
        names |= {arguments.get(key) for key in ("column", "column_A", "column_B")}
        names |= set(arguments.get("column_list") or ())
    return names - {None, "problem", "row"}


def _verdict(reference: Reference, settings: Settings) -> dict[str, Any]:
    """Kept by content: an unchanged table does not even import Great Expectations."""
    suite = _expectations(settings)
    digest = hashlib.sha256(
        json.dumps([_RULES_VERSION, suite, reference.digest(ordered=True)]).encode()
    )
    kept = Place.at(settings.encoder.cache_dir / "validations" / f"{digest.hexdigest()}.json")
    if not kept.exists():
        from groundlens_ops.reference.suite import run_suite

        kept.write(json.dumps(run_suite(reference.rows, reference.aliases, suite)).encode())
    return json.loads(kept.read())
