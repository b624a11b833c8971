"""The reading in which a cell is another figure altogether, which can only be guessed."""

import numpy as np

from ratiocore.doubts.elimination import INEQUALITY, put
from ratiocore.doubts.layout import Model, Workspace, step
from ratiocore.doubts.readings import add_reporting, change, draft, keep, rounded, weigh
from ratiocore.doubts.slips import (
    DIGIT_CHANGED,
    DIGIT_DROPPED,
    DIGITS_TURNED,
    LEADING,
    LEFT_OUT,
    OTHER,
    another_figure,
)

QUANTILES = (-3.5, -1.2, 0.0, 1.2, 3.5)
"""Where the integral is cut, in spreads about each value that is suggested."""
REACH = 6.0
"""It reaches so far, in logarithms, beyond the reported and the predicted value."""


@step
def _allowed(work: Workspace, column: int, value: float, broken: int) -> tuple[float, float]:
    """The interval in which the `broken` row holds, and the others as far as they agree."""
    low, high = -np.inf, np.inf
    for turn in range(-1, work.state[0]["rows"] if column < work.rows.shape[1] else -1):
        row = broken if turn < 0 else turn
        if row >= 0 and work.rows[row, column] != 0 and work.row_notes[row]["role"] == INEQUALITY:
            limit = value - work.row_notes[row]["before"] / work.rows[row, column]
            if low <= limit <= high:
                low, high = (limit, high) if work.rows[row, column] > 0 else (low, limit)
    return low, high


@step
def _cut(knots: np.ndarray, count: int, at: float) -> int:
    """Add a knot between the first and the last, in order."""
    if not knots[0] < at < knots[count - 1] or count == len(knots):
        return count
    place = count
    while knots[place - 1] > at:
        knots[place], place = knots[place - 1], place - 1
    knots[place] = at
    return count + 1


@step
def _cut_where_suggested(work: Workspace, column: int, value: float, sign: float) -> int:
    """By the cell's predictor, by what it predicts, and by each gap that is deduced from it."""
    note, knots, count = work.notes[column], work.knots[0], 2
    for quantile in QUANTILES:
        count = _cut(knots, count, note["centre"] + quantile * note["spread"])
        count = _cut(knots, count, note["echo"] + quantile * note["echo_spread"])
        for row in range(work.state[0]["rows"] if note["deduces"] else 0):
            gap, slope = work.row_notes[row]["role"], work.rows[row, column]
            if gap > 0 and slope != 0:
                usual = np.exp(work.notes[gap]["centre"] + quantile * work.notes[gap]["spread"])
                suggested = value + (usual - work.row_notes[row]["before"]) / slope
                count = _cut(knots, count, np.log(sign * suggested))
    return _cut(knots, count, np.log(abs(value)))


@step
def try_any_figure(model: Model, work: Workspace, parent: int, column: int, broken: int) -> None:
    """One reading for all the true values that the rules allow, which stands at their median.

    Its weight is ∫ P(reported | true) P(true) d log|true|, by the midpoint rule.
    """
    value, unit = work.cells[parent, column]["value"], model.columns[column]["unit"]
    centre, rates = work.notes[column]["centre"], model.rates[column]
    knots, trues, weights = work.knots[0], work.knots[1], work.knots[2]
    low, high = _allowed(work, column, value, broken)
    sign = -1.0 if high <= 0 or (value < 0 and low < 0) else 1.0
    least, most = max(min(sign * low, sign * high), unit), max(sign * low, sign * high)
    start = np.log(max(abs(value), least))
    knots[0] = max(np.log(least), min(centre, start) - REACH)
    knots[1] = min(np.log(most), max(centre, start) + REACH)
    if not knots[0] < knots[1]:
        return
    pieces = _cut_where_suggested(work, column, value, sign) - 1

    new, total, base = draft(work, parent), 0.0, work.readings[parent]["truth"]
    cell, about = work.cells[new, column], work.readings[new]
    for piece in range(pieces):
        width = knots[piece + 1] - knots[piece]
        trues[piece] = true = sign * np.exp(knots[piece] + width / 2)
        put(cell, true)
        weigh(model, work, new, False)
        chance = 1.0 if value == 0 else another_figure(value, true, unit)
        weights[piece] = np.exp(about["truth"] - base) * chance * width * abs(true) / unit
        total += weights[piece]
    if not 0 < total < np.inf:
        return
    middle, below = 0, weights[0]
    while below < total / 2:
        middle += 1
        below += weights[middle]
    for piece in range(pieces):
        cell["spread"] += abs(trues[piece] - trues[middle]) * weights[piece] / total

    slip, rate = LEFT_OUT, rates[LEFT_OUT]
    if value != 0:
        digits = rates[DIGIT_CHANGED] + rates[DIGITS_TURNED] + rates[DIGIT_DROPPED]
        slip, rate = OTHER, rates[OTHER] + LEADING * digits
    tidy = rounded(trues[middle], unit)
    change(work, new, column, tidy if low <= tidy <= high else trues[middle], slip)
    cell["guessed"] = cell["settled"] = True
    about["prior"] += np.log(rate)
    weigh(model, work, new, False)
    add_reporting(about, np.log(total) + base - about["truth"])
    keep(model, work, new)
