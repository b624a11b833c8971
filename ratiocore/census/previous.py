"""Last period's amounts, matched to this period's records by id."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ratiocore.arrays import Floats, Ints
from ratiocore.settings import PREVIOUS, Plan, earlier_terms

NOT_REPORTED = ("imputed", "E")
"""How an earlier result marks an imputed value, in words or in SDMX's code."""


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
