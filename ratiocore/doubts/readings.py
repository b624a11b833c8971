"""Drafting a reading from another, weighing it, and keeping it.

    weight = prior × P(reported | true) × P(true | domain, size, last period)

All three are kept as logarithms. A draft stands in the first free place of the desk.
"""

import numpy as np

from ratiocore.doubts.density import log_density
from ratiocore.doubts.elimination import EQUALITY, apply_rows, fails, put
from ratiocore.doubts.layout import READINGS, Desk, Model, step
from ratiocore.doubts.slips import SOME_SMALL, SOUND

NEGLIGIBLE = 7.0
"""A reading whose log weight is so far below the best is not kept."""
CARRIED = 0.2
"""The chance that a total, or a balance such as profit, was worked out from a wrong figure."""
ANOTHER_SLIP = -6.0
"""About the log rate of the further slip that a failing rule calls for."""


@step
def draft(desk: Desk, parent: int) -> int:
    new = int(desk.state[0]["readings"])
    for column in range(desk.cells.shape[1]):
        desk.cells[new, column] = desk.cells[parent, column]
    desk.readings[new] = desk.readings[parent]
    return new


@step
def change(desk: Desk, reading: int, column: int, value: float, slip: int) -> None:
    cell = desk.cells[reading, column]
    put(cell, value)
    if cell["slip"] == SOUND:  # a cell of a form in the wrong unit goes by that name
        cell["slip"] = slip


@step
def may_change(desk: Desk, reading: int, column: int) -> bool:
    """A cell slips once at most, though its form may be in the wrong unit too."""
    note, cell = desk.notes[column], desk.cells[reading, column]
    return not (note["locked"] or note["gap"] or cell["settled"])


@step
def rounded(value: float, unit: float) -> float:
    """To the nearest unit, as a decimal would be read: 0.3, not 3 × 0.1."""
    per_one = np.rint(1 / unit)
    return float(np.rint(value * per_one) / per_one)


@step
def weigh(model: Model, desk: Desk, reading: int, take_notes: bool) -> None:
    """`promise` is the weight that the reading may have once the rules that fail are mended too."""
    about = desk.readings[reading]
    about["failing"] = apply_rows(desk, reading)
    about["truth"] = log_density(model, desk, reading, take_notes)
    about["weight"] = about["promise"] = about["prior"] + about["reporting"] + about["truth"]
    last = 0.0
    for row in range(desk.state[0]["rows"] if about["failing"] else 0):
        note = desk.row_notes[row]
        if fails(note["role"], note["value"], note["allowance"]) and abs(note["value"]) != last:
            last = abs(note["value"])  # rows that fail by the same amount have one cause
            about["promise"] += np.log(CARRIED) if about["carried"] else ANOTHER_SLIP
            if note["role"] == EQUALITY and not about["carried"]:
                about["promise"] -= np.log1p(last / model.columns[0]["unit"])


@step
def add_reporting(about: np.void, log_chance: float) -> None:
    """A further factor of P(reported | true), for a reading that has been weighed."""
    about["reporting"] += log_chance
    about["weight"] += log_chance
    about["promise"] += log_chance


@step
def keep(model: Model, desk: Desk, new: int) -> None:
    """Keep a weighed draft, unless it is negligible or was reached by another way."""
    about, state, of_targets = desk.readings[new], desk.state[0], True
    # Hashes: `cells` of which targets are changed, and `key` of all changes with their values.
    about["key"], about["cells"], about["open"] = 0, 0, True
    for column in range(desk.cells.shape[1]):
        cell = desk.cells[new, column]
        if cell["slip"] != SOUND:
            of_targets &= model.columns[column]["target"]
            size = 0.5 if cell["guessed"] else cell["value"]
            if model.columns[column]["target"]:
                about["cells"] = about["cells"] * 1_000_003 + column
                about["rescaled"] |= in_another_unit(cell["slip"])
            about["key"] = (about["key"] * 1_000_003 + column) * 1_000_003 + int(size * 1e3 % 1e18)
    # Only targets are corrected, so their best reading is wanted however unlikely it is.
    best = state["best_of_targets"] if of_targets else state["best"]
    if not about["promise"] > best - NEGLIGIBLE * (2 if about["failing"] else 1) or new == READINGS:
        return
    for other in range(new):
        if desk.readings[other]["key"] == about["key"]:
            return
    state["readings"] += 1
    if not about["failing"]:
        state["best"] = max(state["best"], about["weight"])
        if of_targets:
            state["best_of_targets"] = max(state["best_of_targets"], about["weight"])


@step
def in_another_unit(slip: int) -> bool:
    return SOUND < slip <= SOME_SMALL
