"""Last period's amounts, matched to this period's records by id."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ratiocore.arrays import Floats, Ints
from ratiocore.census.records import Census
from ratiocore.settings import PREVIOUS, Plan, earlier_terms

NOT_REPORTED = ("imputed", "E")
"""How an earlier result marks an imputed value, in words or in SDMX's code."""

LEAST_PAIRS = 30
MOST_PAIRS = 50_000
LEAST_CORRELATION = 0.3
"""Within domains, a business's own history gives over 0.8, and a stranger's gives 0."""

PREDICTS_NOTHING = (
    "Last period is not used: the amounts that it has under each id bear no relation to this "
    "period's. The ids seem to have been reassigned. Give both periods the same ids."
)


def earlier_columns(plan: Plan) -> list[str]:
    """The columns of last period that are of use, if it has them."""
    return list(dict.fromkeys([*plan.columns, *required_columns(plan)]))


def required_columns(plan: Plan) -> list[str]:
    """The columns of last period that the plan names."""
    return list(dict.fromkeys(term for name in plan.amounts for term in earlier_terms(name)))


def match(ids: pa.ChunkedArray, earlier_ids: pa.ChunkedArray) -> Ints:
    """Each record's row in last period, or -1 for a new business."""
    earlier = earlier_ids.cast(ids.type).combine_chunks()
    return np.asarray(pc.index_in(ids, value_set=earlier).fill_null(-1).to_numpy())


def carried(earlier: Floats, matched: Ints) -> Floats:
    return np.append(earlier, np.nan)[matched]


def own_ratios(plan: Plan) -> list[str]:
    """The predictors of the form `previous.y/x`."""
    return [name for name in plan.amounts if len(earlier_terms(name)) == 2]


def own_ratio(name: str, amount: Callable[[str], Floats]) -> Floats:
    """`previous.y/x`: the business's own earlier y/x, times this period's x."""
    y, x = earlier_terms(name)
    earlier_y, earlier_x, now_x = amount(PREVIOUS + y), amount(PREVIOUS + x), amount(x)
    usable = (earlier_x > 0) & (now_x > 0)
    return np.where(usable, earlier_y * now_x, np.nan) / np.where(usable, earlier_x, 1)


def _correlation(leaves: Ints, now: Floats, earlier: Floats) -> float:
    """Of the ranks, each less its leaf's mean. NaN where there are too few pairs to tell."""
    both = (now > 0) & (earlier > 0)
    leaf = np.unique(leaves[both], return_inverse=True)[1]
    counts = np.bincount(leaf)
    if len(leaf) - len(counts) < LEAST_PAIRS:
        return np.nan
    # Ranks, so that a few amounts in the wrong unit decide nothing.
    ranks = (pd.Series(values[both]).rank().to_numpy() for values in (now, earlier))
    a, b = (rank - (np.bincount(leaf, rank) / counts)[leaf] for rank in ranks)
    spread = np.sqrt((a * a).sum() * (b * b).sum())
    return float((a * b).sum() / spread) if spread else np.nan


def predicts_nothing(census: Census) -> bool:
    """Whether no amount follows its own value of last period, as when the ids were reassigned."""
    positions = np.arange(0, len(census), len(census) // MOST_PAIRS + 1)
    leaves, amounts = census.leaf_of(positions), census.amounts
    correlations = [
        _correlation(leaves, amounts[column][positions], amounts[PREVIOUS + column][positions])
        for column in amounts
        if PREVIOUS + column in amounts
    ]
    return bool(np.fmax.reduce([np.nan, *correlations]) < LEAST_CORRELATION)
