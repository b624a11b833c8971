"""Make imputed values agree with their bounds and balance rules. Reported values never move."""

from collections.abc import Sequence

import numpy as np

from ratiocore.arrays import Flags, Floats
from ratiocore.results.steps import Action
from ratiocore.rules.narrowing import narrow, terms
from ratiocore.rules.sheet import Sheet
from ratiocore.settings.plan import Balance

NOISE = 1e-13
"""A difference this small beside the amounts comes from binary arithmetic."""


def _all(flags: list[Flags]) -> Flags:
    return np.asarray(np.logical_and.reduce(flags))


def _solved(sheet: Sheet, balance: Balance, column: str) -> Floats:
    return np.asarray(sum(sign * sheet.values[name] for name, sign in terms(balance, column)))


def noise(sheet: Sheet, balance: Balance) -> Floats:
    return np.asarray(NOISE * np.nansum([np.abs(sheet.values[c]) for c in balance.columns], axis=0))


def shortfall(sheet: Sheet, balance: Balance) -> Floats:
    """The total less the parts."""
    return sheet.values[balance.total] - _solved(sheet, balance, balance.total)


def _fixed(sheet: Sheet, column: str) -> Flags:
    return sheet.known(column) & ~sheet.free[column]


def _allowed(sheet: Sheet, balance: Balance, column: str, values: Floats) -> Flags:
    (low, high), slack = sheet.limits(column, firm=True), noise(sheet, balance)
    return (values >= low - slack) & (values <= high + slack)


def _tidy(sheet: Sheet, balance: Balance, column: str, where: Flags) -> None:
    """Remove binary noise. The rule comes before rounding, so nothing more is removed."""
    values, slack = sheet.values[column], noise(sheet, balance)
    sheet.round(column, where & (np.abs(sheet.rounded(column, values) - values) <= slack))
    nearly_zero = where & (values != 0) & (np.abs(values) <= slack)
    sheet.step(column, nearly_zero, "rounding", Action.SET, 0.0)


def _derive(sheet: Sheet, balance: Balance, column: str, where: Flags, method: str) -> None:
    """Replace the column by what the rule makes of the others, and fix it there."""
    if not where.any():
        return
    sheet.restart(column, where, method)
    for place, (name, sign) in enumerate(terms(balance, column)):
        action = Action.ADD if place else Action.SET
        sheet.step(column, where, "deduction", action, sheet.values[name], sign, name)
    _tidy(sheet, balance, column, where)
    sheet.pass_suspicion(column, where, balance.columns)
    sheet.free[column][where] = False


def _deduce_zeros(sheet: Sheet, balance: Balance, method: str) -> bool:
    """Where the fixed parts use up the total, or more, parts that cannot be negative are all 0."""
    used = sum(np.where(sheet.free[p], 0, sheet.values[p]) for p in balance.parts)
    spent = _fixed(sheet, balance.total)
    spent &= sheet.values[balance.total] - used <= noise(sheet, balance)
    spent &= _all([~sheet.free[p] | (sheet.limits(p, firm=True)[0] == 0) for p in balance.parts])
    found = False
    for part in balance.parts:
        if (where := spent & sheet.free[part]).any():
            sheet.restart(part, where, method)
            note = f"the other parts use up {balance.total}"
            sheet.step(part, where, "deduction", Action.SET, 0.0, note=note)
            sheet.free[part][where], found = False, True
    return found


def _deduce(sheet: Sheet, balances: Sequence[Balance], method: str) -> None:
    """Fill every cell that the rules determine from fixed cells, until none is left."""
    found = True
    while found:
        found = False
        for balance in balances:
            for column in balance.columns:
                others = _all([_fixed(sheet, name) for name, _ in terms(balance, column)])
                where = sheet.free[column] & others
                where &= _allowed(sheet, balance, column, _solved(sheet, balance, column))
                _derive(sheet, balance, column, where, method)
                found |= bool(where.any())
            found |= _deduce_zeros(sheet, balance, method)


def _attainable(sheet: Sheet, balance: Balance) -> Flags:
    """Where the free parts can reach the total within their bounds."""
    least, most = (
        sum(np.where(sheet.free[p], sheet.limits(p)[end], sheet.values[p]) for p in balance.parts)
        for end in (0, 1)
    )
    total, slack = sheet.values[balance.total], noise(sheet, balance)
    return np.asarray((least <= total + slack) & (total - slack <= most))


