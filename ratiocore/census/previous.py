"""Last period's amounts, matched to this period's records by id."""

from collections.abc import Callable, Iterable, MutableMapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ratiocore.arrays import Floats, Ints
from ratiocore.census.arranging import sort_ids
from ratiocore.census.carrying import Carried, taken_up
from ratiocore.census.records import Census
from ratiocore.errors import InputError, Remark
from ratiocore.names import NEXT, PREVIOUS, carried_for, earlier_terms
from ratiocore.settings.plan import Plan

NOT_REPORTED = ("imputed", "corrected", "E")
"""How an earlier result marks an imputed value, in words or in SDMX's code."""

LEAST_PAIRS = 30
MOST_PAIRS = 50_000
LEAST_CORRELATION = 0.3
"""Within domains, a business's own history gives over 0.8, and a stranger's gives 0."""

LEAST_COMPARED, MOST_UNCHANGED = 20, 0.9

PREDICTS_NOTHING = (
    "Last period is not used: the amounts that it has under each id bear no relation to this "
    "period's. The ids seem to have been reassigned. Give both periods the same ids."
)


def earlier_columns(plan: Plan) -> list[str]:
    """The columns of last period that are of use, if it has them."""
    own = [column for column in plan.columns if not column.startswith(NEXT)]
    return list(dict.fromkeys([*own, *required_columns(plan)]))


def required_columns(plan: Plan) -> list[str]:
    """The columns of last period that the plan names."""
    return list(dict.fromkeys(term for name in plan.amounts for term in earlier_terms(name)))


def match(ids: pa.ChunkedArray, earlier_ids: pa.ChunkedArray) -> Ints:
    """Each record's row in last period, or -1 for a new business."""
    earlier = earlier_ids.cast(ids.type).combine_chunks()
    return np.asarray(pc.index_in(ids, value_set=earlier).fill_null(-1).to_numpy())


def own_ratios(plan: Plan) -> list[str]:
    """The predictors of the form `previous.y/x`."""
    return [name for name in plan.amounts if len(earlier_terms(name)) == 2]


def own_ratio(name: str, amount: Callable[[str], Floats]) -> Floats:
    """`previous.y/x`: the business's own earlier y/x, times this period's x."""
    y, x = earlier_terms(name)
    earlier_y, earlier_x, now_x = amount(PREVIOUS + y), amount(PREVIOUS + x), amount(x)
    usable = (earlier_x > 0) & (now_x > 0)
    return np.where(usable, earlier_y * now_x, np.nan) / np.where(usable, earlier_x, 1)


def _correlation(blocks: Ints, now: Floats, earlier: Floats) -> float:
    """Of the ranks, each less its block's mean. NaN where there are too few pairs to tell."""
    both = (now > 0) & (earlier > 0)
    block = np.unique(blocks[both], return_inverse=True)[1]
    counts = np.bincount(block)
    if len(block) - len(counts) < LEAST_PAIRS:
        return np.nan
    # Ranks, so that a few amounts in the wrong unit decide nothing.
    ranks = (pd.Series(values[both]).rank().to_numpy() for values in (now, earlier))
    a, b = (rank - (np.bincount(block, rank) / counts)[block] for rank in ranks)
    spread = np.sqrt((a * a).sum() * (b * b).sum())
    return float((a * b).sum() / spread) if spread else np.nan


def _predicts_nothing(census: Census) -> bool:
    """Whether no amount follows its own value of last period, as when the ids were reassigned."""
    positions = np.arange(0, len(census), len(census) // MOST_PAIRS + 1)
    blocks, amounts = census.block_of(positions), census.amounts
    correlations = [
        _correlation(blocks, amounts[column][positions], amounts[PREVIOUS + column][positions])
        for column in amounts
        if PREVIOUS + column in amounts
    ]
    return bool(np.fmax.reduce([np.nan, *correlations]) < LEAST_CORRELATION)


def _share_matched(matched: Ints) -> Remark:
    count = int(np.count_nonzero(matched >= 0))
    message = f"{count / len(matched):.1%} of the records are matched in last period by id."
    if not count:
        message = "No id is found in `previous`. Ids are text: 007 is not 7."
    return Remark("matched in last period", message, None, count, 2 * count < len(matched))


def _repeats(column: str, now: Floats, earlier: Floats) -> list[Remark]:
    compared = np.count_nonzero((now > 0) & (earlier > 0))
    same = int(np.count_nonzero((now > 0) & (now == earlier)))
    if compared < LEAST_COMPARED or same <= MOST_UNCHANGED * compared:
        return []
    message = (
        f"{same / compared:.0%} of the amounts equal last period's. Check that `previous` is not "
        "this period again."
    )
    return [Remark("differs from last period", message, column, same)]


@dataclass(frozen=True)
class LastPeriod:
    source: str  # how messages name it
    ids: pa.ChunkedArray
    amounts: Iterable[tuple[str, Floats]]  # by its own rows, NaN where they were not reported
    carried: Iterable[Carried] = ()
    is_linked: bool = False  # it is named by a link that each run moves, such as runs/latest

    @classmethod
    def empty(cls, plan: Plan) -> "LastPeriod":
        """For the first of several periods."""
        amounts = [(column, np.empty(0)) for column in required_columns(plan)]
        return cls("", pa.chunked_array([[]], pa.string()), amounts)


def _carry(
    amounts: MutableMapping[str, Floats], carried: Carried, matched: Ints, plan: Plan
) -> list[Remark]:
    taken, name = taken_up(carried, matched, amounts, plan), PREVIOUS + carried.column
    if not (count := int(np.count_nonzero(taken.periods > 0))):
        return []
    amounts[name] = np.where(np.isnan(taken.values), amounts[name], taken.values)
    amounts[carried_for(name)] = taken.periods
    message = (
        f"In {count:,} records, last period's value was itself imputed, and is carried forward. "
        f"The most periods in a row are {np.nanmax(taken.periods):.0f}."
    )
    return [Remark("reported in last period", message, carried.column, count, False)]


def add_last_period(
    census: Census,
    amounts: MutableMapping[str, Floats],
    ids: pa.ChunkedArray,
    earlier: LastPeriod,
    plan: Plan,
) -> list[Remark]:
    """Put `previous.<column>` into `amounts`, which are the census's own. `ids` are by row."""
    if not len(earlier.ids):
        amounts.update({PREVIOUS + c: np.full(len(census), np.nan) for c, _ in earlier.amounts})
        return []
    try:
        sort_ids(earlier.ids)
    except InputError as error:
        raise InputError(f"{earlier.source}: {error}") from None
    matched = match(ids, earlier.ids)[census.rows]
    remarks, added = [_share_matched(matched)], []
    for column, values in earlier.amounts:
        amounts[PREVIOUS + column] = carried = np.append(values, np.nan)[matched]
        added.append(PREVIOUS + column)
        if column in plan.targets:
            remarks += _repeats(column, census.amounts[column], carried)
    repeated = {remark.column for remark in remarks[1:]}
    if (
        earlier.is_linked
        and repeated
        and repeated == {t for t in plan.targets if PREVIOUS + t in added}
    ):
        raise InputError(
            "`previous` is a link that has moved on to a run of this same period, "
            f"{earlier.source}. Name the folder of last period's run."
        )
    if not _predicts_nothing(census):
        for imputed in earlier.carried:
            remarks += _carry(amounts, imputed, matched, plan)
        return remarks
    for name in added:
        amounts[name] = np.full(len(census), np.nan)
    return [Remark("last period predicts", PREDICTS_NOTHING)]
