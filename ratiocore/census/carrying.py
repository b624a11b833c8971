"""Carrying an imputed value on to the next period, for a business that is silent again.

It stands in `previous.y`, so the domain's growth multiplies it as it does a reported value. Only
records that donate to no fit on `previous.y` get one, so growth is measured on reported pairs.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ratiocore.arrays import Floats, Ints
from ratiocore.names import earlier_terms
from ratiocore.settings.plan import Plan


@dataclass(frozen=True)
class Carried:
    """A column's imputed values, NaN where it has none to carry."""

    column: str
    values: Floats
    periods: Floats  # for how many in a row each has been imputed


def targets_resting_on(plan: Plan, column: str) -> list[str]:
    """Those that are predicted from last period's value of the column."""
    return [
        target.name
        for target in plan.impute
        if any(column in earlier_terms(predictor) for predictor in target.predictors)
    ]


def taken_up(carried: Carried, matched: Ints, amounts: Mapping[str, Floats], plan: Plan) -> Carried:
    """What this period's records take. `matched` has their rows in last period, or -1."""
    for target in targets_resting_on(plan, carried.column):
        matched = np.where(np.isnan(amounts[target]), matched, -1)
    values, periods = (np.append(a, np.nan)[matched] for a in (carried.values, carried.periods))
    return Carried(carried.column, values, periods)
