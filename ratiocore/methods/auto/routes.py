"""Gaps, grouped by the amounts that they have. Each group gets a model that uses just those."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from ratiocore.arrays import Flags, Ints
from ratiocore.methods.auto.choice import able_to_donate
from ratiocore.methods.auto.inputs import Route
from ratiocore.results.ledger import Ledger, Reason
from ratiocore.settings import PREVIOUS
from ratiocore.study import Study

LEAST_DONORS = 30
MOST_ROUTES = 8  # the gaps of rarer groups take a model that needs less than they have


def usable_amounts(study: Study) -> list[str]:
    """The predictors, and last period's values of them and of the target."""
    rule, names = study.rule, list(study.rule.predictors)
    if PREVIOUS + rule.target in study.census.amounts:
        names += [PREVIOUS + name for name in (rule.target, *rule.predictors)]
    return [name for name in dict.fromkeys(names) if name in study.census.amounts]


def _leads(study: Study, ledger: Ledger, leaves: Flags, names: list[str]) -> Ints:
    """Each gap's lead as a place in `names`: the ratio's predictor, or else last period, or -1."""
    leads = np.where(np.isfinite(ledger.value) & (ledger.predictor_value > 0), ledger.predictor, -1)
    if (earlier := PREVIOUS + study.rule.target) in names:
        unfilled = np.isin(ledger.reason, [Reason.NO_PREDICTOR, Reason.TOO_FEW_DONORS])
        leads[unfilled & (study.census.amounts[earlier][ledger.positions] > 0)] = names.index(
            earlier
        )
    return np.where(leaves[ledger.leaves], leads, -1)


def _known(study: Study, ledger: Ledger, names: list[str]) -> dict[str, Flags]:
    """Which gaps have each amount, and may use it by their domain's settings."""
    rule, tunings = study.rule, study.tunings
    known = {name: ~np.isnan(study.census.amounts[name][ledger.positions]) for name in names}
    for name in rule.predictors:
        allowed = np.array([name in variant.by for variant in tunings.variants])
        known[name] &= allowed[tunings.of_leaf][ledger.leaves]
    for name in names[len(rule.predictors) :]:
        if name != PREVIOUS + rule.target:  # it serves only in the business's own ratio
            known[name] &= known[name.removeprefix(PREVIOUS)] & known[PREVIOUS + rule.target]
    return known


def _groups(study: Study, ledger: Ledger, leaves: Flags) -> Iterator[tuple[Route, Ints]]:
    """The groups, largest first."""
    rule, names = study.rule, usable_amounts(study)
    leads, known = _leads(study, ledger, leaves, names), _known(study, ledger, names)
    idle = {
        name: known[name] & (place < leads) & (study.census.amounts[name][ledger.positions] <= 0)
        for place, name in enumerate(rule.predictors)
    }
    kinds = leads.astype(np.int64)
    for flags in (*known.values(), *idle.values()):
        kinds = pd.factorize(2 * kinds + flags, sort=True)[0]
    counts = np.bincount(kinds)
    members = np.split(np.argsort(kinds, kind="stable"), np.cumsum(counts))
    for cells in (members[kind] for kind in np.argsort(-counts, kind="stable")):
        if leads[cells[0]] >= 0:
            lead, zero = names[leads[cells[0]]], [name for name in idle if idle[name][cells[0]]]
            others = [name for name in names if known[name][cells[0]] and name not in (lead, *zero)]
            yield Route(rule.target, (lead, *others), bool(rule.signed), tuple(zero)), cells


def _with_donors(donors: Study, route: Route) -> Route | None:
    """The route, less the amounts that too few donors have."""
    reported = donors.census.amounts
    while able_to_donate(donors, route).sum() < LEAST_DONORS:
        if len(route.amounts) == 1:
            return None
        rarest = max(route.amounts[:0:-1], key=lambda name: np.isnan(reported[name]).sum())
        route = replace(route, amounts=tuple(name for name in route.amounts if name != rarest))
    return route


def _plainer(route: Route, taken: Iterable[Route]) -> Route:
    """The richest of the routes taken that these gaps can follow, or else their lead alone."""
    within = [
        other
        for other in taken
        if (other.lead, other.idle) == (route.lead, route.idle)
        and set(other.amounts) <= set(route.amounts)
    ]
    return max(within, key=lambda r: len(r.amounts), default=replace(route, amounts=(route.lead,)))


def routes_of(study: Study, donors: Study, ledger: Ledger, leaves: Flags) -> dict[Route, Ints]:
    """The cells of each route. Those of none keep the ratio's value."""
    routes: dict[Route, list[Ints]] = {}
    for own, cells in _groups(study, ledger, leaves):
        wanted = own if len(routes) < MOST_ROUTES else _plainer(own, routes)
        if route := _with_donors(donors, wanted):
            routes.setdefault(route, []).append(cells)
    return {route: np.sort(np.concatenate(parts)) for route, parts in routes.items()}
