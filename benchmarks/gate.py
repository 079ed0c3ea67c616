"""How often the gate raises a false alarm, and what it catches, on resampled real scores."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np

from benchmarks.common import candidates, draw_groups, fit_on, load, main, table
from benchmarks.quality import swap
from groundlens_ops.arrays import Floats, Ints, Mask
from groundlens_ops.calibration.artifact import Calibration
from groundlens_ops.calibration.candidate import Candidate
from groundlens_ops.calibration.decision import decide
from groundlens_ops.config import GateSettings
from groundlens_ops.gating.baseline import Precedent, SliceBaseline
from groundlens_ops.gating.slice_tests import SliceTests
from groundlens_ops.gating.tally import BUCKETS, FLAGS, Slice
from groundlens_ops.gating.windows import Sums, window_name

# The domains that share one gate run's false alarms, and the windows of a baseline: a week.
DOMAINS, EARLIER = 30, 7
# Repeats: gate runs for each figure, references drawn for each size, and simulated histories.
RUNS, CALIBRATIONS, HISTORIES = 400, 120, 100
# The rows of one window in a history.
ROWS = 2000
# Each calibration decides at most this many unseen rows, to bound the benchmark's time.
MOST_UNSEEN = 1500
# Swapped answers are nearly all flagged, so this share adds 9 points to the flag rate.
STEP = 0.095
LIMITS = GateSettings()

Rng = np.random.Generator


@dataclass(frozen=True)
class Population:
    """A calibration, and the p-values and prompt buckets of the good and bad rows it never saw."""

    calibration: Calibration
    good: tuple[Floats, Ints]
    bad: tuple[Floats, Ints]

    def window(self, rows: int, bad: float, rng: Rng, *, one_prompt: bool = False) -> Slice:
        """Draw rows with replacement, a share `bad` of them bad, and count them as a slice."""
        counts, name = Slice("domain"), self.calibration.calibration_id
        wrong, bad_rows = rng.binomial(rows, bad), self.bad
        if one_prompt:
            chosen = [rng.integers(len(self.bad[0]))]
            bad_rows = self.bad[0][chosen], self.bad[1][chosen]
        for (p_values, buckets), size in ((self.good, rows - wrong), (bad_rows, wrong)):
            if size:
                drawn = rng.multinomial(size, np.full(len(p_values), 1 / len(p_values)))
                sums = (1, p_values <= self.calibration.false_flag_budget, p_values)
                counts.buckets[name] += [np.bincount(buckets, drawn * s, BUCKETS) for s in sums]
        counts.statuses["scored"], counts.flagged = rows, round(counts.total(FLAGS))
        counts.histograms[name, self.calibration.basis(has_context=True)] += 0
        return counts

    def outcome(self, rows: int, usual: float, now: float, earlier: int, rng: Rng) -> str:
        """Return the outcome of a window with a share `now` of bad rows.

        Its baseline is `earlier` windows, each with the share `usual`.
        """
        baseline = [dict(self.window(rows, usual, rng).buckets) for _ in range(earlier)]
        counts, precedent = self.window(rows, now, rng), Precedent([baseline])
        tests = SliceTests(counts, lambda _: self.calibration, precedent, DOMAINS, LIMITS)
        return worst(finding.outcome for finding in tests.findings())


@dataclass
class History:
    """One domain's windows as they are gated in turn. It keeps in memory what the store would."""

    population: Population
    rng: Rng
    hours: int = 24
    baseline: SliceBaseline = field(default_factory=lambda: SliceBaseline(name="domain"))
    sums: dict[str, Sums] = field(default_factory=dict)
    calibrations: dict[str, Calibration] = field(default_factory=dict)

    def gate(self, number: int, bad: float = 0, rows: int = ROWS, one_prompt: bool = False) -> str:
        """Draw and judge the `number`th window, learn from it, and return its outcome."""
        end = datetime(2027, 1, 1, tzinfo=UTC) + timedelta(hours=number * self.hours)
        name, calibration = window_name(end, "window"), self.population.calibration
        self.calibrations[calibration.calibration_id] = calibration
        counts = self.population.window(rows, bad, self.rng, one_prompt=one_prompt)
        precedent = self.baseline.precedent(self.sums, lambda other: other < name, self.hours)
        tests = SliceTests(counts, self.calibrations.__getitem__, precedent, DOMAINS, LIMITS)
        outcome = worst(finding.outcome for finding in tests.findings())
        lesson = tests.lesson(passed=outcome != "fail")
        self.baseline = self.baseline.learning(name, self.hours, lesson)
        self.sums[name] = dict(counts.buckets)
        return outcome


