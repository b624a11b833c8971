"""P(true | domain, size, last period): how usual a record would be, if a reading were right.

The columns stand in an order, and each has one factor, given the best of its predictors that the
record has among the columns before it:

    P(x) = P(x is 0, positive or negative) × shape((log|x| − centre) / spread) / spread × unit / |x|

The centre is the predictor's logarithm plus a shift. Shift and spread depend on the predictor's
size and on the domain. A sum leaves one of its cells no freedom, and that cell has no factor.
"""

import numpy as np

from ratiocore.arrays import Floats, Rows
from ratiocore.doubts.elimination import NOISE
from ratiocore.doubts.layout import ONE, Model, Workspace, step

SMALLEST_LOG, SIZES_PER_LOG, SIZES = -8.0, 4, 160
"""Curves are tabulated by the logarithm of the predictor."""
STEPS_PER_ROOT, STEPS = 8, 160
"""Shapes are tabulated by the signed square root of the residual, so many steps to each side."""
ORDINARY = 1.0
"""An ordinary value's log density is about so far below the peak."""
ODD, LEAST_TRUST = 2.0, 0.01
"""A cell that fits worse than ODD is trusted less as a predictor."""
BLUNTEST = -1.5
"""The lowest peak of a log density that a misfit is held against."""
TAIL_STARTS, TAIL_FALLS = 2.5, 0.6
"""Beyond TAIL_STARTS spreads, the log density of an amount per head falls by at least TAIL_FALLS
for each spread, and at least as fast as a Pareto tail of index 1. Without this limit, forms in the
wrong unit would thicken the fitted tail until they passed for giants."""
TOKEN = -6.0
"""The least log chance of a 1, which businesses write for next to nothing."""
SECOND, ALONE = 0.05, 2e-4
"""The weight of a further predictor, and of none, beside 1 for the best."""
PART = float(np.log(0.8))
"""An item whose usual log ratio to an amount is below this counts as a part of it."""
PASSED_ON = 3e-3
"""ALONE, for a part that is far smaller than its whole suggests. Funds, holding companies and
agents pass money on, and their own costs bear no relation to it."""
OWN_COSTS = 0.1
"""The least trust in such a part, as a fund's own costs and staff still go together."""


@step
def _mark_implied(model: Model, work: Workspace, reading: int) -> float:
    """In each sum, mark the later of the two largest terms as all but repeating the earlier.

    A term that repeats another stands for that one, so the earliest of them keeps its factor.

    Where the known terms use a sum up, its gaps are 0. The log chance of that is returned.
    """
    cells, notes, chance = work.cells[reading], work.notes, 0.0
    for column in range(work.rows.shape[1]):
        notes[column]["repeats"] = -1
    for number in range(len(model.rules)):
        rule = model.rules[number]
        if not (rule["equality"] and work.applies[number]):
            continue
        first, second, largest, runner_up = ONE, ONE, 0.0, 0.0
        rest, zeros, gaps = rule["constant"], 0.0, False
        for term in range(rule["first_term"], rule["last_term"]):
            column = model.terms[term]["column"]
            value = model.terms[term]["coefficient"] * cells[column]["value"]
            if np.isnan(value):
                zeros, gaps = zeros + model.columns[column]["zero"], True
                continue
            rest += value
            if abs(value) > largest:
                first, second, largest, runner_up = column, first, abs(value), largest
            elif abs(value) > runner_up:
                second, runner_up = column, abs(value)
        if largest > 0 and (not gaps or abs(rest) <= 4 * NOISE * largest):
            while notes[first]["repeats"] >= 0:
                first = notes[first]["repeats"]
            while notes[second]["repeats"] >= 0:
                second = notes[second]["repeats"]
            if model.columns[first]["rank"] < model.columns[second]["rank"]:
                first, second = second, first
            if first != second:
                notes[first]["repeats"] = second
            chance += zeros
    return chance


@step
def _predicted(model: Model, cells: Rows, number: int) -> float:
    """The logarithm of a factor's predictor, or NaN if the record lacks it."""
    factor = model.factors[number]
    own = cells[factor["parent"]]["log"] + cells[factor["plus"]]["log"]
    return float(own - cells[factor["minus"]]["log"])


