"""How often the gate cries wolf, and what it catches, on resampled real scores."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.common import candidates, draw_groups, fit_on, load, main, table
from benchmarks.quality import swap
from groundlens_ops.calibration.artifact import Calibration
from groundlens_ops.calibration.candidate import Candidate
from groundlens_ops.calibration.decision import decide
from groundlens_ops.config import GateSettings
from groundlens_ops.geometry.distances import Floats
from groundlens_ops.geometry.heldout import Ints
from groundlens_ops.monitoring.findings import Case
from groundlens_ops.monitoring.tally import BUCKETS, Slice
from groundlens_ops.monitoring.windows import PastSlice, PastWindow

DOMAINS, RUNS, CALIBRATIONS, EARLIER = 30, 400, 120, 7
rng = np.random.default_rng(0)


@dataclass(frozen=True)
class Population:
    """A calibration, and the p-values and prompt buckets of the good and bad rows it never saw."""

    calibration: Calibration
    good: tuple[Floats, Ints]
    bad: tuple[Floats, Ints]

    def window(self, rows: int, bad: float) -> Slice:
        """What the gate's pass over a table makes of rows drawn with replacement."""
        own, name = Slice("domain"), self.calibration.calibration_id
        wrong = rng.binomial(rows, bad)
        for (p_values, buckets), size in ((self.good, rows - wrong), (self.bad, wrong)):
            if size:
                drawn = rng.multinomial(size, np.full(len(p_values), 1 / len(p_values)))
                sums = (1, p_values <= self.calibration.false_flag_budget, p_values)
                own.buckets[name] += [np.bincount(buckets, drawn * s, BUCKETS) for s in sums]
        own.statuses["scored"] = rows
        own.histograms[name, self.calibration.basis(has_context=True)] += 0
        return own

    def outcome(self, rows: int, usual: float, now: float, earlier: int) -> str:
        past = [
            PastSlice.model_construct(buckets=dict(self.window(rows, usual).buckets), rows=rows)
            for _ in range(earlier)
        ]
        passed = [(PastWindow.model_construct(hours=24.0), own) for own in past]
        calibrations = {self.calibration.calibration_id: self.calibration}
        case = Case(
            self.window(rows, now), calibrations, passed, 24.0, 0.0, DOMAINS, GateSettings()
        )
        found = {finding.outcome for finding in case.findings()}
        return "fail" if "fail" in found else "warn" if found else "pass"


def populations(own: Candidate, groups: int, wrong: Candidate | None = None) -> list[Population]:
    """The bad rows are those of `wrong`, or else those of `own` that are labelled so."""

    def scored(
        calibration: Calibration, rows: Candidate, unseen: set[str], verified: bool
    ) -> tuple[Floats, Ints]:
        labels = rows.examples.rows["group"].to_pandas()
        chosen = np.flatnonzero(labels.isin(unseen) & (rows.examples.verified == verified))[:1500]
        buckets = labels[chosen].map(bucket_of).to_numpy(np.int64)
        return decide(calibration, rows.measured[chosen]).p_value, buckets

    labels, found = own.examples.rows["group"].to_pandas(), []
    bucket_of = {label: rng.integers(BUCKETS) for label in labels.unique()}
    for _ in range(CALIBRATIONS):
        seen = draw_groups(own, groups, rng)
        calibration = fit_on(own, seen & own.examples.verified, rng)
        unseen = set(labels[~seen])
        bad = scored(calibration, wrong or own, unseen, verified=wrong is not None)
        found.append(Population(calibration, scored(calibration, own, unseen, True), bad))
    return found


def some_rows() -> int:
    return int(np.exp(rng.uniform(np.log(500), np.log(50_000))))


def gate(data: Path) -> None:
    medicine = load(data, "expertqa").query("domain == 'Healthcare / Medicine'")
    [expert], [swapped] = candidates(medicine).values(), candidates(swap(medicine, rng)).values()
    others = [
        candidates(load(data, "halueval_general"))["general"],
        candidates(load(data, "begin"))["dialogue"],
    ]
    qa = candidates(load(data, "ragtruth").query("domain == 'qa'"))["qa"]

    def share(outcomes: list[str], wanted: str) -> str:
        return f"{np.mean(np.array(outcomes) == wanted):.1%}"

    def rows() -> Iterator[list[object]]:
        # RAGTruth qa has 112 groups, so a reference of 100 leaves just 12 to draw from.
        for groups in (100, 60, 20):
            errors = [p for p in populations(qa, groups) if len(p.bad[0])]
            for now in (0.05, 0.20):
                found = [p.outcome(5000, 0.05, now, EARLIER) for p in rng.choice(errors, RUNS)]
                name = f"RAGTruth qa, errors from 5% to {now:.0%}"
                yield [groups, name, EARLIER, share(found, "fail"), share(found, "pass")]
        for groups in (100, 20):
            experts = populations(expert, groups, swapped)
            every = experts + [found for own in others for found in populations(own, groups)]
            for earlier in (0, EARLIER):
                runs = [
                    {p.outcome(some_rows(), 0, 0, earlier) for p in rng.choice(every, DOMAINS)}
                    for _ in range(RUNS)
                ]
                worst = [
                    "fail" if "fail" in run else "warn" if "warn" in run else "pass" for run in runs
                ]
                yield [
                    groups,
                    f"quiet, {DOMAINS} domains",
                    earlier,
                    share(worst, "fail"),
                    share(worst, "pass"),
                ]
                found = [
                    p.outcome(some_rows(), 0, 0.25, earlier) for p in rng.choice(experts, RUNS)
                ]
                yield [
                    groups,
                    "expertqa, 25% swapped",
                    earlier,
                    share(found, "fail"),
                    share(found, "pass"),
                ]

    table(["reference groups", "case", "earlier windows", "fail", "pass"], rows())


if __name__ == "__main__":
    main({"gate": gate}, __doc__)
