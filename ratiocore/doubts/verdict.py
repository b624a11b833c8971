"""From a record's weighed readings to its doubts."""

from typing import NamedTuple

import numpy as np

from ratiocore.arrays import Floats, Ints, Rows
from ratiocore.doubts.choice import best_reading, give_up_cells, share_out
from ratiocore.doubts.layout import Desk, Model, fields, step
from ratiocore.doubts.readings import rounded
from ratiocore.doubts.slips import OTHER, PLACEHOLDER, SOUND
from ratiocore.doubts.units import tidy_decimals

FLOOR = 0.1
"""A cell that is less likely to be wrong is no doubt."""
SHOWN = 3
"""So many of a doubted record's readings are reported, and the record as it stands."""

DOUBT = fields(
    floats="value likely probability error_if_left error_if_corrected",
    ints="position column slip",
    flags="correctable determined",
)
SHOWN_READING = fields(
    floats="probability log_prior log_reported log_true", ints="position reading", flags="passes"
)
CHANGE = fields(floats="likely", ints="position reading column slip")


class Verdicts(NamedTuple):
    doubts: Rows  # DOUBT
    readings: Rows  # SHOWN_READING
    changes: Rows  # CHANGE
    filled: Ints  # how many of each of the three there are
    slips: Floats  # columns × slips: the expected number
    checked: Floats  # by column: the cells, other than 0, that an equality holds
    checked_slips: Floats  # the expected slips among those


@step
def _add_doubt(out: Verdicts, position: int, column: int, value: float) -> np.void:
    doubt: np.void = out.doubts[out.filled[0]]
    out.filled[0] += 1
    doubt["position"], doubt["column"], doubt["value"] = position, column, value
    return doubt


@step
def _report_blanked(
    model: Model, desk: Desk, out: Verdicts, position: int, column: int, value: float, best: int
) -> None:
    """A cell that was set aside whole: a placeholder, or one that was given up."""
    note, deduced = desk.notes[column], desk.cells[best, column]["value"]
    unit = model.columns[column]["unit"]
    if deduced == value:
        return
    doubt = _add_doubt(out, position, column, value)
    doubt["slip"] = PLACEHOLDER if note["placeholder"] else OTHER
    doubt["probability"] = probability = note["placeholder"] if note["placeholder"] else 0.5
    doubt["determined"], doubt["correctable"] = not np.isnan(deduced), True
    likely = deduced if doubt["determined"] else rounded(np.exp(note["centre"]), unit)
    tidy = rounded(likely, model.columns[0]["unit"])
    doubt["likely"] = tidy if abs(tidy - likely) < 1e-4 * unit else likely
    spread = 0.0 if doubt["determined"] else likely * note["spread"]
    doubt["error_if_left"] = probability * abs(value - likely)
    doubt["error_if_corrected"] = (1 - probability) * abs(value - likely) + probability * spread


@step
def _report_cells(model: Model, desk: Desk, out: Verdicts, position: int, best: int) -> None:
    readings = desk.readings[: desk.state[0]["readings"]]
    if best > 0:
        tidy_decimals(model, desk, best)
    for column in range(1, desk.cells.shape[1]):
        probability, likeliest = 0.0, 0
        for reading in range(1, len(readings)):
            slip, share = desk.cells[reading, column]["slip"], readings[reading]["share"]
            if slip != SOUND:
                probability += share
                out.slips[column, slip] += share
                out.checked_slips[column, slip] += share * desk.notes[column]["checked"]
                if likeliest == 0 or share > readings[likeliest]["share"]:
                    likeliest = reading
        if desk.notes[column]["gap"]:
            continue
        value, in_best = desk.cells[0, column]["value"], desk.cells[best, column]["slip"] != SOUND
        cell = desk.cells[best if in_best else likeliest, column]
        if (probability < FLOOR and not in_best) or cell["value"] == value:
            continue
        if (
            not in_best
            and cell["guessed"]
            and abs(cell["value"] - value) < 3 * model.columns[column]["unit"]
        ):
            continue  # small whole numbers have no finer ratios
        doubt = _add_doubt(out, position, column, value)
        doubt["likely"], doubt["slip"] = cell["value"], cell["slip"]
        doubt["probability"] = min(probability, 1.0)
        doubt["correctable"] = in_best
        doubt["determined"] = not cell["guessed"]
        doubt["error_if_left"] = doubt["error_if_corrected"] = 0.0
        for reading in range(len(readings)):
            other, share = desk.cells[reading, column], readings[reading]["share"]
            doubt["error_if_left"] += share * max(abs(other["value"] - value), other["spread"])
            miss = max(abs(other["value"] - cell["value"]), other["spread"])
            doubt["error_if_corrected"] += share * miss


@step
def _report_readings(desk: Desk, out: Verdicts, position: int) -> None:
    """Number 0 is the record as it stands; the others follow, likeliest first."""
    readings, reading = desk.readings[: desk.state[0]["readings"]], 0
    for number in range(SHOWN + 1):
        shown, about = out.readings[out.filled[1]], readings[reading]
        out.filled[1] += 1
        shown["position"], shown["reading"] = position, number
        shown["probability"], shown["passes"] = about["share"], not about["failing"]
        shown["log_prior"], shown["log_reported"] = about["prior"], about["reporting"]
        shown["log_true"] = about["truth"]
        for column in range(desk.cells.shape[1]):
            cell = desk.cells[reading, column]
            if cell["slip"] != SOUND:
                change = out.changes[out.filled[2]]
                out.filled[2] += 1
                change["position"], change["reading"], change["column"] = position, number, column
                change["likely"], change["slip"] = cell["value"], cell["slip"]
        about["share"] = 0.0
        for other in range(len(readings)):
            if readings[other]["share"] > readings[reading]["share"]:
                reading = other
        if readings[reading]["share"] < FLOOR / 10:
            return


@step
def report(model: Model, desk: Desk, out: Verdicts, position: int, values: Floats) -> None:
    before = out.filled[0]
    share_out(desk)
    best = best_reading(model, desk)
    for note in desk.notes:
        note["member"] = False
    if best < 0:
        give_up_cells(model, desk)
        best = 0
    _report_cells(model, desk, out, position, best)
    for column in range(1, len(values)):
        if desk.notes[column]["placeholder"] > 0 or desk.notes[column]["member"]:
            _report_blanked(model, desk, out, position, column, values[column], best)
    if out.filled[0] > before:
        _report_readings(desk, out, position)
