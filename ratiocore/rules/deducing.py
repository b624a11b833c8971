"""Fill the cells of one record that the rules leave a single value for."""

import numpy as np

from ratiocore.arrays import Rows
from ratiocore.compiled import kernel
from ratiocore.rules.layout import NO_RULE
from ratiocore.rules.ranges import EVERY_CELL, ROUNDOFF, find_ranges, known_part, without_noise
from ratiocore.rules.system import NOISE


@kernel
def solve(rules: Rows, terms: Rows, cells: Rows, j: int) -> tuple[float, float, int]:
    """The value that an equality gives to its only open cell, its noise, and that rule.

    Of several, that with the smallest amounts is the most exact. NO_RULE if there is none.
    """
    value, least, rule = np.nan, np.inf, NO_RULE
    for t in range(cells[j]["start"], cells[j]["stop"]):
        r, factor = int(terms[t]["rule"]), terms[t]["factor"]
        if rules[r]["on"]:
            total, size, unknown = known_part(rules, terms, cells, r)
            size = (size + abs(rules[r]["lower"])) / abs(factor)
            if unknown == 1 and size < least:
                value, least, rule = (rules[r]["lower"] - total) / factor, size, r
    if rule == NO_RULE:
        return np.nan, 0.0, NO_RULE
    return without_noise(value, least), 2 * ROUNDOFF * least, rule


@kernel
def reopen(cells: Rows) -> None:
    for j in range(len(cells)):
        if cells[j]["free"]:
            cells[j]["value"], cells[j]["rule"], cells[j]["solved"] = np.nan, NO_RULE, False


@kernel
def holds(rules: Rows, terms: Rows, cells: Rows, tolerances: float) -> bool:
    """Whether every rule with a free cell, and no open one, holds within so many tolerances."""
    for r in range(len(rules)):
        free = False
        for t in range(rules[r]["start"], rules[r]["stop"]):
            free |= cells[terms[t]["column"]]["free"]
        if free and rules[r]["on"]:
            total, size, unknown = known_part(rules, terms, cells, r)
            excess = max(rules[r]["lower"] - total, total - rules[r]["upper"])
            if unknown == 0 and excess > tolerances * rules[r]["tolerance"] + NOISE * size / 2:
                return False
    return True


@kernel
def _solve_all(rules: Rows, terms: Rows, cells: Rows, within_range: np.bool_) -> None:
    """Fill cells from single equalities, until none gives another."""
    found = True
    while found:
        found = False
        for j in range(len(cells)):
            cell = cells[j]
            if cell["free"] and np.isnan(cell["value"]):
                value, noise, rule = solve(rules, terms, cells, j)
                allowed = cell["low"] - noise <= value <= cell["high"] + noise
                if rule != NO_RULE and (allowed or not within_range):
                    cell["value"], cell["rule"], cell["solved"], found = value, rule, True, True


@kernel
def fill_single_values(rules: Rows, terms: Rows, cells: Rows) -> None:
    """Fill each open cell whose range is one point: by an equality if one gives that point."""
    for j in range(len(cells)):
        cell = cells[j]
        width = cell["high"] - cell["low"]
        point = np.isfinite(width) and width <= ROUNDOFF * abs(cell["low"])
        if point and cell["free"] and np.isnan(cell["value"]):
            _solve_all(rules, terms, cells, np.bool_(True))
            if np.isnan(cell["value"]):
                cell["value"], cell["rule"] = cell["low"], max(cell["low_rule"], cell["high_rule"])


@kernel
def deduce_record(rules: Rows, terms: Rows, cells: Rows) -> bool:
    """Fill what the rules determine, and set the ranges of the rest. False if the rules conflict.

    In a conflict, a cell gets the allowed value that comes nearest to meeting the rule that lost.
    """
    _solve_all(rules, terms, cells, np.bool_(False))
    possible = holds(rules, terms, cells, 0.0) and find_ranges(rules, terms, cells, EVERY_CELL)
    if not possible:
        reopen(cells)
        for r in range(len(rules)):
            rules[r]["in_conflict"] = False
        possible = find_ranges(rules, terms, cells, EVERY_CELL)
    fill_single_values(rules, terms, cells)
    return possible
