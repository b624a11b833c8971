"""A system and its gaps, as the structured arrays that the compiled loops read."""

from collections.abc import Mapping

import numpy as np

from ratiocore.arrays import Ints, Rows
from ratiocore.rules.system import RuleSystem

NO_RULE = -1

RULE = np.dtype(
    [
        ("lower", "f8"),
        ("upper", "f8"),
        ("tolerance", "f8"),
        ("number", "i8"),  # its place in the system
        ("start", "i8"),  # of its terms
        ("stop", "i8"),
        ("total", "i8"),  # the column that is the sum of the others, or -1
        ("on", "?"),  # it applies to the record at hand
        ("in_conflict", "?"),  # it is one of several that the record at hand cannot all meet
    ],
    align=True,
)

TERM = np.dtype([("factor", "f8"), ("column", "i4"), ("rule", "i4")], align=True)
"""Each term stands twice: among its rule's terms and, for an equality, among its column's."""

CELL = np.dtype(
    [
        ("value", "f8"),  # NaN while the cell is open
        ("free", "?"),  # the rules may still move it
        ("guess", "f8"),  # where it would like to be
        ("weight", "f8"),  # its share of any slack is in proportion to this
        ("predicted", "?"),  # the guess is its own model's
        ("low", "f8"),  # the least that the rules allow, given the cells that are not open
        ("high", "f8"),
        ("low_rule", "i8"),  # a rule that sets that limit
        ("high_rule", "i8"),
        ("rule", "i8"),  # the rule that last set or moved the value
        ("solved", "?"),  # that rule alone gave the value, from its other terms
        ("decimals", "f8"),  # inf for no rounding
        ("level", "i8"),  # 0 for a grand total, 1 for a total among its parts, and so on
        ("is_total", "?"),
        ("read_only", "?"),
        ("start", "i8"),  # of its terms in equalities
        ("stop", "i8"),
    ],
    align=True,
)
"""A column, and its cell in the record at hand."""

GAP = np.dtype(
    [
        ("prediction", "f8"),
        ("error", "f8"),
        ("unrounded", "f8"),
        ("value", "f8"),
        ("low", "f8"),  # what the rules allow, given the reported values
        ("high", "f8"),
        ("low_rule", "i2"),
        ("high_rule", "i2"),
        ("moved_by", "i2"),  # the rule that took it from `prediction` to `unrounded`
        ("set_by", "i2"),  # the rule that gave it `value`
        ("solved", "?"),
        ("deduced", "?"),
    ],
    align=True,
)


def _levels(system: RuleSystem) -> Ints:
    """Totals from the outside in, and after them all the columns that are only parts."""
    totals, count = system.totals, len(system.columns)
    levels = np.zeros(count, int)
    sums = np.flatnonzero(totals >= 0)
    for rule in np.tile(sums, len(sums)):
        parts = np.setdiff1d(system.columns_of(rule), totals[rule], assume_unique=True)
        levels[parts] = np.maximum(levels[parts], levels[totals[rule]] + 1)
    return np.where(np.isin(np.arange(count), totals), levels, levels.max(initial=0) + 1)


def lay_out(system: RuleSystem, decimals: Mapping[str, int | None]) -> tuple[Rows, Rows, Rows]:
    """Rules, terms and cells. Where rules conflict the earlier wins, so signs and bounds lead."""
    several_terms = np.count_nonzero(system.coefficients, axis=1) > 1
    order = np.lexsort([system.equalities, several_terms])
    coefficients, totals = system.coefficients[order], system.totals[order]

    by_rule = np.argwhere(coefficients)
    by_column = np.argwhere(coefficients.T * system.equalities[order])[:, ::-1]
    terms = np.zeros(len(by_rule) + len(by_column), TERM)
    terms["rule"], terms["column"] = np.concatenate([by_rule, by_column]).T
    terms["factor"] = coefficients[terms["rule"], terms["column"]]

    rules = np.zeros(len(order), RULE)
    rules["number"], rules["total"] = order, totals
    for field in ("lower", "upper", "tolerance"):
        rules[field] = getattr(system, field)[order]
    edges = np.searchsorted(by_rule[:, 0], np.arange(len(rules) + 1))
    rules["start"], rules["stop"] = edges[:-1], edges[1:]

    cells = np.zeros(len(system.columns), CELL)
    cells["decimals"] = [np.inf if (d := decimals.get(c)) is None else d for c in system.columns]
    cells["level"], cells["is_total"] = _levels(system), np.isin(np.arange(len(cells)), totals)
    cells["read_only"] = [name in system.read_only for name in system.columns]
    edges = len(by_rule) + np.searchsorted(by_column[:, 1], np.arange(len(cells) + 1))
    cells["start"], cells["stop"] = edges[:-1], edges[1:]
    return rules, terms, cells
