"""Readings in which one more cell is wrong, or two are swapped."""

import numpy as np

from ratiocore.doubts.elimination import EQUALITY, INEQUALITY, apply_rows, fails
from ratiocore.doubts.guesses import try_any_figure
from ratiocore.doubts.layout import WEIGHT, Model, Workspace, step
from ratiocore.doubts.mattering import is_odd
from ratiocore.doubts.readings import (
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
    TENFOLD_LARGE,
    UNIT_LARGE,
    UNIT_SMALL,
    explain,
)

ROUND = 0.02
"""The share of true amounts that are estimates to the hundred, to the thousand, and so on."""
CARRIED = 0.2
"""The chance that a total, or a balance such as profit, was worked out from a wrong figure."""


@step
def _carry(model: Model, work: Workspace, reading: int) -> bool:
    """Work the totals out anew from a cell that was too large. Whether all sums then hold.

    In each sum, the total that took up the error is the one that shrinks most without it.
    """
    cells = work.cells[reading]
    while apply_rows(work, reading):
        chosen, true, least = 0, 0.0, 1.0
        for row in range(work.state[0]["rows"]):
            about = work.row_notes[row]
            if about["role"] != EQUALITY or abs(about["value"]) <= about["allowance"]:
                continue
            for column in range(1, work.rows.shape[1]):
                free = model.columns[column]["result"] and may_change(work, reading, column)
                if free and work.rows[row, column] != 0:
                    solved = cells[column]["value"] - about["value"] / work.rows[row, column]
                    if abs(solved) < least * abs(cells[column]["value"]):
                        chosen, true, least = column, solved, abs(solved / cells[column]["value"])
        if chosen == 0:
            return False
        change(work, reading, chosen, rounded(true, model.columns[0]["unit"]), OTHER)
        cells[chosen]["settled"] = True
        work.readings[reading]["prior"] += np.log(CARRIED)
    return True


@step
def _offer(
    model: Model, work: Workspace, parent: int, column: int, true: float, slip: int, chance: float
) -> None:
    """`chance` is the slip's rate times P(reported | true, slip)."""
    new = draft(work, parent)
    about = work.readings[new]
    change(work, new, column, true, slip)
    work.cells[new, column]["settled"] = True
    if work.notes[column]["held"] and not about["failing"] and not _carry(model, work, new):
        return
    rate = model.rates[column, slip]
    about["prior"] += np.log(rate)
    about["reporting"] += np.log(chance / rate)
    weigh(model, work, new, False)
    keep(model, work, new)


@step
def _solve_for(
    model: Model, work: Workspace, parent: int, column: int, row: int, sharp: bool
) -> None:
    """The reading in which the cell makes the row 0. If `sharp`, only if a slip fits exactly."""
    cell, unit = work.cells[parent, column], model.columns[column]["unit"]
    off = work.row_notes[row]["before"] / work.rows[row, column]
    true = cell["value"] - off
    tidy = rounded(true, model.columns[0]["unit"])
    if abs(tidy - true) <= work.row_notes[row]["noise"] / abs(work.rows[row, column]):
        true = tidy
    # A slip is made in the unit of the form. A cell that no equality holds has paid for that unit.
    power = 1.0
    if in_another_unit(cell["slip"]) and work.notes[column]["held"]:
        power = work.readings[parent]["power"]
    slip, chance = explain(cell["value"] * power, true * power, unit, model.rates[column])
    if power != 1 and abs(off) <= 2 * unit / min(power, 1.0):
        for other in range(1, work.rows.shape[1]):
            beside = work.cells[parent, other]
            if work.rows[row, other] != 0 and beside["value"] != 0 and beside["slip"] == SOUND:
                chance = 0.5  # a sum of cells in two units holds only to the coarser one
    if work.row_notes[row]["role"] > 0 and DIGIT_ADDED <= slip < ROUNDING:
        # One wrong digit leaves a round figure for the gap, but true amounts are often round too.
        figure, roundness = int(min(abs(off) / unit, 1e17) + 0.5), 1.0
        while figure > 0 and figure % 10 == 0:
            figure, roundness = figure // 10, roundness * 10
        chance /= 1 + ROUND * roundness
    if chance > 0 and (not sharp or slip < LEFT_OUT):
        _offer(model, work, parent, column, true, slip, chance)


