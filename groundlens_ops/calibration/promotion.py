"""What becomes of a candidate. Nothing else writes to a domain's log."""

from collections.abc import Callable
from typing import Literal

from groundlens_ops.calibration import checks
from groundlens_ops.calibration.artifact import Calibration, Check
from groundlens_ops.calibration.store import Event, Store
from groundlens_ops.errors import InputError

Outcome = Literal["promoted", "unchanged", "too_small", "held", "rejected"]
"""`held`: it was rolled back, and stays so. `too_small`: the domain is scored provisionally."""


def submit(
    store: Store,
    candidate: Calibration,
    flipped: Callable[[Calibration], float | None],
    *,
    accept: bool,
) -> tuple[Outcome, dict[str, Check]]:
    """Promote the candidate if every check passes.

    `flipped(active)` is the share of decisions that would change. `accept` waives the comparisons
    with the active calibration and an earlier rollback, but none of the candidate's own checks.
    """
    domain, calibration_id = candidate.domain, candidate.calibration_id
    while True:
        history = store.history(domain)
        if history.active and history.active.calibration_id == calibration_id:
            return "unchanged", history.active.checks
        if history.withdrew(calibration_id) and not accept:
            held = Check(
                passed=True, warning=True, detail="It was rolled back. --accept restores it."
            )
            return "held", candidate.checks | {"stability": held}

        last = history.events[-1] if history.events else None
        repeated = (
            last
            if last and (last.kind, last.calibration_id) == ("reject", calibration_id)
            else None
        )
        if repeated and not accept:
            event = repeated
        else:
            active = store.active(history)
            compared = checks.against_active(candidate, active, flipped(active) if active else None)
            if accept:
                compared = {name: _accepted(check) for name, check in compared.items()}
            verdicts = candidate.checks | compared
            passed = all(check.passed for check in verdicts.values())
            kind: Literal["promote", "reject"] = "promote" if passed else "reject"
            event = Event(kind=kind, domain=domain, calibration_id=calibration_id, checks=verdicts)
            if (passed or not repeated) and not store.append(history, event):
                continue
        if event.kind == "promote":
            return "promoted", event.checks
        return (
            "too_small" if event.only_too_small and not history.active else "rejected",
            event.checks,
        )


def roll_back(store: Store, domain: str, to: str | None = None) -> tuple[str, str]:
    """Make the calibration before the active one, or the earlier one `to`, active again.

    Returns the ids of the one withdrawn and the one restored.
    """
    while True:
        history = store.history(domain)
        if not history.active:
            raise InputError(f"The domain {domain!r} has no active calibration in {store.root}.")
        active = history.active.calibration_id
        earlier = [e.calibration_id for e in history.promotions if e.calibration_id != active]
        if not earlier:
            raise InputError(f"The domain {domain!r} has no earlier calibration to go back to.")
        if to is not None and to not in earlier:
            raise InputError(
                f"{to!r} is not one of the earlier calibrations: {', '.join(earlier)}."
            )
        event = Event(kind="rollback", domain=history.domain, calibration_id=to or earlier[-1])
        store.load(domain, event.calibration_id)  # never go back to one that does not open
        if store.append(history, event):
            return active, event.calibration_id


def _accepted(check: Check) -> Check:
    if check.passed:
        return check
    finding = check.detail.removesuffix(checks.ACCEPT)
    return Check(passed=True, warning=True, detail=f"{finding}Accepted on purpose.")
