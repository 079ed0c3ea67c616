"""The calibration for new and small domains, pooled from the sound ones.

It follows from the active calibrations alone, so it is never stored and never stale.
"""

import statistics
from collections.abc import Sequence

import numpy as np

from groundlens_ops.arrays import Floats, Ints
from groundlens_ops.calibration.artifact import Calibration, Rule, Scale
from groundlens_ops.detectors.registry import ALWAYS_ON
from groundlens_ops.digests import digest
from groundlens_ops.geometry.distances import unit

# Of each member's held-out scores, so that one large domain does not set the threshold alone.
_MOST_SCORES = 1000


def pool(members: Sequence[Calibration]) -> Calibration:
    """Pool the default rules of the detectors that every domain has."""
    members = sorted(members, key=lambda member: member.calibration_id)
    sizes = np.array([m.n_pairs for m in members])
    mean_step, dgi = _pooled_mean(np.array([np.array(m.mu) * m.r_bar for m in members]), sizes)
    mean_response, typicality = _pooled_mean(np.array([m.mean_response for m in members]), sizes)

    rules: dict[str, Rule] = {}
    for basis in ALWAYS_ON:
        member_rules = [
            _recentred(m.rules[basis], {"dgi": dgi[i], "typicality": typicality[i]})
            for i, m in enumerate(members)
            if basis in m.rules
        ]
        if member_rules:
            rules[basis] = _merged(member_rules)

    support = next((m.support_fingerprint for m in members if "support" in m.rules), None)
    of_members = digest(" ".join(m.calibration_id for m in members), 16)
    return members[0].model_copy(
        update={
            "calibration_id": f"pooled-{of_members}-{members[0].fingerprint[:8]}",
            "domain": "",
            "support_fingerprint": support,
            "entailment_fingerprint": None,
            "more_detectors": {},
            "false_flag_budget": statistics.median_high(m.false_flag_budget for m in members),
            "n_pairs": int(sizes.sum()),
            "mu": unit(mean_step).tolist(),
            "mean_response": mean_response.tolist(),
            # A new domain is expected to have contexts only if every member is.
            "context_share": min(m.context_share for m in members),
            "rules": rules,
        }
    )


def has_same_encoder(calibration_id: str, pooled: Calibration) -> bool:
    """Whether the id is that of a pool with this pool's encoder.

    A pool is never stored, so its id ends with the encoder. Ids in format version 1 lack that end,
    and are recognised only while the pool's members stay the same.
    """
    members, _, encoder = pooled.calibration_id.rpartition("-")
    return calibration_id == members or calibration_id.endswith(f"-{encoder}")


def _pooled_mean(means: Floats, sizes: Ints) -> tuple[Floats, Floats]:
    """The mean of all, and each member's mean cosine as a newcomer: against the others alone."""
    sums = means * sizes[:, None]
    others = sums.sum(axis=0) - sums if len(sums) > 1 else sums
    return sums.sum(axis=0) / sizes.sum(), np.sum(means * unit(others), axis=1)


def _recentred(rule: Rule, centres: dict[str, float]) -> Rule:
    scales = {
        name: Scale(centre=centres.get(name, scale.centre), spread=scale.spread)
        for name, scale in rule.scales.items()
    }
    return rule.model_copy(update={"scales": scales})


def _merged(rules: Sequence[Rule]) -> Rule:
    """A newcomer varies as answers do within a domain, and as domains do among themselves."""
    scales = {}
    for name in rules[0].scales:
        centres, spreads = np.array(
            [(r.scales[name].centre, r.scales[name].spread) for r in rules]
        ).T
        spread = np.sqrt(np.mean(spreads**2) + centres.var())
        scales[name] = Scale(centre=centres.mean(), spread=spread)
    scores = [r.held_out[:: len(r.held_out) // _MOST_SCORES + 1] for r in rules]
    held_out = np.sort(np.concatenate(scores)).tolist()
    return rules[0].model_copy(update={"scales": scales, "held_out": held_out})
