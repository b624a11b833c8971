"""The columns that may name a record's period, and the record of the period before."""

from collections.abc import Iterator, Sequence

import numpy as np

from ratiocore.arrays import Ints
from ratioflow.intake.load.period_order import NoOrderError, NoStartError, Order, orders_of
from ratioflow.intake.propose import hints
from ratioflow.intake.propose.columns import YEAR, Sampled, combined

MOST_PERIODS = 400
PARTS_OF_A_YEAR = (4, 12)


def possible_periods(columns: Sequence[Sampled]) -> Iterator[list[Sampled]]:
    """A year with its months or quarters, or one column alone."""
    repeated = [c for c in columns if c.distinct <= MOST_PERIODS and c.repeats >= 3]
    parts = [c for c in repeated if not c.is_time and (_counts_parts(c) or c.called(hints.PERIOD))]
    for year in (column for column in repeated if column.share(YEAR) == 1):
        yield from ([year, part] for part in parts if part.distinct > 1)
    yield from ([c] for c in repeated if c.distinct > 1 and (c.is_time or c in parts))


def _counts_parts(column: Sampled) -> bool:
    """1 to 12, or 1 to 4, about equally often."""
    numbered = np.array_equal(np.sort(column.numbers), np.arange(column.distinct) + 1)
    return column.distinct in PARTS_OF_A_YEAR and numbered and _even(column.counts)


def _even(counts: Ints) -> bool:
    return bool(counts.min() > counts.max() / 2)


def in_blocks(period: Sequence[Sampled]) -> bool:
    """Whether the file is dated, and holds one period after another, each about as long."""
    periods = combined(period)
    once_each = np.count_nonzero(np.diff(periods)) == periods.max()
    return period[0].is_time and once_each and _even(np.bincount(periods))


def _orders(period: Sequence[Sampled], year_starts: int | None = None) -> list[Order]:
    firsts = np.unique(combined(period), return_index=True)[1]
    names = ["-".join(c.texts[c.which[n]] for c in period) for n in firsts]
    return orders_of(names, [column.name for column in period], year_starts)


def needs_start(period: Sequence[Sampled]) -> bool:
    """Whether a run must be told when the year starts."""
    try:
        _orders(period)
    except NoOrderError as fault:
        return isinstance(fault, NoStartError)
    return False


def in_time(period: Sequence[Sampled]) -> Ints | None:
    """The place in time of each record's period; None if a run could not order them."""
    if any(column.filled < 1 for column in period):
        return None
    try:
        # Any start will do for choosing predictors: it changes one pair of neighbours.
        orders = _orders(period, 1 if needs_start(period) else None)
    except NoOrderError:
        return None
    return np.array([sorted(orders).index(order) for order in orders])[combined(period)]


def records_before(ids: Ints, times: Ints) -> Ints:
    """For each record, that of the same business in the period before; -1 if there is none."""
    keys = list(zip(ids.tolist(), times.tolist(), strict=True))
    places = {key: n for n, key in enumerate(keys)}
    return np.array([places.get((id, time - 1), -1) for id, time in keys])