@step
def _size(predicted: float) -> int:
    return int(min(max((predicted - SMALLEST_LOG) * SIZES_PER_LOG, 0.0), SIZES - 1.0))


@step
def _shape(shapes: Floats, number: int, standardised: float) -> float:
    root = np.sqrt(abs(standardised)) * STEPS_PER_ROOT
    root = root if root < STEPS - 1e-6 else STEPS - 1e-6
    place = STEPS + (root if standardised > 0 else -root)
    below = shapes[number, int(place)]
    return float(below + (place - int(place)) * (shapes[number, int(place) + 1] - below))


@step
def first_factor(model: Model, cells: Rows, column: int) -> tuple[int, float]:
    """A column's best factor among those whose predictor the record has; and that one's log."""
    number, predicted = model.columns[column]["first_factor"] - 1, np.nan
    while np.isnan(predicted):  # the last factor needs no predictor
        number += 1
        predicted = _predicted(model, cells, number)
    return number, predicted


@step
def curve_at(model: Model, number: int, predicted: float) -> np.void:
    return model.curves[number, _size(predicted)]  # type: ignore[no-any-return]


@step
def expected(curve: np.void, domain: np.void, predicted: float) -> tuple[float, float]:
    """The centre of a cell's logarithm, and its sharpness."""
    return predicted + curve["shift"] + domain["shift"], curve["sharpness"] * domain["sharpness"]


@step
def log_shape(
    model: Model, number: int, curve: np.void, residual: float, sharpness: float
) -> float:
    factor, shape = (
        model.factors[number],
        _shape(model.shapes, curve["shape"], residual * sharpness),
    )
    beyond = residual - TAIL_STARTS / sharpness
    if beyond > 0 and model.columns[factor["parent"]]["register"] and factor["plus"] == ONE:
        start = _shape(model.shapes, curve["shape"], TAIL_STARTS)
        return min(shape, start - beyond * max(1.0, TAIL_FALLS * sharpness))
    return shape


@step
def _trust(model: Model, work: Workspace, number: int) -> float:
    factor, notes = model.factors[number], work.notes
    own = notes[factor["parent"]]["trust"] * notes[factor["plus"]]["trust"]
    return float(own * notes[factor["minus"]]["trust"])


@step
def _is_part(model: Model, number: int, shift: float) -> bool:
    """Whether a factor's column is usually a part of its predictor, as wages are of costs."""
    factor = model.factors[number]
    own, whole = model.columns[factor["column"]], model.columns[factor["parent"]]
    same_period = own["part"] == whole["part"] and factor["plus"] == ONE
    return bool(same_period and not whole["count"] and shift < PART)


@step
def _with_other_predictors(
    model: Model, work: Workspace, cells: Rows, first: int, density: float, passed_on: bool
) -> float:
    """Mix in the column's further factors, the more so if the first one's predictor is odd.

    Otherwise an item that is truly odd would be paid for twice: for itself, and by the items that
    it predicts.
    """
    column = model.factors[first]["column"]
    last, weights = model.columns[column]["last_factor"], _trust(model, work, first)
    mixed, alone = weights * np.exp(density), PASSED_ON if passed_on else ALONE
    for number in range(first + 1, last + 1):
        predicted = _predicted(model, cells, number)
        if not np.isnan(predicted):
            curve = curve_at(model, number, predicted)
            domain = model.domains[work.state[0]["block"], number]
            sharpness = curve["sharpness"] * domain["sharpness"]
            residual = cells[column]["log"] - predicted - curve["shift"] - domain["shift"]
            weight = _trust(model, work, number) * (alone if number == last else SECOND)
            mixed += (
                weight
                * sharpness
                * np.exp(_shape(model.shapes, curve["shape"], residual * sharpness))
            )
            weights += weight
    return float(np.log(mixed / weights))


@step
def _share_misfits(work: Workspace) -> None:
    """A cell that repeats an odd one is as odd: either may have been worked out from the other."""
    for column in range(work.rows.shape[1]):
        note, first = work.notes[column], column
        while work.notes[first]["repeats"] >= 0:
            first = work.notes[first]["repeats"]
        other = work.notes[first]
        note["repeats_odd"] = first != column and other["misfit"] > max(ODD, note["misfit"])
        if note["repeats_odd"]:
            note["misfit"], note["sharpest"] = other["misfit"], other["sharpest"]


