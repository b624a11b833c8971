"""The rules at work on a group of targets: what they deduce, and how they move imputed values."""

from collections.abc import Mapping
from dataclasses import replace
from functools import reduce

import numpy as np

from ratiocore.arrays import Ints
from ratiocore.census.records import Census
from ratiocore.census.stand_ins import StandIns
from ratiocore.results.imputations import Imputations
from ratiocore.results.reasons import Suspicion
from ratiocore.rules import completing
from ratiocore.rules.building import system_of
from ratiocore.rules.completing import Completion, Conflict
from ratiocore.rules.margins import Margins, margins_under_rules
from ratiocore.rules.records import RuledRecords
from ratiocore.settings.plan import Plan

FORCED = 30.0
"""A value is suspect if the rules make it this many times what its method gave."""


def deductions(census: Census, plan: Plan, group: list[str]) -> dict[str, StandIns]:
    """The gaps that the rules determine from the values that the census has."""
    system = system_of(plan, group)
    if not system.equalities.any():
        return {}
    lacking = reduce(np.logical_or, (np.isnan(census.amounts[name]) for name in group))
    records = RuledRecords.of(census, plan, system, np.flatnonzero(lacking))
    return {
        name: StandIns(records.positions[done.records[done.deduced]], done.value[done.deduced])
        for name, done in completing.deduce(system, records.values, records.applies).items()
    }


def _enter(done: Completion, margins: Margins, cells: Ints, to: Imputations) -> None:
    predicted = np.abs(to.value[cells])
    to.restart(cells[done.deduced], "deduced")
    to.restart(cells[done.balanced], "balance")
    for step in done.steps:
        to.step(
            cells[step.cells], step.operation, step.action, step.operand, step.factor, step.note
        )
    forced = done.moved & (np.abs(done.value) > FORCED * predicted) & (predicted > 0)
    to.suspicion[cells[forced]] = Suspicion.FORCED
    to.lower[cells], to.upper[cells], to.own_error[cells], to.shared_error[cells] = margins
    to.lower[cells[done.deduced]] = to.upper[cells[done.deduced]] = np.nan


def satisfy_rules(census: Census, plan: Plan, imputed: Mapping[str, Imputations]) -> list[Conflict]:
    """Move a group's imputed values until the rules hold. Conflicts come with their positions."""
    system = system_of(plan, list(imputed))
    decimals = {name: plan.targets[name].round for name in imputed}
    if system.only_signs and all(places is None for places in decimals.values()):
        return []  # no method gives a negative value to a target that is not signed
    has_cells = np.zeros(len(census), bool)
    for each in imputed.values():
        has_cells[each.positions] = True
    records = RuledRecords.of(census, plan, system, np.flatnonzero(has_cells))
    free = {name: np.flatnonzero(~each.settled) for name, each in imputed.items()}
    before = {
        name: Margins(*(a[free[name]] for a in (e.lower, e.upper, e.own_error, e.shared_error)))
        for name, e in imputed.items()
    }
    predictions = {name: each.value[free[name]] for name, each in imputed.items()}
    # Without errors a record's slack is shared by size, which keeps a donor's shape and its zeros.
    errors = {
        name: np.where(np.isnan(e.lower) | (e.donor >= 0), np.nan, e.own_error)[free[name]]
        for name, e in imputed.items()
    }

    # A condition may name an imputed amount, and so turn true once that has been moved.
    values, applies = records.values, records.filled(imputed).applies
    while True:
        done, conflicts = completing.adjust(system, values, applies, predictions, errors, decimals)
        if applies is None:
            break
        moved = dict(records.amounts)
        for name, own in done.items():
            moved[name] = moved[name].copy()
            moved[name][own.records] = own.value
        now = replace(records, amounts=moved).applies
        assert now is not None
        if not (now & ~applies).any():
            break
        applies = applies | now

    after = margins_under_rules(system, values, applies, done, before)
    for name, each in imputed.items():
        _enter(done[name], after[name], free[name], each)
    suspect = {name: each.suspicion[free[name]] > 0 for name, each in imputed.items()}
    for name, rests in completing.resting_on(system, done, suspect).items():
        imputed[name].suspicion[free[name][rests & ~suspect[name]]] = Suspicion.INHERITED
    return [replace(each, records=records.positions[each.records]) for each in conflicts]
