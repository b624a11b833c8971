"""One donor for each record with gaps, from its finest domain that has enough."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ratiocore.arrays import Flags, Ints, groups_by
from ratiocore.census.beliefs import believed
from ratiocore.census.donors import may_donate, may_inform
from ratiocore.census.edits import not_applicable, open_cells
from ratiocore.census.records import Census
from ratiocore.classification import Level
from ratiocore.methods.contract import RatioSettings
from ratiocore.methods.donor.method import USUAL_MAX_USES
from ratiocore.methods.donor.search import ABSENT, Need, Pool, Recipients, match_in_lines
from ratiocore.names import ALL, DONOR
from ratiocore.rules.building import system_of
from ratiocore.rules.checking import check
from ratiocore.rules.records import RuledRecords, in_chunks
from ratiocore.settings.by_domain import settings_by_domain
from ratiocore.settings.plan import Plan
from ratiocore.settings.target import Target

SMALLEST = float(np.finfo(np.float32).tiny)
"""A predictor below this is 0 to the search."""


@dataclass(frozen=True)
class Matches:
    """One target's gaps that have a donor."""

    positions: Ints  # sorted
    donors: Ints  # positions too
    domain: Ints  # in which the donor was found
    predictor: Ints  # that scales it: a place in the target's predictors


@dataclass(frozen=True)
class _Gaps:
    """One target's gaps that ask for a donor."""

    target: Target
    positions: Ints
    predictor: Ints
    min_donors: Ints
    max_uses: Ints


def _asks(settings: Target) -> bool:
    return settings.method == DONOR and settings.ratio is None


def _gaps(census: Census, target: Target) -> _Gaps:
    """Each is scaled by its first positive predictor. One with none gets no donor."""
    settings = settings_by_domain(census, target)
    at = open_cells(census, target, edits=[])
    variant, predictor = settings.of_block[census.block_of(at)], np.full(len(at), -1, np.int16)
    for number, own in groups_by(variant):
        for name in settings.variants[number].by[::-1] if _asks(settings.variants[number]) else ():
            positive = census.amounts[name][at[own]] >= SMALLEST
            predictor[own[positive]] = target.predictors.index(name)
    scaled = predictor >= 0
    usual = {"min_donors": RatioSettings.min_donors, "max_uses": USUAL_MAX_USES}
    limits = (np.nan_to_num(settings.numbers(key), nan=usual[key]).astype(int) for key in usual)
    return _Gaps(target, at[scaled], predictor[scaled], *(a[variant[scaled]] for a in limits))


def _passing(census: Census, plan: Plan) -> Flags:
    """The businesses that break no rule."""
    passing = np.ones(len(census), bool)
    passing[census.dropped] = False
    for group in plan.groups:
        system = system_of(plan, group)
        for chunk in in_chunks(census, system):
            records = RuledRecords.of(census, plan, system, chunk)
            for checked in check(system, records.values, records.applies):
                passing[records.positions[checked.failed]] = False
    return passing


def _pool(delivered: Census, census: Census, plan: Plan, columns: list[str]) -> Pool:
    """`census` is `delivered` as the run believes it. It bars the doubted and deduced values."""
    amounts = np.empty((len(census), len(columns)), np.float32)
    sound = np.empty(amounts.shape, bool)
    passing = _passing(delivered, plan)
    for place, name in enumerate(columns):
        amounts[:, place] = census.amounts[name]
        target = plan.targets.get(name)
        own = may_donate(census, target) if target else may_inform(census, name)
        if target and target.condition:
            absent = not_applicable(census, target) & ~(np.abs(census.amounts[name]) > 0)
            amounts[absent, place], own[absent] = ABSENT, True
        sound[:, place] = own & passing
    return Pool(amounts, sound, np.zeros(len(census), np.int32))


def _recipients(census: Census, gaps: list[_Gaps], columns: list[str]) -> tuple[Recipients, Ints]:
    """With the column that gives each one's size: the predictor that scales its first gap."""
    positions = np.unique(np.concatenate([each.positions for each in gaps]))
    needs, size = np.zeros((len(positions), len(columns)), np.int8), np.empty_like(positions)
    min_donors, max_uses = np.zeros_like(positions), np.full_like(positions, np.iinfo(int).max)
    for each in reversed(gaps):
        own = np.searchsorted(positions, each.positions)
        is_open = np.zeros(len(own), bool)
        for name in each.target.tested:
            is_open |= np.isnan(census.amounts[name][each.positions])
        need = np.where(is_open, Need.VALUE_OR_ABSENT, Need.VALUE)
        needs[own, columns.index(each.target.name)] = need
        size[own] = np.array([*map(columns.index, each.target.predictors)], int)[each.predictor]
        needs[own, size[own]] = Need.POSITIVE
        min_donors[own] = np.maximum(min_donors[own], each.min_donors)
        max_uses[own] = np.minimum(max_uses[own], each.max_uses)
    return Recipients(positions, needs, min_donors, max_uses), size


def _match_at(
    level: Level, census: Census, pool: Pool, recipients: Recipients, asking: Ints, size: int
) -> Ints:
    """A donor or -1 for each of `asking`: the numbers of some recipients with that size column."""
    number = np.full(len(census), -1, np.int32)
    number[recipients.positions[asking]] = asking
    domain = np.repeat(level.of_block.astype(np.int32), np.diff(census.bounds))
    asked = np.zeros(len(level.codes) + 1, bool)
    asked[domain[recipients.positions[asking]]], asked[-1] = True, False
    x = pool.amounts[:, size]
    lines = np.flatnonzero(asked[domain] & ((number >= 0) | (pool.sound[:, size] & (x > 0))))
    # Positive floats sort as their bits do. Equal sizes keep their order: by block, then by key.
    keys = domain[lines].astype(np.int64) << 32 | x[lines].view(np.int32)
    lines = lines[np.argsort(keys, kind="stable")]
    bounds = np.searchsorted(domain[lines], np.arange(len(level.codes) + 1))
    if level.name == ALL:  # there is nothing to fall back on
        recipients = recipients._replace(min_donors=np.ones_like(recipients.min_donors))
    donors = np.full(len(recipients.positions), -1)
    match_in_lines(pool, lines, bounds, number[lines], recipients, size, donors)
    return donors[asking]


def match_donors(
    delivered: Census, plan: Plan, levels: Sequence[Level] | None = None
) -> dict[str, Matches]:
    """By target, for those with the method. Donors are sought in `levels`, or else in all."""
    targets = [t for t in plan.impute if any(map(_asks, [t, *map(t.overridden, t.override)]))]
    if not targets:
        return {}
    census = believed(delivered)
    gaps = [_gaps(census, target) for target in targets]
    columns = list(dict.fromkeys([*plan.targets, *(x for t in targets for x in t.predictors)]))
    pool = _pool(delivered, census, plan, columns)
    recipients, sizes = _recipients(census, gaps, columns)
    blocks = census.block_of(recipients.positions)
    donors, domain = np.full((2, len(blocks)), -1)
    for level in reversed(levels or census.levels):
        waiting = np.flatnonzero(donors < 0)
        domain[waiting] = level.domain_of_block[blocks[waiting]]
        for size, own in groups_by(sizes[waiting]):
            donors[waiting[own]] = _match_at(level, census, pool, recipients, waiting[own], size)
    matches = {}
    for each in gaps:
        own = np.searchsorted(recipients.positions, each.positions)
        found = donors[own] >= 0
        matches[each.target.name] = Matches(
            each.positions[found], donors[own[found]], domain[own[found]], each.predictor[found]
        )
    return matches
