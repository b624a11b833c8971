"""The largest forms that have nothing but money on them: giants, or in the wrong unit?

Only their size can tell, and the search cannot learn from them how common such errors are: each
passes for a giant, and thickens the tail of sizes for the next. So they are weighed together, once
the search is done. This adds doubts, and never a correction.
"""

import numpy as np

from ratiocore.arrays import Flags, Floats, Ints, Rows
from ratiocore.doubts.judging import Records
from ratiocore.doubts.layout import EARLIER, NOW, Model
from ratiocore.doubts.mattering import FLOOR, NOTABLE
from ratiocore.doubts.mixture import unit_errors_among
from ratiocore.doubts.slips import FORM_LARGE, UNIT_LARGE
from ratiocore.doubts.units import HALFWAY, MOST
from ratiocore.doubts.verdict import DOUBT, Verdicts

LITTLE = 0.005
"""Forms without a witness are not weighed if they have less than this share of every total."""
LARGE = 0.1
"""A slip that makes a form look huge puts it among this share of the largest."""
ENOUGH = 10_000
"""A quantile is taken from about so many records."""
ODDS_IF_EDITED, ODDS_IF_RAW = 0.06, 2.0
"""That a table has forms in the wrong unit: if the search finds no unit error, and if many."""
HALF_RAW = 10
"""With so many records found, the odds lie halfway."""
SELDOM = 0.2
"""A column has another source if it is in the wrong unit less than so often as the form."""


def _is_money(columns: Rows) -> Flags:
    return np.asarray((columns["part"] == NOW) & ~columns["count"])


def _stand_alone(records: Records, model: Model) -> Flags:
    """The records with no witness: a count, last period, or a column that keeps its own unit."""
    columns, rates, amounts = model.columns, model.rates[:, FORM_LARGE], records.amounts
    goes_along = _is_money(columns) & (rates > SELDOM * rates[columns["target"]].max(initial=0))
    alone = np.ones(len(amounts[0]), bool)
    for column in np.flatnonzero(np.isin(columns["part"], (NOW, EARLIER)) & ~goes_along):
        alone &= (amounts[column - 1] == 0) | np.isnan(amounts[column - 1])
    for decided, vouched in records.trusted.items():  # one amount that a person confirms will do
        alone[vouched[abs(amounts[decided - 1][vouched]) > 0]] &= not _is_money(columns)[decided]
    return alone


