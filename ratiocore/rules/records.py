"""A census's records as the rules see them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from ratiocore.arrays import Flags, Floats, Ints
from ratiocore.census.records import Census
from ratiocore.results.imputations import Imputations
from ratiocore.rules.system import RuleSystem
from ratiocore.settings.plan import Plan
from ratiocore.settings.target import Target

CELLS_AT_ONCE = 250_000


@dataclass(frozen=True)
class RuledRecords:
    """Some records, with the amounts that a system and its conditions name."""

    system: RuleSystem
    targets: list[Target]  # those among the system's columns
    positions: Ints  # sorted
    amounts: Mapping[str, Floats]
    texts: Mapping[str, pd.Categorical]

    @classmethod
    def of(cls, census: Census, plan: Plan, system: RuleSystem, at: Ints | slice) -> Self:
        targets = [target for name, target in plan.targets.items() if name in system.columns]
        conditions = [c for c in (*system.conditions, *(t.condition for t in targets)) if c]
        tested = [name for condition in conditions for name in condition.amounts]
        amounts = {name: census.amounts[name][at] for name in (*system.columns, *tested)}
        texts = {name: census.texts[name][at] for each in conditions for name in each.texts}
        positions = np.arange(*at.indices(len(census))) if isinstance(at, slice) else at
        return cls(system, targets, positions, amounts, texts)

    def filled(self, imputed: Mapping[str, Imputations]) -> Self:
        """With the imputed values in their gaps."""
        amounts = dict(self.amounts)
        for name in amounts.keys() & imputed.keys() if len(self.positions) else ():
            cells, ends = imputed[name].positions, (self.positions[0], self.positions[-1] + 1)
            own = slice(*np.searchsorted(cells, ends))
            amounts[name] = amounts[name].copy()
            amounts[name][self._places(cells[own])] = imputed[name].value[own]
        return replace(self, amounts=amounts)

    def _places(self, positions: Ints) -> Ints:
        first, unbroken = (
            self.positions[0],
            self.positions[-1] - self.positions[0] < len(self.positions),
        )
        return positions - first if unbroken else np.searchsorted(self.positions, positions)

    @cached_property
    def absent(self) -> dict[str, Flags]:
        """For each target with `applies_if`, where that is false."""
        return {
            target.name: ~target.condition.met(self.amounts, self.texts)
            for target in self.targets
            if target.condition
        }

    def column(self, name: str) -> Floats:
        """A blank that does not apply adds nothing to a sum."""
        amounts = self.amounts[name]
        return (
            np.where(self.absent[name] & np.isnan(amounts), 0, amounts)
            if name in self.absent
            else amounts
        )

    @property
    def values(self) -> Floats:
        return np.array([self.column(name) for name in self.system.columns])

    @property
    def applies(self) -> Flags | None:
        return self.system.applies(self.amounts, self.texts)


def in_chunks(census: Census, system: RuleSystem) -> list[slice]:
    """All positions, in stretches whose amounts fit the processor's cache."""
    size = max(CELLS_AT_ONCE // len(system.columns), 20_000)
    return [slice(start, start + size) for start in range(0, len(census), size)]
