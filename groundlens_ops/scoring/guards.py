"""Refusals that keep a scoring job from harming its table, or from doing nothing in silence."""

import pyarrow as pa
import pyarrow.compute as pc

from groundlens_ops.errors import InputError
from groundlens_ops.io.scratch.spool import Spool
from groundlens_ops.io.sink import Sink, has_rows
from groundlens_ops.schema.text import as_text
from groundlens_ops.scoring.catalogue import Catalogue
from groundlens_ops.scoring.ledger import Ledger
from groundlens_ops.scoring.plan import Plan

# A number without leading zeros, and with few enough digits to fit in an int64.
_POSITION = r"^(0|[1-9]\d{0,17})$"


def allow_replacing(sink: Sink, input_rows: int) -> None:
    """Refuse to let an input without ids replace the table, where the user cannot mean that."""
    if not has_rows(sink):
        return
    if Ledger.read(sink).has_ids or not _ids_are_positions(sink):
        raise InputError(
            f"{sink} was built with ids, and this input has no `id` column, so the run would "
            "replace all of its rows. Name the column with --column id=NAME, or choose another "
            "output."
        )
    if not input_rows:
        raise InputError(f"The input has no rows. {sink} was left as it is, and not emptied.")


def allow_updating(sink: Sink) -> None:
    """Refuse to mix real ids into a table whose ids are positions, where they would collide."""
    if Ledger.read(sink).has_ids is False and has_rows(sink):
        raise InputError(
            f"{sink} was built from an input without ids, and this one has them. Choose another "
            "output, or remove that one."
        )


def require_known_calibration(calibration_id: str | None, catalogue: Catalogue, sink: Sink) -> None:
    """Refuse an unknown calibration to rescore: it would match no row, yet seem to work."""
    if calibration_id is None or calibration_id in catalogue.domains_by_calibration:
        return
    with sink.read(["calibration_id"]) as batches:
        if not any(calibration_id in pc.unique(batch.column(0)).to_pylist() for batch in batches):
            raise InputError(
                "--rescore-calibration names a calibration that is neither in the store nor in "
                "the scored table. `groundlens-ops status --json` lists the ids."
            )


def require_a_fitting_id(rows: Spool, plan: Plan, sink: Sink) -> None:
    """Raise if no id of the input fits the table's id column.

    A few ids that do not fit are bad rows. Where none fits, the input or the output is the wrong
    one.
    """
    if not plan.rejected.all() or all(b["id"].null_count == len(b) for b in rows):
        return
    if all(plan.id_column.convert(batch["id"]).null_count == len(batch) for batch in rows):
        raise InputError(
            f"{sink} has ids of another kind: {plan.id_column}. No id of this input fits, so "
            "every row was rejected."
        )


def _ids_are_positions(sink: Sink) -> bool:
    """Return whether the table's ids are 0, 1, 2 and so on.

    That shows how the table was built where its ledger is lost, or where it is older than ledgers.
    """
    count, highest = 0, -1
    with sink.read(["id"]) as batches:
        for ids in (as_text(batch["id"]) for batch in batches if len(batch)):
            if not pc.all(pc.match_substring_regex(ids, _POSITION)).as_py():
                return False
            count, highest = count + len(ids), max(highest, pc.max(ids.cast(pa.int64())).as_py())
    return highest == count - 1
