"""Gaps, grouped by the amounts that they have. Each group gets a model that uses just those."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ratiocore.arrays import Flags, Floats, Ints, groups_by
from ratiocore.census.records import Census
from ratiocore.methods.auto.choice import able_to_donate
from ratiocore.methods.auto.inputs import MissingPattern
from ratiocore.names import PREVIOUS
from ratiocore.results.imputations import Imputations
from ratiocore.results.reasons import Reason
from ratiocore.settings.by_domain import SettingsByDomain
from ratiocore.settings.target import Target

LEAST_DONORS = 30
MOST_PATTERNS = 8  # the gaps of rarer groups take a model that needs less than they have


@dataclass(frozen=True)
class Gaps:
    census: Census
    target: Target
    predictors: list[str]
    settings: SettingsByDomain
    by_ratio: Imputations

    def amounts(self, name: str) -> Floats:
        return self.census.amounts[name][self.by_ratio.positions]

    @cached_property
    def names(self) -> list[str]:
        """The predictors, and last period's values of them and of the target."""
        names = list(self.predictors)
        if PREVIOUS + self.target.name in self.census.amounts:
            names += [PREVIOUS + name for name in (self.target.name, *self.predictors)]
        return [name for name in dict.fromkeys(names) if name in self.census.amounts]


def _leads(gaps: Gaps) -> Ints:
    """Each gap's lead as a place in `names`: the ratio's predictor, or else last period, or -1."""
    cells = gaps.by_ratio
    leads = np.where(np.isfinite(cells.value) & (cells.predictor_value > 0), cells.predictor, -1)
    if (earlier := PREVIOUS + gaps.target.name) in gaps.names:
        unfilled = np.isin(cells.reason, [Reason.NO_PREDICTOR, Reason.TOO_FEW_DONORS])
        leads[unfilled & (gaps.amounts(earlier) > 0)] = gaps.names.index(earlier)
    return leads


def _known(gaps: Gaps) -> dict[str, Flags]:
    """Which gaps have each amount, and may use it by their domain's settings."""
    known = {name: ~np.isnan(gaps.amounts(name)) for name in gaps.names}
    for name in gaps.predictors:
        allowed = np.array([name in variant.by for variant in gaps.settings.variants])
        known[name] &= allowed[gaps.settings.of_block][gaps.by_ratio.blocks]
    earlier = PREVIOUS + gaps.target.name
    for name in gaps.names[len(gaps.predictors) :]:
        if name != earlier:  # last period's x serves only in the business's own ratio y/x
            known[name] &= known[name.removeprefix(PREVIOUS)] & known[earlier]
    return known


def _groups(gaps: Gaps) -> Iterator[tuple[MissingPattern, Ints]]:
    """The gaps of each pattern, commonest first."""
    names, leads, known = gaps.names, _leads(gaps), _known(gaps)
    idle = {
        name: known[name] & (place < leads) & (gaps.amounts(name) <= 0)
        for place, name in enumerate(gaps.predictors)
    }
    kinds = leads.astype(np.int64)
    for flags in (*known.values(), *idle.values()):
        kinds = pd.factorize(2 * kinds + flags, sort=True)[0]
    for _, cells in sorted(groups_by(kinds), key=lambda group: -len(group[1])):
        if leads[first := cells[0]] >= 0:
            lead, zero = names[leads[first]], tuple(name for name in idle if idle[name][first])
            others = [name for name in names if known[name][first] and name not in (lead, *zero)]
            signed = bool(gaps.target.signed)
            yield MissingPattern(gaps.target.name, (lead, *others), signed, zero), cells


def _with_donors(donors: Census, pattern: MissingPattern) -> MissingPattern | None:
    """The pattern, less the amounts that too few donors have."""
    reported = donors.amounts
    while able_to_donate(donors, pattern).sum() < LEAST_DONORS:
        if len(pattern.amounts) == 1:
            return None
        rarest = max(pattern.amounts[:0:-1], key=lambda name: np.isnan(reported[name]).sum())
        pattern = replace(
            pattern, amounts=tuple(name for name in pattern.amounts if name != rarest)
        )
    return pattern


def _plainer(pattern: MissingPattern, taken: Iterable[MissingPattern]) -> MissingPattern:
    """The richest of the patterns taken that these gaps can follow, or else their lead alone."""
    within = [
        other
        for other in taken
        if (other.lead, other.idle) == (pattern.lead, pattern.idle)
        and set(other.amounts) <= set(pattern.amounts)
    ]
    return max(
        within, key=lambda r: len(r.amounts), default=replace(pattern, amounts=(pattern.lead,))
    )


def patterns_of(gaps: Gaps, donors: Census) -> dict[MissingPattern, Ints]:
    """The cells of each pattern. Those of none keep the ratio's value."""
    patterns: dict[MissingPattern, list[Ints]] = {}
    for own, cells in _groups(gaps):
        wanted = own if len(patterns) < MOST_PATTERNS else _plainer(own, patterns)
        if pattern := _with_donors(donors, wanted):
            patterns.setdefault(pattern, []).append(cells)
    return {pattern: np.sort(np.concatenate(parts)) for pattern, parts in patterns.items()}
