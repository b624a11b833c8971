"""HiGHS's last word on a record that the compiled loop left just outside a rule.

Factors far from 1 can magnify binary noise from rule to rule. The remedy is iterative refinement:
solve for the small correction, in units of the error, where noise no longer matters.
"""

import numpy as np

from ratiocore.arrays import Flags, Floats
from ratiocore.rules.system import NOISE, RuleSystem

FAR = 1e9  # times the error: such a limit is as good as none
SOLVER_NOISE = 1e-7
ROUND_COST = 1e6  # a round value moves only where no other can


def mend(
    system: RuleSystem, record: Floats, free: Flags, rules: Flags, rounds: int = 4
) -> Floats | None:
    """The nearest record that meets these rules by moving only its free cells, or None."""
    from scipy.optimize import LinearConstraint, milp  # slow to import, and seldom needed

    amounts, factors = np.nan_to_num(record), system.coefficients[rules]
    terms = factors * amounts
    sums, noise = terms.sum(axis=1), NOISE / 4 * np.abs(terms).sum(axis=1)
    spare = system.tolerance[rules] + noise
    least, most = system.lower[rules] - sums - spare, system.upper[rules] - sums + spare
    error = np.maximum(least, -most).max(initial=0)
    if (np.maximum(least, -most) <= noise).all():
        return record
    if not rounds:
        return None
    # The unknowns are each cell's rise and its fall, in units of the error.
    limits = LinearConstraint(
        np.hstack([factors[:, free], -factors[:, free]]),
        np.maximum(least / error, -FAR),
        np.minimum(most / error, FAR),
    )
    costs = np.where(amounts[free] == np.round(amounts[free], 3), ROUND_COST, 1.0)
    found = milp(np.tile(costs, 2), constraints=limits)
    if not found.success:
        return None
    rise, fall = np.where(found.x > SOLVER_NOISE, found.x, 0).reshape(2, -1)
    mended = record.copy()
    mended[free] += error * (rise - fall)
    mended[free & (np.abs(mended) < SOLVER_NOISE * error)] = 0
    return mend(system, mended, free, rules, rounds - 1)
