"""Finds the columns that tell records apart, and the period of a file that holds several."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

from ratioflow.intake.propose import hints
from ratioflow.intake.propose.columns import Sampled, combined

MOST_CANDIDATES = 10
MOST_PERIODS = 400
NEARLY = 0.9


@dataclass(frozen=True)
class Key:
    columns: list[Sampled]
    period: Sampled | None = None

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def widest(self) -> int:
        """The most distinct values that one of its columns has."""
        return max(column.distinct for column in self.columns)

    @property
    def repeated(self) -> int:
        """Records whose key another record has before them."""
        keys = combined([*self.columns, *([self.period] if self.period else [])])
        return len(keys) - int(keys.max()) - 1


def find_key(
    others: Sequence[Sampled], first: Sampled, whole: bool, stated: list[Sampled]
) -> Key | None:
    """`others` are the columns that are no amounts, and `first` is the file's first column."""
    records = len(first.which)
    filled = [c for c in others if c.filled > NEARLY and (c.whole or not c.numeric)]
    times = [column for column in filled if is_period(column)]
    if stated:
        repeated = Key(stated).repeated
        panels = (Key(stated, period) for period in times)
        return next((key for key in panels if key.repeated < repeated / 100), Key(stated))
    candidates = [c for c in filled if c.distinct > 1 and not c.is_time]
    candidates = sorted(candidates, key=lambda c: not c.called(hints.ID))[:MOST_CANDIDATES]
    candidates.sort(key=others.index)

    def merit(column: Sampled) -> tuple[bool, bool, bool, bool]:
        worded = column.share(r".*\s.*") > 0.1  # a name is a poor id
        return not worded, column.called(hints.ID), column is first, column.one_width

    unique = [column for column in candidates if column.distinct == records]
    best = max(unique, key=merit, default=None)
    # A long file may number its lines as well, so a unique column does not rule out periods.
    for period in times:
        rest = [c for c in candidates if c is not period and c not in unique]
        if panel := _panel(rest, period, whole or best is not None):
            return panel
    if best and merit(best)[0] and any(merit(best)[1:3]):
        return Key([best])
    leading = [c for c in candidates if c is first or c.called(hints.ID)]
    nearly = max((c for c in leading if c.distinct > NEARLY * records), key=merit, default=None)
    for columns in _sets([c for c in [*candidates, *times] if c not in unique], 2, 3):
        # Any column tells a few repeated lines apart by chance, and they must not pass.
        by_chance = nearly in columns and not all(c is nearly or _counter(c) for c in columns)
        led = best is None or any(column in leading for column in columns)
        if led and not by_chance and not Key(columns).repeated:
            return Key(columns)
    single = nearly if nearly and nearly.called(hints.ID) else best or nearly
    return Key([single]) if single else None


def is_period(column: Sampled) -> bool:
    timed = column.is_time or column.called(hints.PERIOD)
    return timed and 1 < column.distinct <= MOST_PERIODS and column.repeats >= 3


def _sets(columns: Sequence[Sampled], fewest: int, most: int) -> Iterator[list[Sampled]]:
    """The smallest first, and then those that stand furthest left, as keys usually do."""
    columns = list(dict.fromkeys(columns))
    for size in range(fewest, most + 1):
        for places in sorted(combinations(range(len(columns)), size), key=max):
            yield [columns[n] for n in places]


def _counter(column: Sampled) -> bool:
    """Plant 1, 2, 3 of a firm: where most firms have one plant, most records have one value."""
    return column.called(hints.ID) or bool(column.counts.max() > 0.8 * len(column.which))


def _panel(candidates: Sequence[Sampled], period: Sampled, recurring: bool) -> Key | None:
    """A key that comes once in each period. A sample of a large file shows few of its returns."""
    for columns in _sets(candidates, 1, 2):
        records, keys = len(period.which), combined(columns)
        returns = records - int(keys.max()) - 1
        # A year of founding and a postcode are unique too, but few of their pairs exist.
        dense = records >= 0.3 * (keys.max() + 1) * period.distinct and returns > 0.2 * records
        lone = len(columns) == 1 and returns >= 10
        if (dense or (lone and not recurring)) and (
            Key(columns, period).repeated <= 0.01 * returns
        ):
            return Key(columns, period)
    return None
