"""Intervals and errors once bounds and balance rules have moved the values."""

import numpy as np

from ratiocore.arrays import Floats
from ratiocore.rules.balances import noise, shortfall
from ratiocore.rules.narrowing import narrow
from ratiocore.rules.sheet import Sheet
from ratiocore.settings import Balance


def _margins(sheet: Sheet, column: str) -> Floats:
    """Rows: the interval's reach below and above the value, the own and the shared error."""
    ledger, cells = sheet.ledgers[column], sheet.cells[column]
    below, above = ledger.value - ledger.lower, ledger.upper - ledger.value
    margins = np.array([below, above, ledger.own_error, ledger.shared_error])
    exact = ledger.settled
    if "deduced" in ledger.methods:
        exact = exact | (ledger.method == ledger.methods.index("deduced"))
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
    ledger, cells = sheet.ledgers[column], sheet.cells[column][where]
    ledger.lower[cells] = ledger.value[cells] - below[where]
    ledger.upper[cells] = ledger.value[cells] + above[where]
    ledger.own_error[cells], ledger.shared_error[cells] = own[where], shared[where]


def follow_rules(sheet: Sheet) -> None:
    """Keep each interval around its value and within its bounds."""
    for ledger in sheet.ledgers.values():
        ledger.lower = np.minimum(ledger.lower, ledger.value)
        ledger.upper = np.maximum(ledger.upper, ledger.value)
    for balance in sheet.balances * len(sheet.balances):
        for column in balance.columns:
            _through(sheet, balance, column)
    # Only reported and settled values limit the truth; an imputed one may itself be off.
    for column, ledger in sheet.ledgers.items():
        sheet.free[column] = np.append(~ledger.settled, False)[sheet.cells[column]]
    sheet.implied = {}
    narrow(sheet)
    for column, ledger in sheet.ledgers.items():
        low, high = (limit[sheet.cells[column] >= 0] for limit in sheet.limits(column))
        ledger.lower = np.minimum(np.maximum(ledger.lower, low), ledger.value)
        ledger.upper = np.maximum(np.minimum(ledger.upper, high), ledger.value)