def _fill_last_part(sheet: Sheet, balance: Balance, where: Flags) -> None:
    """A part that no model could fill takes what the others leave of the total."""
    for part in balance.parts:
        last = where & sheet.free[part] & ~sheet.known(part)
        last &= ~np.isnan(_solved(sheet, balance, part))
        _derive(sheet, balance, part, last, "balance")
        sheet.free[part][last] = True
        sheet.confine(part, last)


def _prorate(sheet: Sheet, balance: Balance, where: Flags) -> None:
    """Share the shortfall among the free parts by size; a part at its bound drops out."""
    note = str(balance)

    def movable(part: str, missing: Floats) -> Flags:
        (low, high), values = sheet.limits(part), sheet.values[part]
        room = np.where(missing > 0, values < high, values > low)
        worth_it = np.abs(missing) > noise(sheet, balance)  # which shrinks with the parts
        return np.asarray(where & sheet.free[part] & room & worth_it)

    for _ in balance.columns:
        missing = shortfall(sheet, balance)
        moves = np.array([movable(part, missing) for part in balance.parts])
        sizes = np.where(moves, np.abs([sheet.values[part] for part in balance.parts]), 0)
        sizes = np.where(sizes.sum(axis=0) > 0, sizes, moves)
        shares = np.divide(sizes, sizes.sum(axis=0), out=np.zeros(sizes.shape), where=sizes > 0)
        for part, share in zip(balance.parts, shares, strict=True):
            sheet.step(part, share > 0, "prorating", Action.ADD, missing, share, note)
            sheet.confine(part, where & sheet.free[part])
            sheet.pass_suspicion(part, share > 0, balance.columns)

    # What rounding left over goes to the largest part that can take it.
    sizes = np.abs([sheet.values[part] for part in balance.parts])
    for turn in np.argsort(-sizes, axis=0, kind="stable"):
        missing = shortfall(sheet, balance)
        for place, part in enumerate(balance.parts):
            takes = movable(part, missing) & (turn == place)
            takes &= _allowed(sheet, balance, part, sheet.values[part] + missing)
            sheet.step(part, takes, "prorating", Action.ADD, missing, note=note)
            _tidy(sheet, balance, part, takes)


def _close(sheet: Sheet, balance: Balance, where: Flags) -> bool:
    """Make the rule hold in these records, and fix its cells there. True if any was free."""
    where = where & np.logical_or.reduce([sheet.free[column] for column in balance.columns])
    if not where.any():
        return False
    total = balance.total
    narrow(sheet)
    sheet.confine(total, where & sheet.free[total])
    _fill_last_part(sheet, balance, where & (sheet.free[total] | _attainable(sheet, balance)))
    summed = _solved(sheet, balance, total)
    differs = ~(np.abs(shortfall(sheet, balance)) <= noise(sheet, balance))
    adds_up = where & sheet.free[total] & _allowed(sheet, balance, total, summed)
    _derive(sheet, balance, total, adds_up & differs, "balance")
    where &= _all([sheet.known(column) for column in balance.columns])
    where &= _attainable(sheet, balance)
    _prorate(sheet, balance, where)
    for column in balance.columns:
        sheet.free[column][where] = False
    return bool(where.any())


def _confine_all(sheet: Sheet) -> None:
    """A bound may be another imputed value, so go round once for each target."""
    for column in [*sheet.imputed] * len(sheet.imputed):
        sheet.confine(column, sheet.free[column])


def reconcile(sheet: Sheet) -> None:
    totals = {balance.total for balance in sheet.balances}
    # Inner balances first: those with the fewest totals among their parts.
    balances = sorted(sheet.balances, key=lambda b: len(totals.intersection(b.parts)))
    _deduce(sheet, balances, "deduced")
    _confine_all(sheet)

    def close_under_fixed_totals() -> None:
        for balance in [*balances] * len(balances):
            if _close(sheet, balance, _fixed(sheet, balance.total)):
                _deduce(sheet, balances, "balance")

    # A reported total binds its parts, so it comes before any total that was itself imputed.
    close_under_fixed_totals()
    for balance in balances:
        if _close(sheet, balance, sheet.free[balance.total].copy()):
            _deduce(sheet, balances, "balance")
            close_under_fixed_totals()
    narrow(sheet)  # not before prorating, which is to keep the models' proportions
    _confine_all(sheet)
