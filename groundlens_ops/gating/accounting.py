"""The input rows that no slice's verdict speaks for: rejected, not yet scored, or too scattered."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Self

from groundlens_ops.config import GateSettings, Settings
from groundlens_ops.domains import normalise
from groundlens_ops.gating.baseline import Precedent
from groundlens_ops.gating.findings import Finding, SliceTests, over_limit
from groundlens_ops.gating.tally import LoadCalibration, Slice, Tally, in_window
from groundlens_ops.io.locations import locate, open_sink
from groundlens_ops.io.storage import Place
from groundlens_ops.schema.scored import SCORED
from groundlens_ops.scoring.ledger import Arrival, Ledger, Run
from groundlens_ops.scoring.rejects import read_rejects


@dataclass(frozen=True)
class Accounts:
    """What the scoring jobs say about one window. Nothing, for a table that no job of ours wrote.

    `rejected` counts rows by normalised domain. `latest` is given only where there is no window.
    """

    unfinished: list[Run] = field(default_factory=list)
    rejected: Counter[str] = field(default_factory=Counter)
    latest: Arrival | None = None

    @classmethod
    def read(cls, settings: Settings) -> Self:
        target, window = locate(settings.output.target), settings.window
        # No job of ours writes a folder, as Spark does. A missing table is for its reader to name.
        if not target.exists() or (isinstance(target, Place) and target.fs.isdir(target.path)):
            return cls()
        ledger = Ledger.read(open_sink(settings.output, SCORED))
        rejected: Counter[str] = Counter()
        with read_rejects(settings.output) as batches:
            for batch in batches:
                batch = batch.filter(in_window(batch["event_time"], batch["rejected_at"], window))
                for found in batch["domain"].fill_null("").value_counts().to_pylist():
                    rejected[normalise(found["values"])] += found["counts"]
        unfinished = [run for run in ledger.unfinished if run.touches(window)]
        return cls(unfinished, rejected, None if window.is_set else ledger.latest)

    def findings(self, counted: Tally, limits: GateSettings, *, accept: bool) -> Iterator[Finding]:
        """Call this before the rejects are added to the slices."""
        for run in self.unfinished:
            shard = " (shard {}/{})".format(*run.scope.shard) if run.scope.shard else ""
            detail = (
                f"the job that began to score {run.rows_due:,} rows of {run.scope.input_name}"
                f"{shard} at {run.started_at:%Y-%m-%d %H:%M} UTC has not finished"
            )
            yield Finding("warn" if accept else "fail", "unfinished", detail)

        rejected = self.rejected.total()
        rows = rejected + sum(counts.rows for counts in counted.slices.values())
        found = list(over_limit("rejected", rejected, rows, limits.max_unscored))
        if self.latest and not any(finding.outcome == "fail" for finding in found):
            rejected = min(rejected, self.latest.rejected)  # some may have been mended since
            rows = rejected + sum(counts.rows for counts in counted.latest_run.values())
            of_latest = over_limit("rejected", rejected, rows, limits.max_unscored)
            found = [in_latest_run(f) for f in of_latest if f.outcome == "fail"] or found
        yield from found

    def abandon_unfinished(self, settings: Settings) -> None:
        """Stop waiting for the unfinished runs, whose input may be gone for good."""
        if self.unfinished:
            sink = open_sink(settings.output, SCORED)
            Ledger.update(sink, lambda ledger: ledger.drop(self.unfinished))


def in_latest_run(finding: Finding) -> Finding:
    return finding._replace(detail=f"in the latest scoring run, {finding.detail}")


def unjudged_rows(
    unjudged: Collection[Slice], rows: int, load: LoadCalibration, limits: GateSettings
) -> Iterator[Finding]:
    """About the slices with too few scored rows for a verdict, in a table of `rows`.

    Many of them together may be clearly bad where none is alone.
    """
    together = Slice("")
    for counts in unjudged:
        together.statuses += counts.statuses
        together.flagged += counts.flagged
    if together.rows <= limits.max_unscored * rows:
        return
    share = f"{together.rows / rows:.1%} of {rows:,} rows have no verdict of their own"
    never_enough = limits.model_copy(update={"min_rows": together.rows + 1})
    tests = SliceTests(together, load, Precedent([]), 1, never_enough)
    failures = [finding.reason for finding in tests.findings() if finding.outcome == "fail"]
    if failures:
        yield Finding("fail", "unjudged", f"{share}. Among them, {'; '.join(failures)}")
    else:
        yield Finding("warn", "unjudged", share)


def timeless_rows(counted: Tally, limits: GateSettings) -> Iterator[Finding]:
    """They are judged with the window's own rows, whose figures they may dilute."""
    slices = counted.slices.values()
    timeless, rows = sum(s.without_time for s in slices), sum(s.rows for s in slices)
    for finding in over_limit("without_time", timeless, rows, limits.max_unscored):
        yield finding._replace(outcome="warn")
