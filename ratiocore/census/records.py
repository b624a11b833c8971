"""The records as arrays, in one fixed order, so that no sum depends on the order of the rows."""

from collections import ChainMap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from ratiocore.arrays import Floats, Ints
from ratiocore.census.ids import Keys
from ratiocore.census.stand_ins import StandIns, WithStandIns
from ratiocore.classification import Classification
from ratiocore.compiled import kernel


@kernel
def _invert(rows: Ints, positions: Ints) -> None:
    for position, row in enumerate(rows):
        positions[row] = position


@dataclass(frozen=True)
class Census(Classification):
    """Every array is by position. Within a block, records stand in the order of their keys."""

    rows: Ints  # the extract's row at each position
    keys: Keys  # a hash of the id
    amounts: Mapping[str, Floats] = field(default_factory=dict)  # NaN is a gap
    weight: Floats | None = None  # the design weight
    weight_name: str = ""
    stratum: Ints | None = None  # a number for each of the design's strata
    texts: Mapping[str, pd.Categorical] = field(default_factory=dict)  # that conditions compare
    likely: dict[str, StandIns] = field(default_factory=dict)  # for values that are probably wrong
    deduced: dict[str, StandIns] = field(default_factory=dict)  # for gaps that the rules determine
    trusted: dict[str, Ints] = field(default_factory=dict)  # positions that a business vouched for
    dropped: Ints = field(default_factory=lambda: np.empty(0, np.int64))  # lines of no business
    barred: dict[str, Ints] = field(default_factory=dict)  # positions that may not donate a column

    def amounts_at(self, column: str, positions: Ints) -> Floats:
        """At some sorted positions. It spares a column with stand-ins its copy."""
        if isinstance(self.amounts, WithStandIns):
            return self.amounts.at(column, positions)
        return self.amounts[column].take(positions)

    def part(self, positions: Ints, columns: Iterable[str] = ()) -> "Census":
        """A census of the records at some sorted positions, with some of their amounts."""
        amounts = {column: self.amounts_at(column, positions) for column in columns}
        weight = None if self.weight is None else self.weight[positions]
        placed = np.searchsorted(positions, self.bounds), self.rows[positions], self.keys[positions]
        return Census(self.levels, *placed, amounts, weight)

    def heads(self, most: int) -> tuple["Census", Ints]:
        """A census of each block's first records, without amounts; and their positions here."""
        sizes = np.minimum(np.diff(self.bounds), most)
        bounds = np.append(0, np.cumsum(sizes))
        positions = np.arange(bounds[-1]) + np.repeat(self.bounds[:-1] - bounds[:-1], sizes)
        return Census(self.levels, bounds, self.rows[positions], self.keys[positions]), positions

    def positions_of(self, rows: Ints | slice) -> Ints:
        """Where the extract's rows stand, in the order given."""
        positions = np.empty_like(self.rows)
        _invert(self.rows, positions)
        return positions[rows]

    def weighted(self, values: Floats, positions: Ints) -> Floats:
        return values if self.weight is None else values * self.weight[positions]

    def weights_at(self, positions: Ints) -> Floats:
        """The design weights, which are 1 in a census."""
        return np.ones(len(positions)) if self.weight is None else self.weight[positions]

    def with_amounts(self, changed: Mapping[str, Floats]) -> "Census":
        """With these columns added or replaced. The others are not read."""
        return replace(self, amounts=ChainMap(dict(changed), self.amounts))  # type: ignore[arg-type]
