"""The search for each record's readings: one more slip at a time, from the most promising.

Most records pass the rules and have no odd cell. They are weighed once, and not searched.
"""

import numpy as np

from ratiocore.arrays import Flags, Floats, Ints
from ratiocore.compiled import kernel
from ratiocore.doubts.cells import extend
from ratiocore.doubts.elimination import EQUALITY, eliminate_gaps, put
from ratiocore.doubts.layout import Model, Workspace, step
from ratiocore.doubts.mattering import is_odd, note_leeway
from ratiocore.doubts.readings import weigh
from ratiocore.doubts.screening import is_ordinary
from ratiocore.doubts.units import is_far_out, try_units
from ratiocore.doubts.verdict import SHOWN, Verdicts, report
from ratiocore.references import by_reference

BEAM = 4
"""So many readings are extended in each round."""
BEHIND = 4.0
"""A reading whose promise is so far behind the best is not extended."""
ROUNDS = 12


@step
def _take_in(model: Model, work: Workspace, values: Floats, trusted: Flags) -> None:
    """Make the record reading 0. A placeholder is a gap."""
    for column in range(len(values)):
        cell, note, value = work.cells[0, column], work.notes[column], values[column]
        put(cell, value)
        note["locked"], note["placeholder"] = trusted[column], 0.0
        if cell["log"] > 9 and not note["locked"]:
            digits = min(int(cell["log"] / np.log(10) + 0.5), model.placeholders.shape[1] - 1)
            if model.placeholders[column, digits] > 0 and abs(value) + 1 == 10.0**digits:
                note["placeholder"] = model.placeholders[column, digits]
                put(cell, np.nan)
        note["gap"] = np.isnan(cell["value"])


@step
def _look_over(model: Model, work: Workspace, checked: Floats) -> bool:
    """Whether the record calls for a search. Also counts the cells that an equality checks."""
    eliminate_gaps(model, work)
    weigh(model, work, 0, True)
    note_leeway(model, work)
    state, first = work.state[0], work.readings[0]
    state["readings"], first["open"] = 1, True
    state["best"] = state["best_of_targets"] = -np.inf if first["failing"] else first["weight"]
    alarmed = first["failing"] > 0 or is_far_out(work)
    for column in range(1, len(work.notes)):
        note = work.notes[column]
        alarmed |= is_odd(model, work, column, note["misfit"] - note["sharpest"])
        note["checked"] = False
        for row in range(state["rows"] if model.columns[column]["summed"] else 0):
            if work.rows[row, column] != 0:
                note["checked"] |= work.row_notes[row]["role"] == EQUALITY
                alarmed |= work.row_notes[row]["role"] > 0  # a deduced gap may hide an error
        checked[column] += note["checked"] and work.cells[0, column]["value"] != 0
    return bool(alarmed)


@step
def _most_promising(work: Workspace, start: int, end: int, same_unit: bool) -> int:
    best = -1
    for reading in range(start, end):
        about = work.readings[reading]
        may = about["open"] and not (same_unit and about["power"])
        if may and (best < 0 or about["promise"] > work.readings[best]["promise"]):
            best = reading
    return best


@step
def _search(model: Model, work: Workspace) -> None:
    """A beam search. Each round extends the best of the readings that the last one found."""
    state, start, end = work.state[0], 0, 1
    for _ in range(ROUNDS):
        lead = state["best"] if start or end == 1 else -np.inf
        for turn in range(BEAM):
            # A reading in the form's own unit has the first turn, and may lag more: a wrong cell
            # that is yet to be mended can make it look very odd.
            parent = _most_promising(work, start, end, turn == 0)
            if parent < 0:
                continue
            about = work.readings[parent]
            lead = max(lead, about["promise"])
            behind = (BEHIND + state["leeway"]) * (3 if turn == 0 and about["failing"] else 1)
            if about["promise"] > lead - behind:
                about["open"] = False
                if parent:
                    weigh(model, work, parent, True)
                if is_far_out(work) and not (parent and (about["failing"] or about["power"])):
                    try_units(model, work, parent)
                extend(model, work, parent)
        start, end = end, state["readings"]
        if start == end:
            # Readings were passed over for others whose promise may have come to nothing.
            passed = _most_promising(work, 0, end, False)
            if passed < 0:
                return
            hopeful = work.readings[passed]["promise"] >= state["best"] - state["leeway"]
            if state["best_of_targets"] > -np.inf and not hopeful:
                return
            start = 0


@kernel
def judge_records(
    model: Model,
    work: Workspace,
    values: Floats,
    trusted: Flags,
    applies: Flags,
    blocks: Ints,
    allowed: float,
    start: int,
    out: Verdicts,
) -> int:
    """Judge the records (rows) from `start` until `out` may be full, and return where to go on."""
    model, work, out = by_reference(model), by_reference(work), by_reference(out)
    room = len(out.doubts) - (SHOWN + 1) * values.shape[1]
    for record in range(start, len(blocks)):
        if max(out.filled[0], out.filled[1], out.filled[2]) > room:
            return record
        if allowed > 0 and is_ordinary(model, work, values[record], blocks[record], allowed):
            continue
        work.state[0]["block"] = blocks[record]
        for number in range(len(model.rules)):
            work.applies[number] = applies[record, model.rules[number]["source"]]
        _take_in(model, work, values[record], trusted[record])
        eventful = _look_over(model, work, out.checked)
        if eventful:
            _search(model, work)
        for column in range(1, values.shape[1]):
            eventful |= work.notes[column]["placeholder"] > 0
        if eventful:
            report(model, work, out, record, values[record])
    return len(blocks)
