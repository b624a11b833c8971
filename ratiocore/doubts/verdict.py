"""From a record's weighed readings to its doubts."""

from typing import NamedTuple

import numpy as np

from ratiocore.arrays import Floats, Ints, Rows
from ratiocore.doubts.choice import best_reading, fill_within_rules, give_up_cells, normalise
from ratiocore.doubts.layout import Model, Workspace, fields, step
from ratiocore.doubts.mattering import FLOOR, matters
from ratiocore.doubts.readings import draft, rounded, weigh
from ratiocore.doubts.slips import OTHER, PLACEHOLDER, SOUND
from ratiocore.doubts.units import tidy_decimals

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
    model: Model, work: Workspace, out: Verdicts, position: int, values: Floats, best: int
) -> None:
    """The cells that were set aside whole: placeholders, and those that were given up."""
    filled = draft(work, best)
    for column in range(1, len(values)):
        note, unit = work.notes[column], model.columns[column]["unit"]
        if not (note["placeholder"] > 0 or note["member"]):
            continue
        value, deduced = values[column], work.cells[best, column]["value"]
        determined = not np.isnan(deduced)
        guess = deduced if determined else rounded(np.exp(note["centre"]), unit)
        likely = fill_within_rules(model, work, filled, column, guess)
        tidy = rounded(likely, model.columns[0]["unit"])
        likely = tidy if abs(tidy - likely) < 1e-4 * unit else likely
        if likely == value:
            continue
        doubt = _add_doubt(out, position, column, value)
        doubt["slip"] = PLACEHOLDER if note["placeholder"] else OTHER
        doubt["probability"] = probability = note["placeholder"] if note["placeholder"] else 0.5
        doubt["likely"], doubt["determined"], doubt["correctable"] = likely, determined, True
        spread = 0.0 if determined else abs(likely) * note["spread"]
        doubt["error_if_left"] = probability * abs(value - likely)
        doubt["error_if_corrected"] = (1 - probability) * abs(value - likely) + probability * spread


@step
def _report_cells(model: Model, work: Workspace, out: Verdicts, position: int, best: int) -> None:
    readings = work.readings[: work.state[0]["readings"]]
    if best > 0:
        tidy_decimals(model, work, best)
    for column in range(1, work.cells.shape[1]):
        probability, likeliest = 0.0, 0
        for reading in range(1, len(readings)):
            slip, share = work.cells[reading, column]["slip"], readings[reading]["share"]
            if slip != SOUND:
                probability += share
                out.slips[column, slip] += share
                out.checked_slips[column, slip] += share * work.notes[column]["checked"]
                if likeliest == 0 or share > readings[likeliest]["share"]:
                    likeliest = reading
        if work.notes[column]["gap"]:
            continue
        value, in_best = work.cells[0, column]["value"], work.cells[best, column]["slip"] != SOUND
        cell = work.cells[best if in_best else likeliest, column]
        if cell["value"] == value:
            continue
        if_left, if_corrected = 0.0, 0.0
        for reading in range(len(readings)):
            other, share = work.cells[reading, column], readings[reading]["share"]
            if_left += share * max(abs(other["value"] - value), other["spread"])
            if_corrected += share * max(abs(other["value"] - cell["value"]), other["spread"])
        if not (in_best or matters(model, work, column, probability, if_left)):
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
        doubt["error_if_left"], doubt["error_if_corrected"] = if_left, if_corrected


@step
def _report_readings(work: Workspace, out: Verdicts, position: int) -> None:
    """Number 0 is the record as it stands; the others follow, likeliest first."""
    readings, reading = work.readings[: work.state[0]["readings"]], 0
    for number in range(SHOWN + 1):
        shown, about = out.readings[out.filled[1]], readings[reading]
        out.filled[1] += 1
        shown["position"], shown["reading"] = position, number
        shown["probability"], shown["passes"] = about["share"], not about["failing"]
        shown["log_prior"], shown["log_reported"] = about["prior"], about["reporting"]
        shown["log_true"] = about["truth"]
        for column in range(work.cells.shape[1]):
            cell = work.cells[reading, column]
            if cell["slip"] != SOUND:
                change = out.changes[out.filled[2]]
                out.filled[2] += 1
                change["position"], change["reading"], change["column"] = position, number, column
                change["likely"], change["slip"] = cell["value"], cell["slip"]
        about["share"] = 0.0
        for other in range(len(readings)):
            if readings[other]["share"] > readings[reading]["share"]:
                reading = other
        if readings[reading]["share"] < FLOOR / 10 * np.exp(-work.state[0]["leeway"]):
            return


@step
def report(model: Model, work: Workspace, out: Verdicts, position: int, values: Floats) -> None:
    before = out.filled[0]
    normalise(work)
    best = best_reading(model, work)
    blanked = best < 0
    for note in work.notes:
        note["member"] = False
        blanked |= note["placeholder"] > 0
    if blanked:  # the notes are those of the reading that was extended last
        weigh(model, work, max(best, 0), True)
    if best < 0:
        give_up_cells(model, work)
        best = 0
    _report_cells(model, work, out, position, best)
    _report_blanked(model, work, out, position, values, best)
    if out.filled[0] > before:
        _report_readings(work, out, position)
