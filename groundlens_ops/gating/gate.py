"""The gate: a verdict on each slice of a scored table, and one on the whole."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import pyarrow as pa

from groundlens_ops.calibration.artifact import Calibration
from groundlens_ops.calibration.store import History, Store, domains_of
from groundlens_ops.config import Settings
from groundlens_ops.domains import normalise
from groundlens_ops.errors import InputError
from groundlens_ops.gating.accounting import Accounts, in_latest_run, timeless_rows, unjudged_rows
from groundlens_ops.gating.baseline import Lesson, Precedent
from groundlens_ops.gating.findings import Finding, SliceTests
from groundlens_ops.gating.memory import Memory
from groundlens_ops.gating.tally import OPTIONAL, REQUIRED, LoadCalibration, Slice, Tally, tally
from groundlens_ops.gating.windows import Outcome, PastSlice
from groundlens_ops.io.databases.database import Bounds
from groundlens_ops.io.locations import locate, open_scored

_WORST_FIRST: tuple[Outcome, ...] = ("fail", "insufficient_data", "warn", "pass")
_PASSING = {"pass", "warn"}


@dataclass(frozen=True)
class Verdict:
    """One slice's. `detectable_flag_rate` is the lowest that would have failed it."""

    outcome: Outcome
    reasons: list[str]
    rows: int
    flag_rate: float | None
    detectable_flag_rate: float | None
    mean_p_value: float | None
    unscored_share: float | None
    skipped_share: float | None
    without_context_share: float | None
    calibration_age_days: float | None
    earlier_windows: int


@dataclass(frozen=True)
class GateResult:
    """`verdicts` has the keys of `counted.slices`, and `findings` are about the table as a whole.

    `report` is a path or URL, if one was made.
    """

    outcome: Outcome
    verdicts: dict[str, Verdict]
    findings: list[Finding]
    counted: Tally = field(repr=False)
    accounts: Accounts = field(repr=False)
    memory: Memory = field(repr=False)
    load: LoadCalibration = field(repr=False)
    to_remember: dict[str, tuple[Slice, Lesson]] = field(repr=False)
    report: str | None = None

    @property
    def passed(self) -> bool:
        return self.outcome in _PASSING

    @property
    def reasons(self) -> list[str]:
        return [finding.reason for finding in self.findings]

    @property
    def domains(self) -> dict[str, Verdict]:
        """By name, the worst first."""
        ranked = sorted(self.verdicts.items(), key=lambda item: _WORST_FIRST.index(item[1].outcome))
        return {self.counted.slices[key].name: verdict for key, verdict in ranked}

    def headline(self, most: int = 5) -> str:
        troubled = [f"{reason}." for reason in self.reasons] + [
            f"{name}: {'; '.join(v.reasons)}." for name, v in self.domains.items() if v.reasons
        ]
        more = [f"And {len(troubled) - most} more."] if len(troubled) > most else []
        return " ".join([self.opening, *troubled[:most], *more])

    @property
    def opening(self) -> str:
        return {
            "pass": "The gate passed.",
            "warn": "The gate passed, with warnings.",
            "fail": "The gate failed.",
            "insufficient_data": "The gate failed: there are too few rows to judge.",
        }[self.outcome]

    def as_json(self) -> dict[str, Any]:
        return {
            "outcome": self.outcome,
            "reasons": self.reasons,
            "domains": {name: vars(verdict) for name, verdict in self.domains.items()},
            "report": self.report,
        }

    def totals(self) -> dict[str, float]:
        """Return the counts over all slices, and the flag rate if any row has scores."""
        slices = self.counted.slices.values()
        rows, scored, flagged, unscored = (
            sum(getattr(counts, name) for counts in slices)
            for name in ("rows", "with_scores", "flagged", "unscored")
        )
        rate = {"flag_rate": flagged / scored} if scored else {}
        return {"rows": rows, "flagged": flagged, "unscored": unscored, **rate}

    def remember(self) -> None:
        """Keep this window in the store, for later ones to be compared with."""
        if not any(counts.rows for counts in self.counted.slices.values()):
            return
        slices = {
            key: PastSlice.model_validate(
                {
                    "name": counts.name,
                    "outcome": self.verdicts[key].outcome,
                    "rows": counts.rows,
                    "buckets": self.to_remember[key][0].buckets,
                    "days": {day: pair.tolist() for day, pair in counts.days.items()},
                }
            )
            for key, counts in self.counted.slices.items()
        }
        self.memory.save(slices, {key: lesson for key, (_, lesson) in self.to_remember.items()})


