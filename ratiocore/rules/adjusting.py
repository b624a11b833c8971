"""Take one record's predictions to values that meet every rule.

Cells are fixed one at a time, each within the range that the rules still leave, so the last always
fits. Totals go first, and among equals the surest. A second pass does the same for rounding.
"""

import numpy as np

from ratiocore.arrays import Rows
from ratiocore.compiled import kernel
from ratiocore.rules.deducing import fill_single_values, holds, reopen, solve
from ratiocore.rules.layout import NO_RULE
from ratiocore.rules.ranges import EVERY_CELL, ROUNDOFF, find_ranges

LEAST_WEIGHT = 1e-100  # cells that all have none share equally


@kernel
def _from_others(rules: Rows, terms: Rows, cells: Rows, t: int) -> tuple[float, float, float, bool]:
    """What an equality's other terms make of term t's cell, with their weight and their size.

    The last is whether the cell is the total of a silent sum: one of plain parts, all still open.
    """
    rule, j = rules[terms[t]["rule"]], terms[t]["column"]
    rest, weight, size, silent = rule["lower"], 0.0, 0.0, rule["total"] == j
    for u in range(rule["start"], rule["stop"]):
        if terms[u]["column"] != j:
            other, factor = cells[terms[u]["column"]], terms[u]["factor"] / terms[t]["factor"]
            amount = other["value"]
            if np.isnan(amount):
                amount, weight = other["guess"], weight + factor**2 * other["weight"]
                silent &= not other["is_total"]
            else:
                silent &= amount == 0
            rest -= terms[u]["factor"] * amount
            size += abs(factor * amount)
    return rest / terms[t]["factor"], weight, size, silent


@kernel
def guess_totals(rules: Rows, terms: Rows, cells: Rows, by_size: bool) -> None:
    """A total with no prediction starts as the sum of its parts.

    So does one with a reported part, unless errors tell how far its own prediction can be trusted.
    """
    found = True
    while found:
        found = False
        for j in range(len(cells)):
            cell = cells[j]
            for t in range(cell["start"], cell["stop"]):
                rule = rules[terms[t]["rule"]]
                wanted = np.isnan(cell["guess"]) or (by_size and cell["predicted"])
                if wanted and cell["free"] and rule["on"] and rule["total"] == j:
                    guess, weight, _, _ = _from_others(rules, terms, cells, t)
                    reported = False
                    for u in range(rule["start"], rule["stop"]):
                        reported |= abs(cells[terms[u]["column"]]["value"]) > 0
                    if not np.isnan(guess) and (reported or np.isnan(cell["guess"])):
                        cell["guess"], cell["weight"] = guess, weight
                        cell["predicted"], found = False, True


@kernel
def _share(rules: Rows, terms: Rows, cells: Rows, j: int) -> tuple[float, int]:
    """The cell's guess plus its share of each equality's slack, and the rule that moved it most.

    With weights w, x + slack · w / Σw minimises Σ (move² / w) over the cells of an equality.
    """
    cell = cells[j]
    value, weight, rule, largest = cell["guess"], cell["weight"], NO_RULE, 0.0
    for t in range(cell["start"], cell["stop"]):
        r = int(terms[t]["rule"])
        if rules[r]["on"]:
            theirs, their_weight, size, silent = _from_others(rules, terms, cells, t)
            is_their_sum = rules[r]["total"] == j and not cell["predicted"]
            if not (np.isnan(theirs) or silent or is_their_sum):
                share = weight / (weight + their_weight)
                move = share * (theirs - value)
                weight = max(share * their_weight, LEAST_WEIGHT)
                if abs(move) > ROUNDOFF * size:
                    value += move
                    if abs(move) > largest:
                        rule, largest = r, abs(move)
    return value, rule


@kernel
def _rounded(value: float, decimals: float, units: float) -> float:
    """As Action.ROUND does, and then so many units further."""
    up, down = 10.0 ** max(decimals, 0.0), 10.0 ** max(-decimals, 0.0)
    return float(
        (np.copysign(np.floor(abs(value) * up / down + 0.5), value) + units) * down / up + 0.0
    )


@kernel
def _fix(
    rules: Rows, terms: Rows, cells: Rows, j: int, value: float, rule: int, decimals: float
) -> None:
    """Give the cell the value nearest to this one in its range: a rounded one, if there is one."""
    cell = cells[j]
    low, high = cell["low"], cell["high"]
    solution, noise, solver = solve(rules, terms, cells, j)
    if low - noise <= solution <= high + noise:
        # A prediction that fits already is not moved by noise.
        fits = cell["predicted"] and np.isinf(decimals) and abs(solution - cell["guess"]) <= noise
        cell["value"] = cell["guess"] if fits and low <= cell["guess"] <= high else solution
        cell["rule"], cell["solved"] = solver, True
        return
    if not low <= value <= high:
        value, rule = (low, cell["low_rule"]) if value < low else (high, cell["high_rule"])
    if np.isfinite(decimals):
        rounded = _rounded(value, decimals, 0.0)
        if not low <= rounded <= high:
            units, rule = (1.0, cell["low_rule"]) if rounded < low else (-1.0, cell["high_rule"])
            rounded = _rounded(value, decimals, units)
        if low <= rounded <= high:
            value = rounded
    cell["value"], cell["rule"] = value, rule


@kernel
def _next(rules: Rows, terms: Rows, cells: Rows, rounding: bool) -> tuple[int, float, int]:
    """The open cell whose turn it is, or -1; the value that it asks for; and the rule behind it."""
    best, first = -1, (np.inf, 0.0, 0.0, 0.0)
    best_value, best_rule = np.nan, NO_RULE
    for j in range(len(cells)):
        cell = cells[j]
        if not cell["free"] or not np.isnan(cell["value"]) or np.isnan(cell["guess"]):
            continue
        value, rule, level = cell["guess"], NO_RULE, float(cell["level"])
        if rounding and cell["predicted"]:  # what is left over goes to the finest, largest part
            turn = (cell["decimals"], 0.0, level, abs(value))
        elif rounding:  # one with no prediction waits until a rule gives it
            waits = solve(rules, terms, cells, j)[2] == NO_RULE
            turn = (cell["decimals"], 2.0 if waits else 1.0, level, abs(value))
        elif level <= first[0]:
            # One that hits a limit goes first, so that all the others share what it cannot take.
            value, rule = _share(rules, terms, cells, j)
            fits = cell["low"] <= value <= cell["high"]
            turn = (level, 1.0 if fits else 0.0, cell["weight"], 0.0)
        else:
            continue
        if best < 0 or turn < first:
            best, first, best_value, best_rule = j, turn, value, rule
    return best, best_value, best_rule


@kernel
def fix_cells(rules: Rows, terms: Rows, cells: Rows, rounding: bool, careful: bool) -> bool:
    """One pass over the free cells. True if they then meet every rule.

    Only a `careful` pass finds each cell's range anew, given the cells before it.
    """
    reopen(cells)
    while True:
        j, value, rule = _next(rules, terms, cells, rounding)
        if j < 0:
            break
        if careful:
            find_ranges(rules, terms, cells, j)
        _fix(rules, terms, cells, j, value, rule, cells[j]["decimals"] if rounding else np.inf)
    possible = find_ranges(rules, terms, cells, EVERY_CELL)  # of those with no guess
    fill_single_values(rules, terms, cells)
    return possible and holds(rules, terms, cells, 0.0)
