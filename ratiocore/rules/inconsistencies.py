"""The completed records that still break a rule."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ratiocore.arrays import Floats, Ints
from ratiocore.census.edits import fails, not_applicable
from ratiocore.census.records import Census
from ratiocore.results.tables import stacked
from ratiocore.rules.balances import noise, shortfall
from ratiocore.rules.sheet import Sheet


@dataclass(frozen=True)
class Inconsistency:
    """Records that break a rule. The difference is NaN where a gap prevents the check."""

    target: str
    positions: Ints
    difference: Floats


def find_inconsistencies(sheet: Sheet) -> list[Inconsistency]:
    found = []
    for balance in sheet.balances:
        difference = shortfall(sheet, balance)
        broken = ~(np.abs(difference) <= noise(sheet, balance))
        found.append(Inconsistency(str(balance), sheet.positions[broken], difference[broken]))
    for name, values in sheet.values.items():
        target = sheet.rules[name]
        present = (sheet.cells[name] >= 0) | ~np.isnan(sheet.census.amounts[name])
        present &= ~not_applicable(sheet.census, target)
        for limit, sign, word in ((target.min, -1, "≥"), (target.max, 1, "≤")):
            if limit is not None:
                excess = values - sheet.bound(limit)
                broken = present & (sign * excess > 0)
                text = f"{name} {word} {limit if isinstance(limit, str) else f'{limit:.15g}'}"
                found.append(Inconsistency(text, sheet.positions[broken], excess[broken]))
        if target.condition:  # it can turn out false once its own column is imputed
            broken = fails(target.condition, sheet.bound(target.condition[0]))
            broken &= (sheet.cells[name] >= 0) & (np.abs(values) > 0)
            text = f"{name} only if {target.applies_if}"
            found.append(Inconsistency(text, sheet.positions[broken], values[broken]))
    return found


def inconsistencies_table(census: Census, found: list[Inconsistency]) -> pa.Table:
    parts = [(each.positions, each.target, each.difference) for each in found]
    return stacked(census, {"rule": pa.string(), "difference": pa.float64()}, parts)