@step
def _undo_slips(model: Model, work: Workspace, parent: int, column: int, odd: bool) -> None:
    """The slips that can be undone without a rule's help.

    A cell that an equality holds takes another with it, so only its gross slips are tried.
    """
    value, about, note = (
        work.cells[parent, column]["value"],
        model.columns[column],
        work.notes[column],
    )
    rates, here, passes = (
        model.rates[column],
        np.log(abs(value)),
        not work.readings[parent]["failing"],
    )
    for power, slip, share in POWERS:
        true, there = rounded(value / power, about["unit"]), here - np.log(power)
        # The slip must be what sets the cell apart from its predictor, or from what it predicts.
        hopeful = abs(there - note["centre"]) < abs(here - note["centre"]) + 1
        hopeful |= note["echo_spread"] < np.inf and abs(there - note["echo"]) < abs(
            here - note["echo"]
        )
        hopeful |= (note["deduces"] and 1e-3 <= power <= 1e3) or note["repeats_odd"]
        gross = (slip == UNIT_LARGE) or slip == (TENFOLD_LARGE if passes else UNIT_SMALL)
        if true != 0 and hopeful and (not note["held"] or (odd and gross)):
            rate = rates[slip] * share + (power == 0.1) * rates[DIGIT_DROPPED] * (1 - LEADING)
            # A true amount gives one of `power` reported ones, or 1 / `power` give the same one.
            _offer(model, work, parent, column, true, slip, rate / power)
    if about["part"] == WEIGHT or (note["held"] and passes):
        return
    if value < 0 or (note["deduces"] and about["signed"]):
        slip = MINUS_ADDED if value < 0 else MINUS_LOST
        _offer(model, work, parent, column, -value, slip, rates[slip])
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
            _offer(model, work, parent, column, true, DIGIT_ADDED, chance)
        place *= 10


@step
def _in_the_same_sums(work: Workspace, column: int, other: int) -> bool:
    for row in range(work.state[0]["rows"]):
        is_sum = work.row_notes[row]["role"] != INEQUALITY
        if is_sum and work.rows[row, column] != work.rows[row, other]:
            return False
    return True


@step
def _try_swaps(model: Model, work: Workspace, parent: int, column: int, broken: int) -> None:
    """With a cell that makes the broken row hold.

    If no row is broken, with another part of the same sums, or else with a cell that fits ill too.
    """
    cells = work.cells[parent]
    for other in range(1, work.rows.shape[1]):
        moved = cells[other]["value"] - cells[column]["value"]
        if moved == 0 or not may_change(work, parent, other):
            continue
        if broken >= 0:
            row = work.row_notes[broken]
            moved *= work.rows[broken, column] - work.rows[broken, other]
            fits = not fails(row["role"], row["before"] + moved, 1e-9 * abs(moved))
        elif model.columns[column]["summed"] and model.columns[other]["summed"]:
            centre = work.notes[column]["centre"]
            nearer = abs(cells[other]["log"] - centre) < abs(cells[column]["log"] - centre) - 1
            fits = nearer and _in_the_same_sums(work, column, other)
        else:
            fits = work.notes[other]["misfit"] > 1
        if fits and model.columns[column]["on_form"] == model.columns[other]["on_form"]:
            new = draft(work, parent)
            change(work, new, column, cells[other]["value"], SWAP)
            change(work, new, other, cells[column]["value"], SWAP)
            work.cells[new, column]["settled"] = work.cells[new, other]["settled"] = True
            work.readings[new]["prior"] += np.log(model.rates[column, SWAP] / work.rows.shape[1])
            weigh(model, work, new, False)
            keep(model, work, new)


@step
def _worst_row(work: Workspace, parent: int) -> int:
    """The row that fails by most, or -1. Each row's value is kept, as drafts will overwrite it."""
    apply_rows(work, parent)
    broken, worst = -1, 0.0
    for row in range(work.state[0]["rows"]):
        about = work.row_notes[row]
        about["before"], about["noise"] = about["value"], about["allowance"] - about["tolerance"]
        about["failed"] = fails(about["role"], about["value"], about["allowance"])
        off = abs(about["value"]) * (2.0 if about["role"] == EQUALITY else 1.0)
        if about["failed"] and off > worst:
            broken, worst = row, off
    return broken


@step
def extend(model: Model, work: Workspace, parent: int) -> None:
    """Offer the readings that have one more slip than `parent`, which was weighed with notes.

    If a row fails, one of its cells is wrong. If none does, a cell is looked at if it fits ill, or
    a gap that is deduced from it does.
    """
    broken = _worst_row(work, parent)
    for column in range(1, len(work.notes)):
        note, ruled = work.notes[column], column < work.rows.shape[1]
        suspect = broken < 0 or (ruled and work.rows[broken, column] != 0)
        if not (suspect and may_change(work, parent, column)):
            continue
        rows = work.state[0]["rows"] if ruled else 0
        note["held"], note["deduces"], misfit = False, False, note["misfit"] - note["sharpest"]
        for row in range(rows):
            if work.rows[row, column] != 0:
                role = work.row_notes[row]["role"]
                note["held"] |= role == EQUALITY
                if role > 0:
                    note["deduces"] = True
                    misfit = max(misfit, note["misfit"] + work.notes[role]["misfit"])
        odd = is_odd(model, work, column, misfit)
        for row in range(rows):
            about = work.row_notes[row]
            # A row that fails comes to hold, or a deduced gap comes to be 0.
            wanted = about["failed"] or (about["role"] > 0 and not note["held"])
            if wanted and work.rows[row, column] != 0 and about["before"] != 0:
                _solve_for(model, work, parent, column, row, not (about["failed"] or odd))
        if odd or broken >= 0:
            if work.cells[parent, column]["value"] != 0:
                _undo_slips(model, work, parent, column, odd)
            if not note["held"] and model.columns[column]["part"] != WEIGHT:
                try_any_figure(model, work, parent, column, broken)
            if ruled:
                _try_swaps(model, work, parent, column, broken)
