"""Readings in which a whole form, or several of its cells, are in another unit."""

import numpy as np

from ratiocore.doubts.density import SIZES_PER_LOG, SMALLEST_LOG
from ratiocore.doubts.elimination import EQUALITY, INEQUALITY, apply_rows, put
from ratiocore.doubts.layout import EARLIER, NOW, Model, Workspace, step
from ratiocore.doubts.readings import add_reporting, change, draft, keep, rounded, weigh
from ratiocore.doubts.slips import FORM_LARGE, POWERS, SOME_LARGE, UNIT_LARGE

HALFWAY = float(np.log(1000) / 2)
FAR = 0.8 * HALFWAY
"""Units are tried only if an odd cell stands so far from what is predicted for it."""
NO_PREDICTOR = int(-SMALLEST_LOG * SIZES_PER_LOG)
MOST = 0.75
LONE = 30.0
"""A giant is so many times less likely than others to return a form with one figure on it.

A 0 is a figure too: it is what a fund writes for its staff and wages.
"""
COUNTS_TOO = 0.002
"""The chance that a column that looks like a count is money after all."""
PADDED = 0.3
"""The share of forms in too small a unit that are the true figures with 000 written after them."""
EVERYTHING, TARGETS, SUMS, OUTSTANDING = range(4)
"""The sets of cells that are tried. Which columns are money is not known."""


@step
def is_far_out(work: Workspace) -> bool:
    return bool(work.state[0]["jump"] + work.state[0]["leeway"] > FAR)


@step
def _choose(model: Model, work: Workspace, part: int, which: int, direction: float) -> None:
    """Mark the members. `excess` is how far a cell stands above its domain's median."""
    notes, limit = work.notes, -np.inf
    if which == SUMS:  # the cells of the sums, and all that stand about as far out
        total, count = 0.0, 0
        for column in range(len(notes)):
            if model.columns[column]["summed"] and not np.isnan(notes[column]["excess"]):
                total, count = total + direction * notes[column]["excess"], count + 1
        limit = total / count - HALFWAY if count else np.inf
    if which == OUTSTANDING:  # the cells beyond the widest step
        limit, widest = np.inf, 0.6 * HALFWAY
        for note in notes:
            below = -np.inf
            for other in notes:
                if direction * other["excess"] < direction * note["excess"]:
                    below = max(below, direction * other["excess"])
            if widest < direction * note["excess"] - below < np.inf:
                limit, widest = below, direction * note["excess"] - below
    for column in range(len(notes)):
        about, excess = model.columns[column], direction * notes[column]["excess"]
        member = about["on_form"] if which == TARGETS else excess > limit
        member &= which == EVERYTHING or not about["count"]
        member |= which == SUMS and about["summed"]
        notes[column]["member"] = member and about["part"] == part and not np.isnan(excess)


@step
def _freedom(work: Workspace, parent: int, members: int, power: float, volume_lost: float) -> float:
    """How many of the members vary freely.

    Where no sum mixes them with other cells, the density's own volume tells.
    """
    mixed, bound = False, 0
    for row in range(work.state[0]["rows"]):
        inside, outside, about = False, False, work.row_notes[row]
        for column in range(1, work.rows.shape[1]):
            if work.rows[row, column] != 0 and work.cells[parent, column]["value"] != 0:
                inside |= work.notes[column]["member"]
                outside |= not work.notes[column]["member"]
        if inside and about["role"] != INEQUALITY:
            mixed |= outside
            holds = about["role"] == EQUALITY or about["value"] == 0
            bound += holds and (power < 1 or not outside)
    return float(members - bound if mixed else volume_lost / np.log(power))


@step
def _by_last_digits(model: Model, work: Workspace, parent: int) -> float:
    """The odds that the members' last digits give to a wrong unit, against a giant."""
    by_chance, rounder = 1.0, True
    for column in range(1, len(work.notes)):
        about = model.columns[column]
        if work.notes[column]["member"]:
            keyed = np.rint(work.cells[parent, column]["value"] / about["unit"])
            if keyed % 1000 != 0:
                return 1 - PADDED
            by_chance, rounder = min(by_chance, about["round"]), rounder and keyed % 10_000 == 0
    # Figures that are round beyond the 000 are estimates, which giants give too.
    return 1.0 if rounder else 1 - PADDED + PADDED / by_chance