class Traffic:
    """Makes populations from one domain's rows.

    The bad rows are the rows of `wrong`, or else the rows of `candidate` that are labelled
    ungrounded.
    """

    def __init__(self, candidate: Candidate, rng: Rng, wrong: Candidate | None = None) -> None:
        self.candidate, self.wrong, self.rng = candidate, wrong, rng
        self.labels = candidate.examples.rows["group"].to_pandas()
        self.bucket_of = {label: rng.integers(BUCKETS) for label in self.labels.unique()}

    def populations(self, groups: int) -> list[Population]:
        """Return a population for each of many random references with this many groups."""
        draws = (draw_groups(self.candidate, groups, self.rng) for _ in range(CALIBRATIONS))
        return [self.population(seen, seen) for seen in draws]

    def promotion(self, groups: int) -> tuple[Population, Population]:
        """Return the same traffic under two calibrations, the second of which lacks one row."""
        seen = draw_groups(self.candidate, groups, self.rng)
        fewer = seen.copy()
        fewer[self.rng.choice(np.flatnonzero(seen & self.candidate.examples.verified))] = False
        return self.population(seen, seen), self.population(fewer, seen)

    def population(self, reference: Mask, seen: Mask) -> Population:
        """Calibrate on `reference`, and score the groups that are not among the `seen` rows."""
        calibration = fit_on(self.candidate, reference & self.candidate.examples.verified, self.rng)
        unseen = set(self.labels[~seen])

        def scored(rows: Candidate, verified: bool) -> tuple[Floats, Ints]:
            labels = rows.examples.rows["group"].to_pandas()
            chosen = np.flatnonzero(labels.isin(unseen) & (rows.examples.verified == verified))
            chosen = chosen[:MOST_UNSEEN]
            buckets = labels[chosen].map(self.bucket_of).to_numpy(np.int64)
            return decide(calibration, rows.measured[chosen]).p_value, buckets

        bad = scored(self.wrong or self.candidate, verified=self.wrong is not None)
        return Population(calibration, scored(self.candidate, verified=True), bad)


def worst(outcomes: Iterable[str]) -> str:
    """Return the worst outcome, counting `insufficient_data` as a warning."""
    found = set(outcomes) - {"pass"}
    return "fail" if "fail" in found else "warn" if found else "pass"


def shares(outcomes: Sequence[str]) -> list[str]:
    """Return the shares of the outcomes that fail and that pass."""
    return [f"{outcomes.count(outcome) / len(outcomes):.1%}" for outcome in ("fail", "pass")]


def medicine(data: Path, rng: Rng) -> tuple[Candidate, Candidate]:
    """Return expertqa's largest domain as it is, and with its answers moved to other questions."""
    rows = load(data, "expertqa").query("domain == 'Healthcare / Medicine'")
    [right], [swapped] = candidates(rows).values(), candidates(swap(rows, rng)).values()
    return right, swapped


