"""Finds the columns that tell records apart, and the period of a file that holds several."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations

from ratiocore.arrays import Ints
from ratioflow.intake.propose import hints
from ratioflow.intake.propose.columns import Sampled, combined
from ratioflow.intake.propose.periods import in_blocks, in_time, possible_periods, records_before

MOST_CANDIDATES = 10
NEARLY = 0.9


@dataclass(frozen=True)
class Key:
    columns: list[Sampled]
    period: list[Sampled] = field(default_factory=list)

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
        keys = combined([*self.columns, *self.period])
        return len(keys) - int(keys.max()) - 1

    @cached_property
    def before(self) -> Ints | None:
        """Each record's own in the period before. None without periods that show their order."""
        times = in_time(self.period) if self.period else None
        return None if times is None else records_before(combined(self.columns), times)


def find_key(
    others: Sequence[Sampled], first: Sampled, whole: bool, stated: list[Sampled]
) -> Key | None:
    """`others` are the columns that are no amounts, and `first` is the file's first column."""
    filled = [c for c in others if c.filled > NEARLY and (c.whole or not c.numeric)]
    periods = list(possible_periods(filled))
    if stated:
        repeated = Key(stated).repeated
        panels = (Key(stated, period) for period in periods)
        key: Key | None = next((k for k in panels if k.repeated < repeated / 100), Key(stated))
    else:
        candidates = [column for column in filled if column.distinct > 1 and not column.is_time]
        candidates = sorted(candidates, key=lambda c: not c.called(hints.ID))[:MOST_CANDIDATES]
        candidates.sort(key=others.index)
        dates = [period[0] for period in periods]
        key = _panel(candidates, periods, whole) or _id(candidates, dates, first)
    if key and not key.period and not whole:
        # A sample of one period after another may hold no business twice.
        blocks = (p for p in periods if in_blocks(p) and not {*p} & {*key.columns})
        return Key(key.columns, next(blocks, []))
    return key


def _panel(
    candidates: Sequence[Sampled], periods: Sequence[list[Sampled]], whole: bool
) -> Key | None:
    """A key that comes once in each period. A long file may number its lines as well."""
    repeating = [column for column in candidates if column.distinct < len(column.which)]
    # A sample of a large file shows few of a key's returns, and they count only if nothing else
    # tells the records apart.
    few_will_do = not whole and len(repeating) == len(candidates)
    for period in periods:
        records, count = len(period[0].which), int(combined(period).max()) + 1
        for columns in _sets([column for column in repeating if column not in period], 1, 2):
            returns = Key(columns).repeated
            # A year of founding and a postcode are unique too, but few of their pairs exist.
            dense = records >= 0.3 * (records - returns) * count and returns > 0.2 * records
            enough = dense or (few_will_do and len(columns) == 1 and returns >= 10)
            if enough and Key(columns, period).repeated <= 0.01 * returns:
                return Key(columns, period)
    return None


def _id(candidates: Sequence[Sampled], dates: Sequence[Sampled], first: Sampled) -> Key | None:
    def merit(column: Sampled) -> tuple[bool, bool, bool, bool]:
        worded = column.share(r".*\s.*") > 0.1  # a name is a poor id
        return not worded, column.called(hints.ID), column is first, column.one_width

    records = len(first.which)
    unique = [column for column in candidates if column.distinct == records]
    leading = [column for column in candidates if column is first or column.called(hints.ID)]
    best = max(unique, key=merit, default=None)
    if best and best in leading and merit(best)[0]:
        return Key([best])
    nearly = max((c for c in leading if c.distinct > NEARLY * records), key=merit, default=None)
    for columns in _sets([c for c in [*candidates, *dates] if c not in unique], 2, 3):
        # Any column tells a few repeated lines apart by chance, and they must not pass.
        by_chance = nearly in columns and not all(c is nearly or _counter(c) for c in columns)
        led = best is None or any(column in leading for column in columns)
        if led and not by_chance and not Key(columns).repeated:
            return Key(columns)
    single = nearly if nearly and nearly.called(hints.ID) else best or nearly
    return Key([single]) if single else None


def _sets(columns: Sequence[Sampled], fewest: int, most: int) -> Iterator[list[Sampled]]:
    """The smallest first, and then those that stand furthest left, as keys usually do."""
    columns = list(dict.fromkeys(columns))
    for size in range(fewest, most + 1):
        for places in sorted(combinations(range(len(columns)), size), key=max):
            yield [columns[n] for n in places]


def _counter(column: Sampled) -> bool:
    """Plant 1, 2, 3 of a firm: where most firms have one plant, most records have one value."""
    return column.called(hints.ID) or bool(column.counts.max() > 0.8 * len(column.which))
