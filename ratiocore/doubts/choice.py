"""Which of a record's readings corrects it."""

import numpy as np

from ratiocore.doubts.elimination import apply_rows, eliminate_gaps, fails, put
from ratiocore.doubts.layout import EARLIER, Model, Workspace, step
from ratiocore.doubts.readings import draft
from ratiocore.doubts.slips import FORM_LARGE, SOME_SMALL, SOUND, UNIT_LARGE, UNIT_SMALL

SURE = 0.8
"""A record that passes the rules is corrected only if it is so likely to be wrong."""
SURE_OF_UNIT = 0.5
"""The same for amounts a thousand times too large: to leave one puts a total off by as much as to
divide a real giant."""
SURE_OF_TINY = 0.99
"""The same for single items a thousand times too small. Holding companies and agents truly have
next to no costs or wages."""
SIZE_ALONE = 0.15
"""Giants are too few for their odds to be known. So a reading that rests on the record's size alone
counts in full only if it outweighs all others; else for this much, where a total hangs on it."""


@step
def normalise(work: Workspace) -> None:
    """Give each reading that passes the rules its posterior probability, as `share`."""
    readings, total, witnessed = work.readings[: work.state[0]["readings"]], 0.0, -np.inf
    for about in readings:
        if not (about["failing"] or about["unwitnessed"]):
            witnessed = max(witnessed, about["weight"])
    for about in readings:
        share = 0.0 if about["failing"] else np.exp(about["weight"] - work.state[0]["best"])
        if about["unwitnessed"] and about["weight"] < witnessed:
            share *= SIZE_ALONE if work.state[0]["leeway"] > 0 else 0.0
        about["share"] = share
        total += about["share"]
    for about in readings:
        about["share"] /= max(total, 1.0)


@step
def _blame(model: Model, work: Workspace, column: int) -> int:
    """How many of the rows that failed just now hold this cell, if it may be corrected."""
    count = 0
    if model.columns[column]["target"] and not work.notes[column]["locked"]:
        for row in range(work.state[0]["rows"]):
            about = work.row_notes[row]
            if work.rows[row, column] != 0:
                count += fails(about["role"], about["value"], about["allowance"])
    return count


@step
def _mends_targets(model: Model, work: Workspace, reading: int) -> bool:
    """Whether the rules on targets hold, if only the reading's changes to targets are made."""
    new, blame = draft(work, reading), 0
    for column in range(work.cells.shape[1]):
        if not model.columns[column]["target"]:
            work.cells[new, column] = work.cells[0, column]
    for column in range(1, work.rows.shape[1] if apply_rows(work, new) else 0):
        blame += _blame(model, work, column)
    return blame == 0


@step
def best_reading(model: Model, work: Workspace) -> int:
    """The best reading of the likeliest set of wrong cells that mends the targets; or -1."""
    readings, best = work.readings[: work.state[0]["readings"]], -1
    rescaled, unchanged = 0.0, 0.0
    for about in readings:
        # A business that is merely huge may be doubted, but is never corrected for that.
        rescaled += about["share"] * (about["rescaled"] and not about["unwitnessed"])
        unchanged += about["share"] * (about["cells"] == 0 or about["unwitnessed"])
    most = (False, -1.0, 0.0)
    for reading in range(len(readings)):
        about, together = readings[reading], 0.0
        if about["failing"] or about["unwitnessed"]:
            continue
        for other in readings:
            together += other["share"] * (other["cells"] == about["cells"])
        # The unit matters most, and is settled first.
        rank = (about["rescaled"] == (rescaled > SURE_OF_UNIT), together, about["weight"])
        if rank > most and _mends_targets(model, work, reading):
            best, most = reading, rank
    if readings[0]["failing"] or best == 0:
        return best
    witnessed, sure = False, SURE
    for column in range(1, work.cells.shape[1]):
        cell = work.cells[best, column]
        if model.columns[column]["part"] <= EARLIER and not work.notes[column]["gap"]:
            witnessed |= cell["slip"] == SOUND and cell["value"] != 0
        if cell["slip"] == FORM_LARGE or cell["slip"] == UNIT_LARGE:
            sure = SURE_OF_UNIT
        if cell["slip"] == SOME_SMALL or cell["slip"] == UNIT_SMALL:
            sure = SURE_OF_TINY
    located = most[1] > 0.5 or readings[best]["rescaled"]
    return best if witnessed and located and 1 - unchanged > sure else 0


@step
def _likeness(work: Workspace, column: int) -> float:
    """From 0 to 1, how near the cell comes in size to what a failing row is off by."""
    nearest = 0.0
    for row in range(work.state[0]["rows"]):
        about = work.row_notes[row]
        if fails(about["role"], about["value"], about["allowance"]):
            ratio = abs(work.rows[row, column] * work.cells[0, column]["value"] / about["value"])
            nearest = max(nearest, min(ratio, 1 / ratio))
    return nearest


@step
def give_up_cells(model: Model, work: Workspace) -> None:
    """Where no reading passes, make gaps of the targets that fit worst until the rules can hold.

    They are marked as members.
    """
    notes = work.notes
    while apply_rows(work, 0):
        worst, most = 0, 0.0
        for column in range(1, work.rows.shape[1]):
            blame = 1 + notes[column]["misfit"] / 10 + 2 * _likeness(work, column)
            blame *= _blame(model, work, column)
            if blame > most:
                worst, most = column, blame
        if worst == 0:
            return
        notes[worst]["member"] = notes[worst]["gap"] = True
        for column in range(work.rows.shape[1]):
            if notes[column]["gap"]:  # what was deduced may have rested on that cell
                put(work.cells[0, column], np.nan)
        eliminate_gaps(model, work)


@step
def fill_within_rules(
    model: Model, work: Workspace, reading: int, column: int, guess: float
) -> float:
    """Give a gap the value nearest to `guess` with which the other gaps can still be filled."""
    cell = work.cells[reading, column]
    work.notes[column]["gap"] = False
    put(cell, guess)
    eliminate_gaps(model, work)
    for row in range(work.state[0]["rows"] if column < work.rows.shape[1] else 0):
        about = work.row_notes[row]
        if work.rows[row, column] != 0:
            apply_rows(work, reading)
            if fails(about["role"], about["value"], about["allowance"]):
                put(cell, cell["value"] - about["value"] / work.rows[row, column])
    return float(cell["value"])
