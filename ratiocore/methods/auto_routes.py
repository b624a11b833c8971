"""Gaps, grouped by the amounts that they have. Each group gets a model that uses just those."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ..arrays import Flags, Ints
from ..ledger import Ledger, Reason
from ..settings import PREVIOUS
from ..study import Study
from .auto_choice import able_to_donate
from .auto_inputs import Route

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


def _groups(study: Study, ledger: Ledger, leaves: Flags) -> Iterator[tuple[list[str], Ints]]:
    """The amounts and the cells of each group, largest first."""
    names = usable_amounts(study)
    leads, known = _leads(study, ledger, leaves, names), _known(study, ledger, names)
    kinds = leads.astype(np.int64)
    for has in known.values():
        kinds = pd.factorize(2 * kinds + has, sort=True)[0]
    counts = np.bincount(kinds)
    members = np.split(np.argsort(kinds, kind="stable"), np.cumsum(counts))
    for kind in np.argsort(-counts, kind="stable"):
        if (lead := leads[(cells := members[kind])[0]]) >= 0:
            others = [name for name in names if known[name][cells[0]] and name != names[lead]]
            yield [names[lead], *others], cells


def _with_donors(donors: Study, amounts: list[str]) -> Route | None:
    """The route, less the amounts that too few donors have."""
    rule, reported = donors.rule, donors.census.amounts
    while amounts:
        route = Route(rule.target, tuple(amounts), bool(rule.signed))
        if able_to_donate(donors, route).sum() >= LEAST_DONORS:
            return route
        rarest = max(amounts[:0:-1] or amounts, key=lambda name: np.isnan(reported[name]).sum())
        amounts = [name for name in amounts if name != rarest]
    return None


def routes_of(study: Study, donors: Study, ledger: Ledger, leaves: Flags) -> dict[Route, Ints]:
    """The cells of each route. Those of none keep the ratio's value."""
    routes: dict[Route, list[Ints]] = {}
    for amounts, cells in _groups(study, ledger, leaves):
        if len(routes) >= MOST_ROUTES:
            within = [r for r in routes if r.lead == amounts[0] and set(r.amounts) <= set(amounts)]
            amounts = list(max((r.amounts for r in within), key=len, default=amounts[:1]))
        if route := _with_donors(donors, amounts):
            routes.setdefault(route, []).append(cells)
    return {route: np.sort(np.concatenate(parts)) for route, parts in routes.items()}
