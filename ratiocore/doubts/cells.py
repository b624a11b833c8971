"""Readings in which one more cell is wrong, or two are swapped."""

import numpy as np

from ratiocore.doubts.elimination import EQUALITY, apply_rows, fails
from ratiocore.doubts.guesses import try_any_figure
from ratiocore.doubts.layout import WEIGHT, Desk, Model, step
from ratiocore.doubts.readings import (
    CARRIED,
    change,
    draft,
    in_another_unit,
    keep,
    may_change,
    rounded,
    weigh,
)
from ratiocore.doubts.slips import (
    DIGIT_ADDED,
    DIGIT_DROPPED,
    DOUBLED,
    LEADING,
    LEFT_OUT,
    MINUS_ADDED,
    MINUS_LOST,
    OTHER,
    POWERS,
    ROUNDING,
    SOUND,
    SWAP,
    UNIT_LARGE,
    UNIT_SMALL,
    explain,
)

ROUND = 0.02
"""The share of true amounts that are estimates to the hundred, to the thousand, and so on."""


@step
def _offer(
    model: Model, desk: Desk, parent: int, column: int, true: float, slip: int, chance: float
) -> None:
    """`chance` is the slip's rate times P(reported | true, slip)."""
    new = draft(desk, parent)
    about = desk.readings[new]
    change(desk, new, column, true, slip)
    desk.cells[new, column]["settled"] = True
    rate = CARRIED if about["carried"] and about["failing"] else model.rates[column, slip]
    about["carried"] |= desk.notes[column]["held"] and not about["failing"]
    about["prior"] += np.log(rate)
    about["reporting"] += np.log(chance / rate)
    weigh(model, desk, new, False)
    keep(model, desk, new)


@step
def _solve_for(model: Model, desk: Desk, parent: int, column: int, row: int, sharp: bool) -> None:
    """The reading in which the cell makes the row 0. If `sharp`, only if a slip fits exactly."""
    cell, unit = desk.cells[parent, column], model.columns[column]["unit"]
    off = desk.row_notes[row]["before"] / desk.rows[row, column]
    true = cell["value"] - off
    tidy = rounded(true, model.columns[0]["unit"])
    if abs(tidy - true) <= desk.row_notes[row]["noise"] / abs(desk.rows[row, column]):
        true = tidy
    # A slip is made in the unit of the form. A cell that no equality holds has paid for that unit.
    power = 1.0
    if in_another_unit(cell["slip"]) and desk.notes[column]["held"]:
        power = desk.readings[parent]["power"]
    slip, chance = explain(cell["value"] * power, true * power, unit, model.rates[column])
    if power != 1 and abs(off) <= 2 * unit / min(power, 1.0):
        for other in range(1, desk.rows.shape[1]):
            beside = desk.cells[parent, other]
            if desk.rows[row, other] != 0 and beside["value"] != 0 and beside["slip"] == SOUND:
                chance = 0.5  # a sum of cells in two units holds only to the coarser one
    if desk.readings[parent]["carried"] and desk.readings[parent]["failing"]:
        slip, chance = OTHER, CARRIED * model.columns[column]["result"]
    if desk.row_notes[row]["role"] > 0 and DIGIT_ADDED <= slip < ROUNDING:
        # One wrong digit leaves a round figure for the gap, but true amounts are often round too.
        figure, roundness = int(min(abs(off) / unit, 1e17) + 0.5), 1.0
        while figure > 0 and figure % 10 == 0:
            figure, roundness = figure // 10, roundness * 10
        chance /= 1 + ROUND * roundness
    if chance > 0 and (not sharp or slip < LEFT_OUT):
        _offer(model, desk, parent, column, true, slip, chance)


@step
def _undo_slips(model: Model, desk: Desk, parent: int, column: int, odd: bool) -> None:
    """The slips that can be undone without a rule's help.

    A cell that an equality holds takes another with it, so only its gross slips are tried.
    """
    value, about, note = (
        desk.cells[parent, column]["value"],
        model.columns[column],
        desk.notes[column],
    )
    rates, here, passes = (
        model.rates[column],
        np.log(abs(value)),
        not desk.readings[parent]["failing"],
    )
    last = (UNIT_LARGE if passes else UNIT_SMALL) if note["held"] else len(rates)
    for power, slip, share in POWERS:
        true, there = rounded(value / power, about["unit"]), here - np.log(power)
        # The slip must be what sets the cell apart from its predictor, or from what it predicts.
        hopeful = abs(there - note["centre"]) < abs(here - note["centre"]) + 1
        hopeful |= note["echo_spread"] < np.inf and abs(there - note["echo"]) < abs(
            here - note["echo"]
        )
        hopeful |= note["deduces"] and 1e-3 <= power <= 1e3
        if true != 0 and hopeful and slip <= last and (odd or not note["held"]):
            rate = rates[slip] * share + (power == 0.1) * rates[DIGIT_DROPPED] * (1 - LEADING)
            # A true amount gives one of `power` reported ones, or 1 / `power` give the same one.
            _offer(model, desk, parent, column, true, slip, rate / power)
    if about["part"] == WEIGHT or (note["held"] and passes):
        return
    if value < 0 or (note["deduces"] and about["signed"]):
        slip = MINUS_ADDED if value < 0 else MINUS_LOST
        _offer(model, desk, parent, column, -value, slip, rates[slip])
    keyed = (
        0
        if note["held"] or here - about["log_unit"] > 36
        else int(abs(value) / about["unit"] + 0.5)
    )
    place = 1
    while 10 * place <= keyed:
        if keyed // place % 10 == keyed // (10 * place) % 10:  # a key was struck twice
            meant = keyed // (10 * place) * place + keyed % place
            true = rounded(np.copysign(meant * about["unit"], value), about["unit"])
            chance = rates[DIGIT_ADDED] * DOUBLED / max(np.log10(meant), 1.0)
            _offer(model, desk, parent, column, true, DIGIT_ADDED, chance)
        place *= 10