@step
def log_density(model: Model, work: Workspace, reading: int, take_notes: bool) -> float:
    """With `take_notes`, also note for each cell what the others suggest, and how ill it fits."""
    cells, notes, state = work.cells[reading], work.notes, work.state[0]
    total = _mark_implied(model, work, reading)
    state["volume"], notes[ONE]["trust"] = 0.0, 1.0
    if take_notes:
        state["jump"] = 0.0
        for note in notes:
            note["misfit"], note["sharpest"], note["echo_spread"] = 0.0, BLUNTEST, np.inf
            note["densities"] = 0
    for rank in range(1, len(cells)):
        column = model.columns[rank]["in_order"]
        value, about, note = cells[column]["value"], model.columns[column], notes[column]
        if np.isnan(value) and not (take_notes and note["placeholder"] > 0):
            continue
        number, predicted = first_factor(model, cells, column)
        curve, domain = curve_at(model, number, predicted), model.domains[state["block"], number]
        centre, sharpness = expected(curve, domain, predicted)
        note["trust"] = 1.0
        if take_notes:
            note["centre"], note["spread"] = centre, 1 / sharpness
        # Which items a business has goes by its size in the register rather than by its money.
        signs = curve
        if cells[model.factors[about["first_factor"]]["parent"]]["value"] == 0:
            # A business without wages has no staff either, however large it is.
            signs = model.curves[about["last_factor"], _size(0.0)]
        if about["by_register"]:
            registered = cells[model.factors[about["by_register"]]["parent"]]["log"]
            if not np.isnan(registered):
                signs = model.curves[about["by_register"], _size(registered)]
        implied = column < work.rows.shape[1] and note["repeats"] >= 0
        was_zero = cells[about["earlier"]]["value"] == 0
        if value == 0 and not implied:
            total += about["zero_again"] if was_zero else signs["zero"]
        if not abs(value) > 0:
            continue
        factor, residual = model.factors[number], cells[column]["log"] - centre
        shape = log_shape(model, number, curve, residual, sharpness)
        misfit = max(curve["peak"] - shape - ORDINARY, 0.0)
        passed_on = residual < 0 and _is_part(model, number, centre - predicted)
        if misfit > ODD and factor["parent"] != ONE:
            note["trust"] = max(np.exp(ODD - misfit), OWN_COSTS if passed_on else LEAST_TRUST)
        if implied:
            continue
        sign = signs["positive"] if value > 0 else signs["negative"]
        if was_zero:
            sign += np.log1p(-np.exp(about["zero_again"])) - np.log1p(-np.exp(signs["zero"]))
        log_sharpness = curve["log_sharpness"] + domain["log_sharpness"]
        density = shape + log_sharpness
        if misfit > ODD or _trust(model, work, number) < 0.2:
            density = _with_other_predictors(model, work, cells, number, density, passed_on)
            misfit = max(curve["peak"] + log_sharpness - density - ORDINARY, 0.0)
        if value == about["unit"]:
            density = max(density, TOKEN)
        total += sign + density + about["log_unit"] - cells[column]["log"]
        state["volume"] += cells[column]["log"]
        if take_notes:
            if misfit > ODD:
                state["jump"] = max(state["jump"], abs(residual))
            note["misfit"] += max(signs["positive"] - sign, 0.0) * (value < 0)
            for other in (column, factor["parent"], factor["plus"], factor["minus"]):
                notes[other]["misfit"] += misfit
                notes[other]["densities"] += 1
                peak = curve["peak"] + log_sharpness
                notes[other]["sharpest"] = max(notes[other]["sharpest"], peak)
            parent = notes[factor["parent"]]
            if 1 / sharpness < parent["echo_spread"]:
                parent["echo"] = cells[factor["parent"]]["log"] + residual
                parent["echo_spread"] = 1 / sharpness
    if take_notes:
        _share_misfits(work)
    return total
