"""`Doubts`: what the search has found, as frames."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ratiocore.arrays import Ints, Rows
from ratiocore.doubts.files import TwoGroups, UnitsDiffer
from ratiocore.doubts.judging import Records
from ratiocore.doubts.slips import MEAN, SLIPS, TOTAL
from ratiocore.doubts.verdict import DOUBT, Verdicts

KINDS = list(dict.fromkeys(words for words, _ in SLIPS[1:]))


@dataclass(frozen=True)
class Doubts:
    """Each table is sorted by position. `column` and `kind` are categorical."""

    cells: pd.DataFrame
    """A row per doubted cell.

    position, column, value
    likely              its likeliest true value, if it is wrong
    probability         that it is wrong
    kind                one of KINDS
    correctable         it is wrong in the reading that corrects its record
    determined          `likely` follows from the rules or from undoing a slip, and is no guess
    error_if_left       the expected |true − value|
    error_if_corrected  the expected |true − likely|
    """
    readings: pd.DataFrame
    """A doubted record as it stands (`reading` 0), and its likeliest other readings in order.

    position, reading, probability, passes (the rules), and the three parts of the weight as natural
    logarithms: log_prior, log_reported (given the true values) and log_true (given domain, size
    and last period). Only their differences within a record have a meaning.
    """
    changes: pd.DataFrame
    """What each of those readings changes: position, reading, column, likely, kind."""
    lines: pd.DataFrame
    """Lines that are no business: position, domain (whose total or mean), kind, probability."""
    units_differ: list[UnitsDiffer]
    two_groups: list[TwoGroups]


def _kinds(slips: Ints) -> pd.Categorical:
    codes = np.array([-1] + [KINDS.index(words) for words, _ in SLIPS[1:]])
    return pd.Categorical.from_codes(codes[slips], KINDS)


def _table(rows: Rows, names: list[str], wanted: str) -> pd.DataFrame:
    table = pd.DataFrame(rows)
    if "slip" in table:
        table["kind"] = _kinds(rows["slip"])
        table["column"] = pd.Categorical.from_codes(rows["column"] - 1, names[1:])
    return table[wanted.split()]


def _with_lines(records: Records, width: int, verdicts: Verdicts, lines: Rows) -> Rows:
    """A line that is no business is wrong in every cell, and its true share of a total is 0.

    To drop it is a person's decision, so it is corrected only as far as the rules demand.
    """
    doubts, readings = verdicts.doubts, verdicts.readings
    passing = readings["position"][(readings["reading"] == 0) & readings["passes"]]
    needed = doubts["correctable"] & ~np.isin(doubts["position"], passing)
    parts = [doubts[needed | ~np.isin(doubts["position"], lines["position"])]]
    for column in range(1, width):
        values = records.amounts[column - 1][lines["position"]]
        taken = doubts["position"][needed & (doubts["column"] == column)]
        own = (abs(values) > 0) & ~np.isin(lines["position"], taken)
        cells = np.zeros(np.count_nonzero(own), DOUBT)
        cells["position"], cells["probability"] = lines["position"][own], lines["probability"][own]
        cells["column"], cells["value"], cells["determined"] = column, values[own], True
        cells["slip"] = np.where(lines["mean"][own], MEAN, TOTAL)
        cells["error_if_left"] = cells["probability"] * abs(cells["value"])
        cells["error_if_corrected"] = (1 - cells["probability"]) * abs(cells["value"])
        parts.append(cells)
    doubts = np.concatenate(parts)
    return doubts[np.lexsort((doubts["column"], doubts["position"]))]


def tabulate(
    records: Records,
    now: list[str],
    names: list[str],
    verdicts: Verdicts,
    lines: Rows,
    units_differ: list[UnitsDiffer],
    two_groups: list[TwoGroups],
) -> Doubts:
    for confirmed in records.trusted.values():  # a clerk has spoken to that business
        lines = lines[~np.isin(lines["position"], confirmed)]
    cells = _with_lines(records, len(now), verdicts, lines) if len(lines) else verdicts.doubts
    readings, changes = (
        rows[~np.isin(rows["position"], lines["position"])]
        for rows in (verdicts.readings, verdicts.changes)
    )
    return Doubts(
        _table(
            cells,
            names,
            "position column value likely probability kind correctable determined "
            "error_if_left error_if_corrected",
        ),
        _table(
            readings, names, "position reading probability passes log_prior log_reported log_true"
        ),
        _table(changes, names, "position reading column likely kind"),
        _table(lines, names, "position domain probability").assign(
            kind=_kinds(np.where(lines["mean"], MEAN, TOTAL))
        ),
        units_differ,
        two_groups,
    )
