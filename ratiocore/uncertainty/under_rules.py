"""Intervals and errors once bounds and balance rules have moved the values."""

import numpy as np

from ratiocore.arrays import Floats
from ratiocore.rules.balances import noise, shortfall
from ratiocore.rules.narrowing import narrow
from ratiocore.rules.sheet import Sheet
from ratiocore.settings.plan import Balance


def _margins(sheet: Sheet, column: str) -> Floats:
    """Rows: the interval's reach below and above the value, the own and the shared error."""
    imputations, cells = sheet.imputed[column], sheet.cells[column]
    below, above = imputations.value - imputations.lower, imputations.upper - imputations.value
    margins = np.array([below, above, imputations.own_error, imputations.shared_error])
    exact = imputations.settled
    if "deduced" in imputations.methods:
        exact = exact | (imputations.method == imputations.methods.index("deduced"))
    margins[:, exact] = 0
    return np.append(margins, np.zeros((4, 1)), axis=1)[:, cells]


def _through(sheet: Sheet, balance: Balance, column: str) -> None:
    """Where a rule holds, a value is as sure as its other terms together, if that is surer."""
    squares, shared = np.zeros((3, len(sheet.positions))), np.zeros(len(sheet.positions))
    for other in balance.columns:
        if other != column:
            below, above, own, common = _margins(sheet, other)
            adds = balance.total in (column, other)
            squares += np.square([below, above, own] if adds else [above, below, own])
            shared += common if adds else -common
    below, above, own = np.sqrt(squares)
    holds = np.abs(shortfall(sheet, balance)) <= noise(sheet, balance)
    surer = ~(_margins(sheet, column)[:2].sum(axis=0) <= below + above)
    where = holds & surer & ~np.isnan(below)
    imputations, cells = sheet.imputed[column], sheet.cells[column][where]
    imputations.lower[cells] = imputations.value[cells] - below[where]
    imputations.upper[cells] = imputations.value[cells] + above[where]
    imputations.own_error[cells], imputations.shared_error[cells] = own[where], shared[where]


def follow_rules(sheet: Sheet) -> None:
    """Keep each interval around its value and within its bounds."""
    for imputations in sheet.imputed.values():
        imputations.lower = np.minimum(imputations.lower, imputations.value)
        imputations.upper = np.maximum(imputations.upper, imputations.value)
    for balance in sheet.balances * len(sheet.balances):
        for column in balance.columns:
            _through(sheet, balance, column)
    # Only reported and settled values limit the truth; an imputed one may itself be off.
    for column, imputations in sheet.imputed.items():
        sheet.free[column] = np.append(~imputations.settled, False)[sheet.cells[column]]
    sheet.implied = {}
    narrow(sheet)
    for column, imputations in sheet.imputed.items():
        low, high = (limit[sheet.cells[column] >= 0] for limit in sheet.limits(column))
        imputations.lower = np.minimum(np.maximum(imputations.lower, low), imputations.value)
        imputations.upper = np.maximum(np.minimum(imputations.upper, high), imputations.value)
