"""A quick look that passes most records of a census, where no rule ties columns together.

It passes none that the full look would search, so it changes no doubt.
"""

import numpy as np

from ratiocore.arrays import Floats
from ratiocore.doubts.density import (
    BLUNTEST,
    ODD,
    ORDINARY,
    curve_at,
    expected,
    first_factor,
    log_shape,
)
from ratiocore.doubts.elimination import put
from ratiocore.doubts.layout import WEIGHT, Model, Workspace, step
from ratiocore.doubts.mattering import LARGE


def allowed_misfit(model: Model) -> float:
    """What a record's misfits may add up to without any cell's being odd. At 0, none passes."""
    columns = model.columns[1:]
    return 0.0 if columns["linked"].any() else float(columns["alarm"].min() + BLUNTEST)


@step
def is_ordinary(model: Model, work: Workspace, values: Floats, block: int, allowed: float) -> bool:
    for rule in model.rules:
        term = model.terms[rule["first_term"]]
        if rule["equality"] or rule["constant"] + term["coefficient"] * values[term["column"]] < 0:
            return False
    cells, largest = work.cells[0], -np.inf
    for column in range(len(values)):
        put(cells[column], values[column])
    for column in range(1, len(values)):
        value, log = values[column], cells[column]["log"]
        if np.isnan(value):
            continue
        number, predicted = first_factor(model, cells, column)
        curve = curve_at(model, number, predicted)
        centre, sharpness = expected(curve, model.domains[block, number], predicted)
        largest = max(
            largest, (log if log > centre else centre) - model.columns[column]["log_total"]
        )
        if value != 0:
            shape = log_shape(model, number, curve, log - centre, sharpness)
            misfit = max(curve["peak"] - shape - ORDINARY, 0.0)
            allowed -= misfit
            if (misfit > ODD) | (value < 0) | (int(value) % 1000 == 999):  # 9999 may be no amount
                return False
    if model.columns[-1]["part"] == WEIGHT:
        largest += cells[-1]["log"]
    return bool(allowed > 0 and largest < LARGE)
