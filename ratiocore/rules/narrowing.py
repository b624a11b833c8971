"""The range that all the rules together leave for each free cell.

If salary ≤ expenditure, a reported salary is a floor for an imputed expenditure; and a part cannot
exceed what the fixed parts leave of their total. Such limits are passed from rule to rule.
"""

import numpy as np

from ratiocore.arrays import Floats
from ratiocore.results.steps import Action, apply
from ratiocore.rules.sheet import Sheet
from ratiocore.settings.plan import Balance

DIGITS = 14
"""Beyond this many digits of a record's largest amount, a sum is binary noise."""


def terms(balance: Balance, column: str) -> list[tuple[str, float]]:
    """The rule, solved for one of its columns: each other column and its sign."""
    if column == balance.total:
        return [(part, 1.0) for part in balance.parts]
    return [(balance.total, 1.0), *((part, -1.0) for part in balance.parts if part != column)]


def narrow(sheet: Sheet) -> None:
    """Set `sheet.implied`. Where the rules contradict each other, they imply nothing."""
    low: dict[str, Floats] = {}
    high: dict[str, Floats] = {}
    for name, values in sheet.values.items():
        own = sheet.own_limits(name, firm=True)
        low[name], high[name] = (np.where(sheet.free[name], end, values) for end in own)

    def limit(name: str, least: Floats | float, most: Floats | float) -> None:
        low[name] = np.where(sheet.free[name], np.fmax(low[name], least), low[name])
        high[name] = np.where(sheet.free[name], np.fmin(high[name], most), high[name])

    pairs: list[tuple[object, object]] = [(name, sheet.rules[name].max) for name in low]
    pairs += [(sheet.rules[name].min, name) for name in low]
    for _ in low:
        for lesser, greater in pairs:
            if isinstance(lesser, str) and isinstance(greater, str) and {lesser, greater} <= {*low}:
                limit(lesser, -np.inf, high[greater])
                limit(greater, low[lesser], np.inf)
        for balance in sheet.balances:
            for name in balance.columns:
                others = terms(balance, name)
                least = sum(low[c] if sign > 0 else -high[c] for c, sign in others)
                most = sum(high[c] if sign > 0 else -low[c] for c, sign in others)
                limit(name, least, most)

    largest = np.fmax.reduce(np.abs(list(sheet.values.values())), initial=0.0)
    decimals = DIGITS - np.ceil(np.log10(np.where(largest > 0, largest, 1)))
    ends = {n: [apply(Action.ROUND, e[n], decimals, decimals) for e in (low, high)] for n in low}
    possible = np.all([least <= most for least, most in ends.values()], axis=0)
    for name, (lower, upper) in ends.items():
        sheet.implied[name] = np.where(possible, lower, np.nan), np.where(possible, upper, np.nan)
