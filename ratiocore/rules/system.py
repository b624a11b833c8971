"""Every rule on a record's amounts, as one system of linear equalities and inequalities."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ratiocore.arrays import Flags, Floats, Ints
from ratiocore.settings.conditions import Condition

NOISE = 1e-14
"""A difference this small beside a rule's amounts comes from binary arithmetic."""


@dataclass(frozen=True)
class RuleSystem:
    """`lower[r] <= coefficients[r] @ x <= upper[r]`, in the records where rule r applies.

    Signs and constant bounds are rules too. Beside a system go `values`, of columns x records with
    NaN for a gap, and `applies`, of rules x records, or None where every rule applies everywhere.
    """

    columns: tuple[str, ...]
    names: tuple[str, ...]
    """Each rule as the user would read it."""
    coefficients: Floats
    """Rules x columns."""
    lower: Floats
    """-inf where open; equal to `upper` for an equality."""
    upper: Floats
    tolerance: Floats
    """A reported record passes a rule if it is within this."""
    read_only: frozenset[str] = frozenset()
    """The columns that are no targets. Where one is blank, the rules that name it bind nothing."""
    conditions: tuple[Condition | None, ...] = ()
    """By rule; may be left empty if no rule has one."""

    @property
    def equalities(self) -> Flags:
        return np.asarray(self.lower == self.upper)

    @property
    def totals(self) -> Ints:
        """By rule, the column that is the sum of the others, or -1.

        It is the one term whose sign differs: in "profit = revenue - costs", revenue.
        """
        totals = np.full(len(self.names), -1)
        for rule in np.flatnonzero(self.equalities):
            sides = (np.flatnonzero(sign * self.coefficients[rule] > 0) for sign in (1, -1))
            fewer, more = sorted(sides, key=len)
            if len(fewer) == 1 < len(more):
                totals[rule] = fewer[0]
        return totals

    @property
    def only_signs(self) -> bool:
        """Whether all that it asks is that some columns are not negative."""
        single = np.count_nonzero(self.coefficients, axis=1) == 1
        at_least_zero = (self.lower == 0) & (self.upper == np.inf)
        return bool((single & at_least_zero & (self.coefficients.sum(axis=1) > 0)).all())

    def columns_of(self, rule: int) -> Ints:
        return np.flatnonzero(self.coefficients[rule])

    def condition_of(self, rule: int) -> Condition | None:
        return self.conditions[rule] if self.conditions else None

    def applies(self, amounts: Mapping[str, Floats], texts: Mapping[str, Any]) -> Flags | None:
        """Rules x records, from the columns that the conditions name."""
        met = {when: when.met(amounts, texts) for when in set(self.conditions) if when}
        if not met:
            return None
        always = np.ones_like(next(iter(met.values())))
        return np.array([met[when] if when else always for when in self.conditions])