def windows(data: Path) -> None:
    """Judge single windows against the reference, and against a sound baseline."""
    rng = np.random.default_rng(0)
    expert, swapped = medicine(data, rng)
    others = [
        candidates(load(data, "halueval_general"))["general"],
        candidates(load(data, "begin"))["dialogue"],
    ]
    qa = candidates(load(data, "ragtruth").query("domain == 'qa'"))["qa"]

    def outcomes(populations: list[Population], count: int, bad: float, earlier: int) -> list[str]:
        def some_rows() -> int:
            return int(np.exp(rng.uniform(np.log(500), np.log(50_000))))

        return [
            p.outcome(some_rows(), 0, bad, earlier, rng) for p in rng.choice(populations, count)
        ]

    def rows() -> Iterator[list[object]]:
        # RAGTruth qa has 112 groups, so a reference of 100 leaves just 12 to draw from.
        for groups in (100, 60, 20):
            errors = [p for p in Traffic(qa, rng).populations(groups) if len(p.bad[0])]
            for now in (0.05, 0.20):
                found = [p.outcome(5000, 0.05, now, EARLIER, rng) for p in rng.choice(errors, RUNS)]
                yield [groups, f"RAGTruth qa, errors from 5% to {now:.0%}", EARLIER, *shares(found)]
        for groups in (100, 20):
            experts = Traffic(expert, rng, swapped).populations(groups)
            every = experts + [
                p for candidate in others for p in Traffic(candidate, rng).populations(groups)
            ]
            for earlier in (0, EARLIER):
                runs = [worst(outcomes(every, DOMAINS, 0, earlier)) for _ in range(RUNS)]
                yield [groups, f"quiet, {DOMAINS} domains", earlier, *shares(runs)]
                found = outcomes(experts, RUNS, 0.25, earlier)
                yield [groups, "expertqa, 25% swapped", earlier, *shares(found)]

    table(["reference groups", "case", "earlier windows", "fail", "pass"], rows())


def last_outcomes(first: Population, promoted: Population, rng: Rng) -> Iterator[tuple[str, str]]:
    """Yield each scenario's name and its last window's outcome. All begin with a quiet week."""
    daily, hourly = History(first, rng), History(first, rng, hours=1)
    for number in range(-EARLIER, 0):
        daily.gate(number)
        hourly.gate(number)

    def week(population: Population = first) -> History:
        known = daily.baseline, dict(daily.sums), dict(daily.calibrations)
        return History(population, rng, daily.hours, *known)

    def last(history: History, bad: Iterable[float]) -> str:
        return [history.gate(number, share) for number, share in enumerate(bad)][-1]

    yield "quiet for 35 days", last(week(), [0] * 35)
    yield "quiet after a promotion", last(week(promoted), [0])
    yield "step", last(week(), [STEP])
    yield "ramp over 35 days", last(week(), np.linspace(0, STEP, 35))
    yield "step after a promotion", last(week(promoted), [STEP])
    yield "step, 70 hourly windows on", last(hourly, [STEP] * 70)
    (history := week()).gate(-EARLIER - 1, STEP)
    yield "step after a bad backfilled day", history.gate(0, STEP)
    (history := week()).gate(0, rows=ROWS // 4)
    yield "volume falls by three quarters, twice", history.gate(1, rows=ROWS // 16)
    yield "one wrong prompt in 15% of rows", week().gate(0, 0.15, one_prompt=True)
    yield "one wrong prompt in 40% of rows", week().gate(0, 0.40, one_prompt=True)


def histories(data: Path) -> None:
    """Judge windows in turn, with a baseline that learns from them as it does in use."""
    rng = np.random.default_rng(1)
    expert, swapped = medicine(data, rng)
    traffic = Traffic(expert, rng, swapped)

    def rows() -> Iterator[list[object]]:
        for groups in (100, 20):
            runs = [dict(last_outcomes(*traffic.promotion(groups), rng)) for _ in range(HISTORIES)]
            for scenario in runs[0]:
                yield [groups, scenario, *shares([run[scenario] for run in runs])]

    table(["reference groups", "case", "fail", "pass"], rows())


if __name__ == "__main__":
    main({"windows": windows, "histories": histories}, __doc__)