def _have_ordinary_items(records: Records, model: Model, positions: Ints) -> Flags:
    """A bank has the plant of any other business, which a wrong unit would have inflated too."""
    excess = []  # over the column's median, in logarithms
    for column in np.flatnonzero(_is_money(model.columns)):
        amounts = records.amounts[column - 1]
        some, own = abs(amounts[:: 1 + len(amounts) // ENOUGH]), abs(amounts[positions])
        if (some > 0).any():
            excess.append(
                np.log(np.where(own > 0, own, np.nan)) - np.log(np.median(some[some > 0]))
            )
    table = np.reshape(excess, (-1, len(positions)))
    ordinary = table < np.minimum(HALFWAY, np.fmax.reduce(table, initial=-np.inf) - HALFWAY)
    return np.asarray(ordinary.sum(axis=0) > (1 - MOST) * np.isfinite(table).sum(axis=0))


def _are_settled(doubts: Rows) -> Flags:
    """The doubts that the run acts on, but for those that rest on a form's size alone."""
    probable = (doubts["probability"] > 0.5) & (doubts["slip"] != FORM_LARGE)
    return np.asarray(doubts["correctable"] | probable)


def _sizes(amounts: list[Floats], money: Ints, positions: Ints | slice, doubts: Rows) -> Floats:
    """Each record's largest amount, once `doubts` are corrected. They count along `positions`."""
    sizes = np.zeros(len(amounts[0][positions]))
    for column in money:
        values, own = abs(amounts[column - 1][positions]), doubts[doubts["column"] == column]
        values[own["position"]] = abs(own["likely"])
        np.fmax(sizes, values, out=sizes)
    return sizes


def _doubts(records: Records, model: Model, positions: Ints, chances: Floats) -> Rows:
    """One for each amount of those forms, where it matters."""
    values = np.array([np.ones(len(positions)), *(each[positions] for each in records.amounts)])
    weights = records.census.weights_at(positions)
    errors = chances * abs(values - values / 1000)
    totals = np.where(model.columns["target"], np.exp(model.columns["log_total"]), np.inf)
    matters = (chances >= FLOOR) | (errors * weights >= NOTABLE * totals[:, None])
    columns, forms = np.nonzero(_is_money(model.columns)[:, None] & (errors > 0) & matters)
    doubts = np.zeros(len(forms), DOUBT)
    doubts["position"], doubts["column"], doubts["slip"] = positions[forms], columns, FORM_LARGE
    doubts["value"], doubts["likely"] = values[columns, forms], values[columns, forms] / 1000
    doubts["probability"], doubts["determined"] = chances[forms], True
    doubts["error_if_left"] = errors[columns, forms]
    doubts["error_if_corrected"] = (1 - chances[forms]) * abs(doubts["value"] - doubts["likely"])
    return doubts


def _merged(verdicts: Verdicts, new: Rows, width: int) -> Verdicts:
    """A cell has one doubt: one that is settled, or else the one with more at stake."""
    old = verdicts.doubts.copy()
    old_keys, new_keys = (rows["position"] * width + rows["column"] for rows in (old, new))
    _, in_old, in_new = np.intersect1d(old_keys, new_keys, assume_unique=True, return_indices=True)
    was, now = old[in_old], new[in_new]
    same = was["slip"] == FORM_LARGE
    settled = _are_settled(was)
    for error in ("error_if_left", "error_if_corrected"):  # what is put right may be in that unit
        old[error][in_old] += (settled & ~same) * now["probability"] * abs(was["likely"])
    gives_way = ~settled & (now["error_if_left"] > was["error_if_left"])
    new = np.delete(new, in_new[~gives_way])
    doubts = np.concatenate([np.delete(old, in_old[gives_way]), new])
    # The search's readings of these records would contradict their doubts.
    readings, changes = (
        rows[~np.isin(rows["position"], new["position"])]
        for rows in (verdicts.readings, verdicts.changes)
    )
    doubts = doubts[np.lexsort((doubts["column"], doubts["position"]))]
    return verdicts._replace(doubts=doubts, readings=readings, changes=changes)


def with_giants(records: Records, model: Model, verdicts: Verdicts, only: Ints | None) -> Verdicts:
    """`verdicts` are of all records, or of those at `only`."""
    columns, amounts = model.columns, records.amounts
    money = np.flatnonzero(columns["target"] & ~columns["count"])
    alone = _stand_alone(records, model)
    at, totals = np.flatnonzero(alone), np.exp(columns["log_total"])
    held = (np.nansum(records.census.weighted(abs(amounts[c - 1][at]), at)) for c in money)
    if not any(own > LITTLE * total for own, total in zip(held, totals[money], strict=True)):
        return verdicts

    # A form counts at the size that it has once its own slips are put right.
    sizes = _sizes(amounts, money, slice(None), verdicts.doubts[:0])
    some = sizes[sizes > 0]
    large = np.flatnonzero(sizes >= np.quantile(some[:: 1 + len(some) // ENOUGH], 1 - LARGE))
    if only is None:
        slips = verdicts.doubts[np.isin(verdicts.doubts["position"], large, kind="table")]
        slips["position"] = np.searchsorted(large, slips["position"])
    else:
        slips = records.judge(model, large).doubts
    slips = slips[_are_settled(slips)]
    sizes[large] = _sizes(amounts, money, large, slips)
    alone[large] &= ~_have_ordinary_items(records, model, large)

    in_units = slips[np.isin(slips["slip"], (FORM_LARGE, UNIT_LARGE))]
    shown = len(np.unique(in_units["position"]))
    odds = ODDS_IF_EDITED + (ODDS_IF_RAW - ODDS_IF_EDITED) * shown**2 / (shown**2 + HALF_RAW**2)
    given = np.flatnonzero(sizes > 0)
    weighted = records.census.weighted(sizes[given], given)
    largest, chances = unit_errors_among(weighted, alone[given], odds)

    new = _doubts(records, model, given[largest], chances)
    if only is not None:
        new = new[np.isin(new["position"], only)]
    return _merged(verdicts, new, len(columns))
