"""Which doubts matter: the likely ones, and unlikely ones about a large share of a total.

A column has few such amounts however long it is, so looking harder at them costs little.
"""

import numpy as np

from ratiocore.doubts.layout import WEIGHT, Model, Workspace, step

FLOOR = 0.1
"""A cell that is less likely to be wrong is no doubt,"""
NOTABLE = 1e-4
"""unless its expected error is this share of its column's weighted total."""
LARGE = float(np.log(NOTABLE / FLOOR))
"""The log share of the total from which that can be so."""
MOST_LEEWAY = float(np.log(100))
FEW_DENSITIES, USUAL_MISFIT = 8, 0.6
"""A cell that predicts more items than a few gathers up to so much misfit from each sound one."""


@step
def note_leeway(model: Model, work: Workspace) -> None:
    """Follows the weighing of the record as it stands, with notes."""
    cells, state, has_gaps = work.cells[0], work.state[0], False
    state["weight"], state["leeway"], log_weight = 1.0, 0.0, 0.0
    if model.columns[-1]["part"] == WEIGHT:
        state["weight"], log_weight = cells[-1]["value"], cells[-1]["log"]
    for column in range(1, len(cells)):
        has_gaps |= work.notes[column]["gap"] and model.columns[column]["target"]
    for column in range(1, len(cells)):
        about, note = model.columns[column], work.notes[column]
        note["leeway"] = 0.0
        # A column that is no target reaches a total only through what is imputed from it.
        if not note["gap"] and (about["target"] or has_gaps):
            # An amount that is keyed too small is as large as its predictor suggests.
            size = cells[column]["log"] if cells[column]["log"] > note["centre"] else note["centre"]
            beyond = size + log_weight - about["log_total"] - LARGE
            if beyond > 0:
                note["leeway"] = min(beyond, MOST_LEEWAY)
                state["leeway"] = max(state["leeway"], note["leeway"])


@step
def is_odd(model: Model, work: Workspace, column: int, misfit: float) -> bool:
    """Whether a cell fits so ill that a slip in it may matter."""
    note = work.notes[column]
    misfit -= USUAL_MISFIT * max(note["densities"] - FEW_DENSITIES, 0)
    return bool(misfit + note["leeway"] > model.columns[column]["alarm"])


@step
def matters(model: Model, work: Workspace, column: int, probability: float, error: float) -> bool:
    if probability >= FLOOR or work.notes[column]["leeway"] == 0:
        return probability >= FLOOR
    total = np.exp(model.columns[column]["log_total"])
    return bool(error * work.state[0]["weight"] >= NOTABLE * total)