@step
def _try_swaps(model: Model, desk: Desk, parent: int, column: int, broken: int) -> None:
    """With a cell that makes the broken equality hold, or else with one that fits ill too."""
    cells = desk.cells[parent]
    for other in range(1, desk.rows.shape[1]):
        moved = cells[other]["value"] - cells[column]["value"]
        if moved == 0 or not may_change(desk, parent, other):
            continue
        if broken >= 0 and desk.row_notes[broken]["role"] == EQUALITY:
            moved *= desk.rows[broken, column] - desk.rows[broken, other]
            fits = abs(desk.row_notes[broken]["before"] + moved) <= 1e-9 * abs(moved)
        else:
            summed = model.columns[column]["summed"] and model.columns[other]["summed"]
            fits = desk.notes[other]["misfit"] > 1 and (broken >= 0 or not summed)
        if fits and model.columns[column]["on_form"] == model.columns[other]["on_form"]:
            new = draft(desk, parent)
            change(desk, new, column, cells[other]["value"], SWAP)
            change(desk, new, other, cells[column]["value"], SWAP)
            desk.cells[new, column]["settled"] = desk.cells[new, other]["settled"] = True
            desk.readings[new]["prior"] += np.log(model.rates[column, SWAP] / desk.rows.shape[1])
            weigh(model, desk, new, False)
            keep(model, desk, new)


@step
def _worst_row(desk: Desk, parent: int) -> int:
    """The row that fails by most, or -1. Each row's value is kept, as drafts will overwrite it."""
    apply_rows(desk, parent)
    broken, worst = -1, 0.0
    for row in range(desk.state[0]["rows"]):
        about = desk.row_notes[row]
        about["before"], about["noise"] = about["value"], about["allowance"] - about["tolerance"]
        about["failed"] = fails(about["role"], about["value"], about["allowance"])
        off = abs(about["value"]) * (2.0 if about["role"] == EQUALITY else 1.0)
        if about["failed"] and off > worst:
            broken, worst = row, off
    return broken


@step
def extend(model: Model, desk: Desk, parent: int) -> None:
    """Offer the readings that have one more slip than `parent`, which was weighed with notes.

    If a row fails, one of its cells is wrong. If none does, a cell is looked at if it fits ill, or
    a gap that is deduced from it does.
    """
    broken = _worst_row(desk, parent)
    for column in range(1, len(desk.notes)):
        note, ruled = desk.notes[column], column < desk.rows.shape[1]
        suspect = broken < 0 or (ruled and desk.rows[broken, column] != 0)
        if not (suspect and may_change(desk, parent, column)):
            continue
        rows = desk.state[0]["rows"] if ruled else 0
        note["held"], note["deduces"], misfit = False, False, note["misfit"] - note["sharpest"]
        for row in range(rows):
            if desk.rows[row, column] != 0:
                role = desk.row_notes[row]["role"]
                note["held"] |= role == EQUALITY
                if role > 0:
                    note["deduces"] = True
                    misfit = max(misfit, note["misfit"] + desk.notes[role]["misfit"])
        odd = misfit > model.columns[column]["alarm"]
        for row in range(rows):
            about = desk.row_notes[row]
            # A row that fails comes to hold, or a deduced gap comes to be 0.
            wanted = about["failed"] or (about["role"] > 0 and not note["held"])
            if wanted and desk.rows[row, column] != 0 and about["before"] != 0:
                _solve_for(model, desk, parent, column, row, not (about["failed"] or odd))
        if (odd or broken >= 0) and not desk.readings[parent]["carried"]:
            if desk.cells[parent, column]["value"] != 0:
                _undo_slips(model, desk, parent, column, odd)
            if not note["held"] and model.columns[column]["part"] != WEIGHT:
                try_any_figure(model, desk, parent, column, broken)
            if ruled:
                _try_swaps(model, desk, parent, column, broken)
