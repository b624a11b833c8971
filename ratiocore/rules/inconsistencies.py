"""The completed records that still break a rule."""

from dataclasses import dataclass

import numpy as np

from ratiocore.arrays import Floats, Ints
from ratiocore.census.edits import fails, not_applicable
from ratiocore.rules.balances import noise, shortfall
from ratiocore.rules.sheet import Sheet


@dataclass(frozen=True)
class Inconsistency:
    """Records that break a rule. The difference is NaN where a gap prevents the check."""

    rule: str
    positions: Ints
    difference: Floats


def find_inconsistencies(sheet: Sheet) -> list[Inconsistency]:
    found = []
    for balance in sheet.balances:
        difference = shortfall(sheet, balance)
        broken = ~(np.abs(difference) <= noise(sheet, balance))
        found.append(Inconsistency(str(balance), sheet.positions[broken], difference[broken]))
    for name, values in sheet.values.items():
        rule = sheet.rules[name]
        present = (sheet.cells[name] >= 0) | ~np.isnan(sheet.census.amounts[name])
        present &= ~not_applicable(sheet.census, rule)
        for limit, sign, word in ((rule.min, -1, "≥"), (rule.max, 1, "≤")):
            if limit is not None:
                excess = values - sheet.bound(limit)
                broken = present & (sign * excess > 0)
                text = f"{name} {word} {limit if isinstance(limit, str) else f'{limit:.15g}'}"
                found.append(Inconsistency(text, sheet.positions[broken], excess[broken]))
        if rule.condition:  # it can turn out false once its own column is imputed
            broken = fails(rule.condition, sheet.bound(rule.condition[0]))
            broken &= (sheet.cells[name] >= 0) & (np.abs(values) > 0)
            text = f"{name} only if {rule.applies_if}"
            found.append(Inconsistency(text, sheet.positions[broken], values[broken]))
    return found
