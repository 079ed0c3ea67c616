"""The gate: a verdict on each slice of a scored table, and one on the whole."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from groundlens_ops.calibration.artifact import Calibration
from groundlens_ops.calibration.store import Store
from groundlens_ops.config import Settings
from groundlens_ops.domains import normalise
from groundlens_ops.errors import InputError
from groundlens_ops.monitoring.findings import Case
from groundlens_ops.monitoring.tally import OPTIONAL, REQUIRED, Slice, Tally, tally
from groundlens_ops.monitoring.windows import Memory, Outcome
from groundlens_ops.tables.database import Bounds
from groundlens_ops.tables.locations import locate, open_scored

_WORST_FIRST: tuple[Outcome, ...] = ("fail", "insufficient_data", "warn", "pass")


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
    """`verdicts` has the keys of `counted.slices`. `report` is a path or URL, if one was made."""

    outcome: Outcome
    verdicts: dict[str, Verdict]
    counted: Tally = field(repr=False)
    memory: Memory = field(repr=False)
    report: str | None = None

    @property
    def passed(self) -> bool:
        return self.outcome in {"pass", "warn"}

    @property
    def domains(self) -> dict[str, Verdict]:
        """By name, the worst first."""
        ranked = sorted(self.verdicts.items(), key=lambda item: _WORST_FIRST.index(item[1].outcome))
        return {self.counted.slices[key].name: verdict for key, verdict in ranked}

    def headline(self, most: int = 5) -> str:
        troubled = [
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
        domains = {name: vars(verdict) for name, verdict in self.domains.items()}
        return {"outcome": self.outcome, "domains": domains, "report": self.report}

    def remember(self) -> None:
        """Keep this window in the store, for later ones to be compared with."""
        if self.counted.latest:
            self.memory.save(self.counted.slices, {k: v.outcome for k, v in self.verdicts.items()})


def judge(settings: Settings, table: pa.Table | None = None, *, accept: bool = False) -> GateResult:
    """Judge `table`, or else the scored output. Writes nothing.

    With `accept`, earlier windows no longer count, now or later.
    """
    store = Store(settings.store)
    histories = store.histories()

    def load(domain: str, calibration_id: str) -> Calibration:
        if (
            not calibration_id
            or not calibration_id.isalnum()
            or not store.holds(domain, calibration_id)
        ):
            raise InputError(
                f"The calibration {calibration_id} that scored some rows is not in {store.root}."
            )
        return store.load(domain, calibration_id)

    def age_days(own: Slice, counted: Tally) -> float | None:
        domains = {normalise(counted.calibrations[name].domain) for name in own.buckets}
        ages = [age for name in domains if (age := histories[name].age_days) is not None]
        return max(ages, default=None)

    gate, output, window = settings.gate, settings.output, settings.window
    bounds = [Bounds("event_time", window.since, window.until)]
    required = list(dict.fromkeys([*REQUIRED, gate.by]))
    with open_scored(
        output, required, OPTIONAL, bounds=bounds, query=gate.query, table=table
    ) as scored:
        if window.is_set and "event_time" not in scored.origins:
            raise InputError("--since and --until need an `event_time` column.")
        counted = tally(scored.batches, settings, load)
    source = "" if table is not None else f"{locate(output.target)} {gate.query or output.table}"
    memory = Memory(store, settings, source, counted)
    memory.accepted |= accept
    passed = memory.passed()
    for key, windows in passed.items():  # a slice that has gone silent is judged too
        if memory.hours and any(window.hours for window, _ in windows):
            counted.slices.setdefault(key, Slice(windows[0][1].name))

    verdicts = {}
    for key, own in counted.slices.items():
        earlier, age = passed.get(key, []), age_days(own, counted)
        case = Case(
            own,
            counted.calibrations,
            earlier,
            memory.hours,
            age,
            len(counted.slices),
            settings.gate,
        )
        verdicts[key] = _verdict(case)
    outcomes = {verdict.outcome for verdict in verdicts.values()}
    return GateResult(_overall(outcomes, settings.gate.fail_on), verdicts, counted, memory)


def _verdict(case: Case) -> Verdict:
    own, findings = case.own, sorted(case.findings(), key=lambda f: _WORST_FIRST.index(f.outcome))

    def share(count: int, rows: int) -> float | None:
        return count / rows if rows else None

    return Verdict(
        outcome=findings[0].outcome if findings else "pass",
        reasons=[finding.reason for finding in findings],
        rows=own.rows,
        flag_rate=share(own.flagged, own.with_scores),
        detectable_flag_rate=case.detectable,
        mean_p_value=case.mean_p_value,
        unscored_share=share(own.unscored, own.rows),
        skipped_share=share(own.statuses["skipped"], own.rows),
        without_context_share=share(own.without_context, own.statuses["scored"]),
        calibration_age_days=case.age_days,
        earlier_windows=sum(not own.buckets.keys().isdisjoint(p.buckets) for _, p in case.passed),
    )


def _overall(outcomes: set[Outcome], fail_on: Iterable[str]) -> Outcome:
    if outcomes & {"fail", *fail_on}:
        return "fail"
    if not outcomes & {"pass", "warn"}:
        return "insufficient_data"
    return "warn" if "warn" in outcomes else "pass"