@step
def _rescale(
    model: Model, work: Workspace, parent: int, power: float, share: float, volume: float
) -> None:
    cells, notes = work.cells[parent], work.notes
    members, others, left_on_form, far_out, largest = 0, 0, 0, 0, 0
    for column in range(1, len(cells)):
        if notes[column]["member"]:
            if notes[column]["locked"]:
                return
            members += 1
            share *= COUNTS_TOO if model.columns[column]["count"] else 1.0
            far_out += notes[column]["excess"] * np.sign(power - 1) > HALFWAY
            if largest == 0 or cells[column]["log"] > cells[largest]["log"]:
                largest = column
    if members == 0 or abs(cells[largest]["value"]) < power * model.columns[largest]["unit"]:
        return
    zeros = 0
    for column in range(1, len(cells)):
        about = model.columns[column]
        zeros += cells[column]["value"] == 0
        if not (notes[column]["member"] or notes[column]["gap"] or np.isnan(cells[column]["log"])):
            others += about["part"] <= EARLIER
            money = about["on_form"] and not about["count"]
            left_on_form += money and about["part"] == model.columns[largest]["part"]
    # With no other cell to bear witness, only size speaks for the reading: a giant with one
    # ordinary item is a giant.
    if (members == 1 and others) or (not others and far_out < MOST * members):
        return
    slip = (SOME_LARGE if left_on_form else FORM_LARGE) + (power < 1)
    new, rate = draft(work, parent), model.rates[largest, slip]
    for column in range(1, len(cells)):
        if notes[column]["member"]:
            rate = min(rate, model.rates[column, slip])
            unit = model.columns[column]["unit"]
            change(work, new, column, rounded(cells[column]["value"] / power, unit / 1e6), slip)
    if members == 1:  # the form's unit and the cell's cannot be told apart
        rate += model.rates[largest, UNIT_LARGE + (power < 1)]
        rate *= LONE if power > 1 and not zeros else 1
    work.readings[new]["prior"] += np.log(rate * share)
    if power > 1 and not others:
        work.readings[new]["reporting"] += np.log(_by_last_digits(model, work, parent))
    work.readings[new]["unwitnessed"] = not others
    weigh(model, work, new, False)
    about, lost = work.readings[new], volume - work.state[0]["volume"]
    about["power"] = power
    # Each free cell's density is spread over `power` times as many reported values.
    add_reporting(about, -np.log(power) * _freedom(work, parent, members, power, lost))
    keep(model, work, new)


@step
def try_units(model: Model, work: Workspace, parent: int) -> None:
    """Follows the weighing of `parent`, with notes."""
    state = work.state[0]
    volume, jump = state["volume"], state["jump"] + state["leeway"]
    for part in (NOW, EARLIER):
        for column in range(len(work.notes)):
            note, alone = work.notes[column], model.columns[column]["last_factor"]
            note["excess"] = np.nan
            if model.columns[column]["part"] == part and not note["gap"]:
                median = model.curves[alone, NO_PREDICTOR]["shift"]
                median += model.domains[state["block"], alone]["shift"]
                note["excess"] = work.cells[parent, column]["log"] - median
        for power, _, share in POWERS[:4]:
            tried = 0
            for which in range(OUTSTANDING + 1 if jump > abs(np.log(power)) - 4.5 else 0):
                _choose(model, work, part, which, np.sign(power - 1))
                members = 0
                for column in range(len(work.notes)):
                    members = members * 3 + work.notes[column]["member"]
                if members != tried:
                    _rescale(model, work, parent, power, share, volume)
                tried = members


@step
def tidy_decimals(model: Model, work: Workspace, reading: int) -> None:
    """Round off the decimals that a change of unit has brought in, if every rule still holds."""
    new = draft(work, reading)
    for column in range(1, work.cells.shape[1]):
        cell = work.cells[new, column]
        if cell["slip"]:
            put(cell, rounded(cell["value"], model.columns[column]["unit"]))
    if not apply_rows(work, new):
        for column in range(work.cells.shape[1]):
            work.cells[reading, column] = work.cells[new, column]
