"""Drafting a reading from another, weighing it, and keeping it.

    weight = prior × P(reported | true) × P(true | domain, size, last period)

All three are kept as logarithms. A draft stands in the first free row of the workspace.
"""

import numpy as np

from ratiocore.doubts.density import log_density
from ratiocore.doubts.elimination import EQUALITY, apply_rows, fails, put
from ratiocore.doubts.layout import READINGS, Model, Workspace, step
from ratiocore.doubts.slips import SOME_SMALL, SOUND

NEGLIGIBLE = 7.0
"""A reading whose log weight is so far below the best is not kept."""
ANOTHER_SLIP = -6.0
"""About the log rate of the further slip that a failing rule calls for."""


@step
def draft(work: Workspace, parent: int) -> int:
    new = int(work.state[0]["readings"])
    for column in range(work.cells.shape[1]):
        work.cells[new, column] = work.cells[parent, column]
    work.readings[new] = work.readings[parent]
    return new


@step
def change(work: Workspace, reading: int, column: int, value: float, slip: int) -> None:
    cell = work.cells[reading, column]
    put(cell, value)
    if cell["slip"] == SOUND:  # a cell of a form in the wrong unit goes by that name
        cell["slip"] = slip


@step
def may_change(work: Workspace, reading: int, column: int) -> bool:
    """A cell slips once at most, though its form may be in the wrong unit too."""
    note, cell = work.notes[column], work.cells[reading, column]
    return not (note["locked"] or note["gap"] or cell["settled"])


@step
def rounded(value: float, unit: float) -> float:
    """To the nearest unit, as a decimal would be read: 0.3, not 3 × 0.1."""
    per_one = np.rint(1 / unit)
    return float(np.rint(value * per_one) / per_one)


@step
def weigh(model: Model, work: Workspace, reading: int, take_notes: bool) -> None:
    """`promise` is the weight that the reading may have once the rules that fail are mended too."""
    about = work.readings[reading]
    about["failing"] = apply_rows(work, reading)
    about["truth"] = log_density(model, work, reading, take_notes)
    about["weight"] = about["promise"] = about["prior"] + about["reporting"] + about["truth"]
    last = 0.0
    for row in range(work.state[0]["rows"] if about["failing"] else 0):
        note = work.row_notes[row]
        if fails(note["role"], note["value"], note["allowance"]) and abs(note["value"]) != last:
            last = abs(note["value"])  # rows that fail by the same amount have one cause
            about["promise"] += ANOTHER_SLIP
            if note["role"] == EQUALITY:
                about["promise"] -= np.log1p(last / model.columns[0]["unit"])


@step
def add_reporting(about: np.void, log_chance: float) -> None:
    """A further factor of P(reported | true), for a reading that has been weighed."""
    about["reporting"] += log_chance
    about["weight"] += log_chance
    about["promise"] += log_chance


@step
def keep(model: Model, work: Workspace, new: int) -> None:
    """Keep a weighed draft, unless it is negligible or was reached by another way."""
    about, state = work.readings[new], work.state[0]
    of_targets = not about["unwitnessed"]  # such a reading corrects nothing
    # Hashes: `cells` of which targets are changed, and `key` of all changes with their values.
    about["key"], about["cells"], about["open"] = 0, 0, True
    for column in range(work.cells.shape[1]):
        cell = work.cells[new, column]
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
    for other in work.readings[:new]:
        # The key is too coarse to see a sum's rounding mended after a division by a million.
        if other["key"] == about["key"] and other["failing"] <= about["failing"]:
            return
    state["readings"] += 1
    if not about["failing"]:
        state["best"] = max(state["best"], about["weight"])
        if of_targets:
            state["best_of_targets"] = max(state["best_of_targets"], about["weight"])


@step
def in_another_unit(slip: int) -> bool:
    return SOUND < slip <= SOME_SMALL