def judge(settings: Settings, table: pa.Table | None = None, *, accept: bool = False) -> GateResult:
    """Judge `table`, or else the scored output. Writes nothing.

    With `accept`, earlier windows no longer count, and an unfinished job only warns.
    """
    store, limits = Store(settings.store), settings.gate
    histories = store.histories()
    load = _loader(store, histories)
    counted, accounts = _count(settings, table, load)
    output = settings.output
    source = "" if table is not None else f"{locate(output.target)} {limits.query or output.table}"
    memory = Memory(store, settings, source, counted, accept=accept)

    findings = list(accounts.findings(counted, limits, accept=accept))
    if settings.window.is_set:
        findings += timeless_rows(counted, limits)
    is_whole = not any(finding.outcome == "fail" for finding in findings)
    for key, name in memory.expected_slices().items():  # one that has gone silent is judged too
        counted.slices.setdefault(key, Slice(name))
    # A bad day at the end of a long table would be lost among the days before it.
    latest = {k: s for k, s in counted.latest_run.items() if s.rows < counted.slices[k].rows}
    if limits.by_columns == ("domain",):
        for key, counts in counted.slices.items():
            counts.statuses["rejected"] = accounts.rejected[key]

    verdicts, to_remember, peers = {}, {}, len(counted.slices) + len(latest)
    for key, counts in counted.slices.items():
        precedent = memory.precedent(key)
        tests = SliceTests(counts, load, precedent, peers, limits)
        age = _age_days(counts, load, histories)
        found = tests.findings() + _calibration_age(age, limits.max_age_days)
        teacher = tests
        if key in latest:
            newest = SliceTests(latest[key], load, Precedent(precedent.baselines), peers, limits)
            found += _beyond(found, newest)
            teacher = newest if newest.can_be_judged else tests
        verdicts[key] = _verdict(tests, found, age)
        passed = is_whole and verdicts[key].outcome in _PASSING
        to_remember[key] = teacher.counts, teacher.lesson(passed=passed)

    unjudged = [counted.slices[k] for k, v in verdicts.items() if v.outcome == "insufficient_data"]
    if len(unjudged) < len(verdicts):
        rows = sum(counts.rows for counts in counted.slices.values())
        findings += unjudged_rows(unjudged, rows, load, limits)
    outcome = _overall(verdicts.values(), findings, limits.fail_on)
    return GateResult(outcome, verdicts, findings, counted, accounts, memory, load, to_remember)


def _loader(store: Store, histories: Mapping[str, History]) -> LoadCalibration:
    domains = domains_of(histories)

    @cache
    def load(calibration_id: str) -> Calibration:
        if calibration_id not in domains:
            raise InputError(
                f"The calibration {calibration_id} that scored some rows is not in {store.root}."
            )
        return store.load(domains[calibration_id], calibration_id)

    return load


def _count(
    settings: Settings, table: pa.Table | None, load: LoadCalibration
) -> tuple[Tally, Accounts]:
    gate, window = settings.gate, settings.window
    # The accounts come first. A job that finishes during the count must not vouch for half of it.
    accounts = Accounts() if table is not None else Accounts.read(settings)
    required = list(dict.fromkeys([*REQUIRED, *gate.by_columns]))
    bounds = [Bounds("event_time", window.since, window.until)]
    with open_scored(
        settings.output, required, OPTIONAL, bounds=bounds, query=gate.query, table=table
    ) as scored:
        if window.is_set and "event_time" not in scored.origins:
            raise InputError("--since and --until need an `event_time` column.")
        since = accounts.latest.started_at if accounts.latest else None
        return tally(scored.batches, settings, load, since), accounts


def _age_days(
    counts: Slice, load: LoadCalibration, histories: Mapping[str, History]
) -> float | None:
    """Of the oldest active calibration among the slice's domains."""
    ages = (histories[normalise(load(name).domain)].age_days for name in counts.buckets)
    return max((age for age in ages if age is not None), default=None)


def _calibration_age(days: float | None, most: float) -> list[Finding]:
    if days is None or days <= most:
        return []
    return [Finding("warn", "calibration_age", f"the calibration is {days:.0f} days old")]


def _beyond(known: list[Finding], newest: SliceTests) -> list[Finding]:
    """What the latest run's rows show that the whole slice does not. A few rows can only fail."""
    said = {(finding.test, o) for finding in known for o in (finding.outcome, "warn")}
    outcomes = {"fail", "warn"} if newest.can_be_judged else {"fail"}
    return [
        in_latest_run(finding)
        for finding in newest.findings()
        if finding.outcome in outcomes and (finding.test, finding.outcome) not in said
    ]


def _verdict(tests: SliceTests, findings: list[Finding], age_days: float | None) -> Verdict:
    counts, findings = tests.counts, sorted(findings, key=lambda f: _WORST_FIRST.index(f.outcome))

    def share(count: int, rows: int) -> float | None:
        return count / rows if rows else None

    return Verdict(
        outcome=findings[0].outcome if findings else "pass",
        reasons=[finding.reason for finding in findings],
        rows=counts.rows,
        flag_rate=share(counts.flagged, counts.with_scores),
        detectable_flag_rate=tests.detectable_flag_rate,
        mean_p_value=tests.mean_p_value,
        unscored_share=share(counts.unscored, counts.rows),
        skipped_share=share(counts.statuses["skipped"], counts.rows),
        without_context_share=share(counts.without_context, counts.statuses["scored"]),
        calibration_age_days=age_days,
        earlier_windows=tests.earlier_windows,
    )


def _overall(
    verdicts: Iterable[Verdict], findings: Iterable[Finding], fail_on: Iterable[str]
) -> Outcome:
    of_slices = {verdict.outcome for verdict in verdicts}
    outcomes = of_slices | {finding.outcome for finding in findings}
    if outcomes & {"fail", *fail_on}:
        return "fail"
    if not of_slices & _PASSING:
        return "insufficient_data"
    return "warn" if "warn" in outcomes else "pass"
