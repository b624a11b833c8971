"""The search for each record's readings: one more slip at a time, from the most promising."""

import numpy as np

from ratiocore.arrays import Flags, Floats, Ints
from ratiocore.compiled import kernel
from ratiocore.doubts.cells import extend
from ratiocore.doubts.elimination import EQUALITY, eliminate_gaps, put
from ratiocore.doubts.layout import Desk, Model, step
from ratiocore.doubts.readings import weigh
from ratiocore.doubts.units import FAR, try_units
from ratiocore.doubts.verdict import SHOWN, Verdicts, report

BEAM = 4
"""So many readings are extended in each round."""
BEHIND = 4.0
"""A reading whose promise is so far behind the best is not extended."""
ROUNDS = 12


@step
def _take_in(model: Model, desk: Desk, values: Floats, trusted: Flags) -> None:
    """Make the record reading 0. A placeholder is a gap."""
    for column in range(len(values)):
        cell, note, value = desk.cells[0, column], desk.notes[column], values[column]
        put(cell, value)
        note["locked"], note["placeholder"] = trusted[column], 0.0
        if cell["log"] > 9 and not note["locked"]:
            digits = min(int(cell["log"] / np.log(10) + 0.5), model.placeholders.shape[1] - 1)
            if model.placeholders[column, digits] > 0 and abs(value) + 1 == 10.0**digits:
                note["placeholder"] = model.placeholders[column, digits]
                put(cell, np.nan)
        note["gap"] = np.isnan(cell["value"])


@step
def _look_over(model: Model, desk: Desk, checked: Floats) -> bool:
    """Whether the record calls for a search. Also counts the cells that an equality checks."""
    eliminate_gaps(model, desk)
    weigh(model, desk, 0, True)
    state, first = desk.state[0], desk.readings[0]
    state["readings"], first["open"] = 1, True
    state["best"] = state["best_of_targets"] = -np.inf if first["failing"] else first["weight"]
    alarmed = first["failing"] > 0 or state["jump"] > FAR
    for column in range(1, len(desk.notes)):
        note = desk.notes[column]
        alarmed |= note["misfit"] - note["sharpest"] > model.columns[column]["alarm"]
        note["checked"] = False
        for row in range(state["rows"] if model.columns[column]["summed"] else 0):
            if desk.rows[row, column] != 0:
                note["checked"] |= desk.row_notes[row]["role"] == EQUALITY
                alarmed |= desk.row_notes[row]["role"] > 0  # a deduced gap may hide an error
        checked[column] += note["checked"] and desk.cells[0, column]["value"] != 0
    return bool(alarmed)


@step
def _most_promising(desk: Desk, start: int, end: int, same_unit: bool) -> int:
    best = -1
    for reading in range(start, end):
        about = desk.readings[reading]
        may = about["open"] and not (same_unit and about["power"])
        if may and (best < 0 or about["promise"] > desk.readings[best]["promise"]):
            best = reading
    return best


@step
def _search(model: Model, desk: Desk) -> None:
    """A beam search. Each round extends the best of the readings that the last one found."""
    state, start, end = desk.state[0], 0, 1
    for _ in range(ROUNDS):
        lead = state["best"]
        for turn in range(BEAM):
            # A reading in the form's own unit has the first turn, and more leeway: a wrong cell
            # that is yet to be mended can make it look very odd.
            next = _most_promising(desk, start, end, turn == 0)
            if next < 0:
                continue
            about = desk.readings[next]
            lead = max(lead, about["promise"])
            if about["promise"] > lead - BEHIND * (3 if turn == 0 and about["failing"] else 1):
                about["open"] = False
                if next:
                    weigh(model, desk, next, True)
                if state["jump"] > FAR and not (next and (about["failing"] or about["power"])):
                    try_units(model, desk, next)
                extend(model, desk, next)
        start, end = end, state["readings"]
        if start == end:
            return


@kernel
def judge_records(
    model: Model,
    desk: Desk,
    values: Floats,
    trusted: Flags,
    applies: Flags,
    blocks: Ints,
    start: int,
    out: Verdicts,
) -> int:
    """Judge the records (rows) from `start` until `out` may be full, and return where to go on."""
    room = len(out.doubts) - (SHOWN + 1) * values.shape[1]
    for record in range(start, len(blocks)):
        if max(out.filled[0], out.filled[1], out.filled[2]) > room:
            return record
        desk.state[0]["block"] = blocks[record]
        for number in range(len(model.rules)):
            desk.applies[number] = applies[record, model.rules[number]["source"]]
        _take_in(model, desk, values[record], trusted[record])
        eventful = _look_over(model, desk, out.checked)
        if eventful:
            _search(model, desk)
        for column in range(1, values.shape[1]):
            eventful |= desk.notes[column]["placeholder"] > 0
        if eventful:
            report(model, desk, out, record, values[record])
    return len(blocks)
