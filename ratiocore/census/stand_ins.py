"""Values that predict in place of a column's own. They never donate."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ratiocore.arrays import Floats, Ints


class StandIns(NamedTuple):
    positions: Ints
    values: Floats

    def within(self, first: int, last: int) -> "StandIns":
        kept = (self.positions >= first) & (self.positions <= last)
        return StandIns(self.positions[kept], self.values[kept])

    def put_in(self, column: Floats) -> Floats:
        """A copy of the column with them."""
        column = column.copy()
        column[self.positions] = self.values
        return column


@dataclass(frozen=True)
class WithStandIns(Mapping[str, Floats]):
    """Amounts with their stand-ins. A column is copied when it is first read whole."""

    amounts: Mapping[str, Floats]
    stand_ins: Mapping[str, StandIns]
    copies: dict[str, Floats] = field(default_factory=dict)

    def __getitem__(self, name: str) -> Floats:
        if name not in self.stand_ins:
            return self.amounts[name]
        if name not in self.copies:
            self.copies[name] = self.stand_ins[name].put_in(self.amounts[name])
        return self.copies[name]

    def __contains__(self, name: object) -> bool:
        return name in self.amounts

    def __iter__(self) -> Iterator[str]:
        return iter(self.amounts)

    def __len__(self) -> int:
        return len(self.amounts)

    def at(self, name: str, positions: Ints) -> Floats:
        """At some sorted positions."""
        values = self.amounts[name].take(positions)
        if (own := self.stand_ins.get(name)) and len(positions):
            near = own.within(positions[0], positions[-1])
            places = np.searchsorted(positions, near.positions)
            there = positions[places] == near.positions
            values[places[there]] = near.values[there]
        return values
