"""Which of a record's readings corrects it."""

import numpy as np

from ratiocore.doubts.elimination import apply_rows, eliminate_gaps, fails, put
from ratiocore.doubts.layout import EARLIER, Desk, Model, step
from ratiocore.doubts.readings import draft
from ratiocore.doubts.slips import FORM_LARGE, SOUND, UNIT_LARGE

SURE, SURE_OF_UNIT = 0.8, 0.5
"""A record that passes the rules is corrected only if it is so likely to be wrong. Truly odd
businesses look like most slips, but seldom like a thousandfold one."""


@step
def share_out(desk: Desk) -> None:
    """Give each reading that passes the rules its probability."""
    readings, total, witnessed = desk.readings[: desk.state[0]["readings"]], 0.0, -np.inf
    for about in readings:
        if not (about["failing"] or about["unwitnessed"]):
            witnessed = max(witnessed, about["weight"])
    for about in readings:
        # Giants are too few for their odds to be known: size alone must make the better case.
        void = about["failing"] or (about["unwitnessed"] and about["weight"] < witnessed)
        about["share"] = 0.0 if void else np.exp(about["weight"] - desk.state[0]["best"])
        total += about["share"]
    for about in readings:
        about["share"] /= max(total, 1.0)


@step
def _blame(model: Model, desk: Desk, column: int) -> int:
    """How many of the rows that failed just now hold this cell, if it may be corrected."""
    count = 0
    if model.columns[column]["target"] and not desk.notes[column]["locked"]:
        for row in range(desk.state[0]["rows"]):
            about = desk.row_notes[row]
            if desk.rows[row, column] != 0:
                count += fails(about["role"], about["value"], about["allowance"])
    return count


@step
def _mends_targets(model: Model, desk: Desk, reading: int) -> bool:
    """Whether the rules on targets hold, if only the reading's changes to targets are made."""
    new, blame = draft(desk, reading), 0
    for column in range(desk.cells.shape[1]):
        if not model.columns[column]["target"]:
            desk.cells[new, column] = desk.cells[0, column]
    for column in range(1, desk.rows.shape[1] if apply_rows(desk, new) else 0):
        blame += _blame(model, desk, column)
    return blame == 0


@step
def best_reading(model: Model, desk: Desk) -> int:
    """The best reading of the likeliest set of wrong cells that mends the targets; or -1."""
    readings, best = desk.readings[: desk.state[0]["readings"]], -1
    rescaled, unchanged = 0.0, 0.0
    for about in readings:
        rescaled += about["share"] * about["rescaled"]
        unchanged += about["share"] * (about["cells"] == 0)
    most = (False, -1.0, 0.0)
    for reading in range(len(readings)):
        about, together = readings[reading], 0.0
        if about["failing"]:
            continue
        for other in readings:
            together += other["share"] * (other["cells"] == about["cells"])
        # The unit matters most, and is settled first.
        rank = (about["rescaled"] == (rescaled > SURE_OF_UNIT), together, about["weight"])
        if rank > most and _mends_targets(model, desk, reading):
            best, most = reading, rank
    if readings[0]["failing"] or best == 0:
        return best
    witnessed, sure = False, SURE
    for column in range(1, desk.cells.shape[1]):
        cell = desk.cells[best, column]
        if model.columns[column]["part"] <= EARLIER and not desk.notes[column]["gap"]:
            witnessed |= cell["slip"] == SOUND and cell["value"] != 0
        if cell["slip"] == FORM_LARGE or cell["slip"] == UNIT_LARGE:
            sure = SURE_OF_UNIT
    # A business that is merely huge may be doubted, but is never corrected.
    located = most[1] > 0.5 or readings[best]["rescaled"]
    return best if witnessed and located and 1 - unchanged > sure else 0


@step
def give_up_cells(model: Model, desk: Desk) -> None:
    """Where no reading passes, make gaps of the targets that fit worst until the rules can hold.

    They are marked as members.
    """
    notes = desk.notes
    while apply_rows(desk, 0):
        worst, most = 0, 0.0
        for column in range(1, desk.rows.shape[1]):
            blame = _blame(model, desk, column) * (1 + notes[column]["misfit"] / 10)
            if blame > most:
                worst, most = column, blame
        if worst == 0:
            return
        notes[worst]["member"] = notes[worst]["gap"] = True
        for column in range(desk.rows.shape[1]):
            if notes[column]["gap"]:  # what was deduced may have rested on that cell
                put(desk.cells[0, column], np.nan)
        eliminate_gaps(model, desk)
