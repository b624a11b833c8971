"""The compiled loop over records: deduce, then adjust, then round."""

import numpy as np

from ratiocore.arrays import Flags, Floats, Ints, Rows
from ratiocore.compiled import kernel
from ratiocore.rules.adjusting import LEAST_WEIGHT, fix_cells, guess_totals
from ratiocore.rules.deducing import deduce_record, holds, reopen
from ratiocore.rules.layout import NO_RULE

NO_ERROR = 1e-9
"""An error this small beside its prediction says nothing: the donors lay on a line."""


@kernel
def _adjust_record(rules: Rows, terms: Rows, cells: Rows, gaps: Rows, places: Ints) -> None:
    by_size = False
    for j in range(len(cells)):
        if cells[j]["free"] and not np.isnan(gaps[places[j]]["prediction"]):
            gap = gaps[places[j]]
            by_size |= not NO_ERROR * abs(gap["prediction"]) <= gap["error"] < np.inf
    for j in range(len(cells)):
        if cells[j]["free"]:
            cell, gap = cells[j], gaps[places[j]]
            cell["guess"], cell["predicted"] = gap["prediction"], not np.isnan(gap["prediction"])
            weight = abs(gap["prediction"]) if by_size else gap["error"] ** 2
            cell["weight"] = weight if weight > LEAST_WEIGHT else LEAST_WEIGHT
    guess_totals(rules, terms, cells, by_size)

    for stage in range(2):
        # The ranges that the reported values leave are mostly enough, and are known already.
        for attempt in range(2):
            for j in range(len(cells)):
                if cells[j]["free"]:
                    cell, gap = cells[j], gaps[places[j]]
                    cell["low"], cell["low_rule"] = gap["low"], gap["low_rule"]
                    cell["high"], cell["high_rule"] = gap["high"], gap["high_rule"]
            if fix_cells(rules, terms, cells, stage == 1, attempt == 1):
                break
        for j in range(len(cells)):
            if cells[j]["free"]:
                cell, gap = cells[j], gaps[places[j]]
                if stage == 0:
                    cell["guess"] = gap["unrounded"] = cell["value"]
                    gap["moved_by"] = cell["rule"]
                else:
                    gap["value"], gap["set_by"] = cell["value"], cell["rule"]
                    gap["solved"] = cell["solved"]


@kernel
def complete_records(
    rules: Rows,
    terms: Rows,
    cells: Rows,
    values: Floats,
    applies: Flags,
    gaps: Rows,
    first_gaps: Ints,
    conflicts: Flags,
    missed: Flags,
) -> None:
    """Fill in `gaps`, which has each column's in the order of the records, from `first_gaps` on.

    `values` is records x columns; `applies` and `conflicts` are records x rules. A record is
    `missed` if it ends outside a rule although no conflict was found.
    """
    places = first_gaps.copy()
    for record in range(len(values)):
        for j in range(len(cells)):
            cells[j]["value"] = values[record, j]
            cells[j]["free"] = np.isnan(values[record, j]) and not cells[j]["read_only"]
        for r in range(len(rules)):
            rules[r]["on"], rules[r]["in_conflict"] = applies[record, rules[r]["number"]], False
        reopen(cells)
        possible = deduce_record(rules, terms, cells)
        if not possible:
            for r in range(len(rules)):
                conflicts[record, rules[r]["number"]] = rules[r]["in_conflict"]

        predicted = False
        for j in range(len(cells)):
            if cells[j]["free"]:
                cell, gap = cells[j], gaps[places[j]]
                gap["value"], gap["set_by"], gap["solved"] = (
                    cell["value"],
                    cell["rule"],
                    cell["solved"],
                )
                gap["moved_by"], gap["low"], gap["high"] = NO_RULE, cell["low"], cell["high"]
                gap["low_rule"], gap["high_rule"] = cell["low_rule"], cell["high_rule"]
                if not np.isnan(cell["value"]):
                    gap["deduced"], cell["free"] = True, False
                    gap["low"] = gap["high"] = cell["value"]
                predicted |= cell["free"] and not np.isnan(gap["prediction"])
        if predicted:
            _adjust_record(rules, terms, cells, gaps, places)
        for j in range(len(cells)):
            cells[j]["free"] = np.isnan(values[record, j]) and not cells[j]["read_only"]
            places[j] += cells[j]["free"]
        missed[record] = possible and not holds(rules, terms, cells, 1.0)
