"""Intervals and errors once the rules have made or moved the values."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ratiocore.arrays import Flags, Floats, Ints
from ratiocore.compiled import on_all_cores
from ratiocore.rules.checking import excess
from ratiocore.rules.completing import CHUNK, Completion
from ratiocore.rules.system import RuleSystem

BELOW, ABOVE, OWN, SHARED = range(4)
SURER = 1 - 1e-9  # by more than noise


class Margins(NamedTuple):
    """For each gap of a column."""

    lower: Floats
    """The interval, or NaN for none."""
    upper: Floats
    own_error: Floats
    """A standard deviation: these add up as squares."""
    shared_error: Floats
    """The expected truth less the value: these add up as they are."""


def _through(system: RuleSystem, rule: int, holds: Flags, margins: Floats) -> Flags:
    """Where an equality holds, a value is as sure as its other terms together, if that is surer.

    `margins` is columns x (below, above, own, shared) x records. Gives the records that changed.
    """
    columns, changed = system.columns_of(rule), np.zeros(len(holds), bool)
    for column in columns:
        width = margins[column, BELOW] + margins[column, ABOVE]
        records = np.flatnonzero(holds & (width != 0))
        summed = np.zeros((4, len(records)))
        for other in columns[columns != column]:
            factor = -system.coefficients[rule, other] / system.coefficients[rule, column]
            sides = [BELOW, ABOVE] if factor > 0 else [ABOVE, BELOW]
            theirs = factor * margins[other].take(records, axis=1)
            summed[:SHARED] += theirs[[*sides, OWN]] ** 2
            summed[SHARED] += theirs[SHARED]
        summed[:SHARED] = np.sqrt(summed[:SHARED])
        theirs = summed[BELOW] + summed[ABOVE]
        surer = ~np.isnan(theirs) & ~(theirs >= SURER * width[records])
        margins[column][:, records[surer]] = summed[:, surer]
        changed[records[surer]] = True
    return changed


def _narrow(system: RuleSystem, values: Floats, applies: Flags | None, margins: Floats) -> None:
    equalities = np.flatnonzero(system.equalities).tolist()
    holds = np.zeros((len(equalities), values.shape[1]), bool)
    for place, rule in enumerate(equalities):
        difference, noise = excess(system, rule, values)
        holds[place] = (np.abs(difference) <= noise) & (applies is None or applies[rule])
    changed = np.ones(values.shape[1], bool)
    for _ in equalities:  # enough for the longest chain of rules
        each = [_through(system, r, holds[p] & changed, margins) for p, r in enumerate(equalities)]
        if not (changed := np.any(each, axis=0)).any():
            break


def _around(completion: Completion, before: Margins | None) -> Floats:
    """Rows below, above, own and shared. An interval stays put, but takes the value in."""
    value = completion.value
    margins = np.zeros((4, len(value)))
    if before is not None:
        margins[:] = value - before.lower, before.upper - value, *before[OWN:]
        np.maximum(margins[:OWN], 0, out=margins[:OWN])
    unknown = completion.balanced | np.isnan(value) | (before is None)
    margins[:OWN, unknown], margins[OWN:, unknown] = np.nan, 0
    margins[:, completion.deduced] = 0
    return margins


def margins_under_rules(
    system: RuleSystem,
    values: Floats,
    applies: Flags | None,
    completions: Mapping[str, Completion],
    predicted: Mapping[str, Margins],
) -> dict[str, Margins]:
    """The predictions' margins, as `adjust` on these values leaves them.

    Only reported values cut an interval, as an imputed one may itself be off.
    """
    margins = {name: _around(done, predicted.get(name)) for name, done in completions.items()}
    unsure = np.zeros(values.shape[1], bool)
    for done in completions.values():
        unsure[done.records[~done.deduced]] = True

    def narrow_chunk(records: Ints) -> None:
        block, places = values[:, records], {}
        own = np.zeros((len(block), 4, len(records)))
        for name, done in completions.items():
            column = system.columns.index(name)
            where = np.flatnonzero(np.isnan(block[column]))
            cells = np.searchsorted(done.records, records[where])
            block[column, where], own[column][:, where] = done.value[cells], margins[name][:, cells]
            places[name] = column, where, cells
        _narrow(system, block, None if applies is None else applies[:, records], own)
        for name, (column, where, cells) in places.items():
            margins[name][:, cells] = own[column][:, where]

    if system.equalities.any():
        records, length = np.flatnonzero(unsure), max(CHUNK // len(system.columns), 1)
        on_all_cores(narrow_chunk, np.split(records, range(length, len(records), length)))
    after = {}
    for name, done in completions.items():
        below, above, own_error, shared_error = margins[name]
        lower = np.minimum(np.maximum(done.value - below, done.low), done.value)
        upper = np.maximum(np.minimum(done.value + above, done.high), done.value)
        after[name] = Margins(lower, upper, own_error, shared_error)
    return after
