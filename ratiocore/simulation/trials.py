"""One repeat: hide values, fill them with the code that a run uses, and measure the misses."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from hashlib import sha256
from itertools import groupby
from typing import Any

import numpy as np

from ratiocore import pipeline
from ratiocore.arrays import Flags, Floats, Ints, Rows
from ratiocore.census.ids import uniform
from ratiocore.census.records import Census
from ratiocore.classification import Level
from ratiocore.compiled import kernel
from ratiocore.estimators.fits import FIT, Status
from ratiocore.methods.donor.matching import match_donors
from ratiocore.methods.fitting import ConfiguredTarget, TargetFits
from ratiocore.methods.registry import is_plain_ratio
from ratiocore.pipeline import Prepared
from ratiocore.results.imputations import Imputations
from ratiocore.settings.plan import Plan
from ratiocore.settings.target import Target
from ratiocore.simulation.design import Design
from ratiocore.simulation.protocols import Scenario


class Term(IntEnum):
    """What a repeat measures in a domain. Amounts are shares of the scenario's `sizes`."""

    SCORED = 0  # 1 if any value was hidden
    HIDDEN = 1
    UNFILLED = 2
    TRUE = 3  # Σ|true|
    ABSOLUTE = 4  # Σ|imputed − true|
    SIGNED = 5  # Σ(imputed − true)
    TOTAL = 6  # |Σ(imputed − true)|
    BY_DOMAIN = 7  # the same within each finest domain, added up
    AVERAGE = 8  # ABSOLUTE / HIDDEN


@kernel
def _hide(y: Floats, eligible: Flags, draws: Floats, bounds: Ints, rates: Floats) -> Ints:
    """Turn the drawn values of y into gaps, and give their positions."""
    hidden, n = np.empty(len(y) + 1, np.int64), np.uint64(0)
    for block in range(len(rates)):
        for i in range(np.uint64(bounds[block]), np.uint64(bounds[block + 1])):
            hidden[n] = i
            n += np.uint64(eligible[i] & (draws[i] < rates[block]))
    for i in hidden[:n]:
        y[i] = np.nan
    return hidden[:n].copy()


@kernel
def _misses(starts: Ints, values: Floats, true: Floats, weights: Floats) -> Floats:
    """The terms up to SIGNED, by block. An unfilled gap counts as 0, as it does in a total."""
    sums = np.zeros((Term.SIGNED.value + 1, len(starts) - 1))
    for block in range(len(starts) - 1):
        unfilled, size, absolute, signed = 0, 0.0, 0.0, 0.0
        for cell in range(starts[block], starts[block + 1]):
            gap = np.isnan(values[cell])
            miss = weights[cell] * ((0.0 if gap else values[cell]) - true[cell])
            unfilled, size = unfilled + gap, size + weights[cell] * abs(true[cell])
            absolute, signed = absolute + abs(miss), signed + miss
        sums[Term.HIDDEN.value, block] = starts[block + 1] - starts[block]
        sums[Term.UNFILLED.value, block], sums[Term.TRUE.value, block] = unfilled, size
        sums[Term.ABSOLUTE.value, block], sums[Term.SIGNED.value, block] = absolute, signed
    return sums


def _terms(census: Census, by_block: Floats) -> Floats:
    """Every term by domain, from those of `_misses`."""
    terms = np.zeros((len(Term), len(census.domain_codes)))
    terms[: len(by_block)] = [census.roll_up(sums) for sums in by_block]
    domains, first_blocks = np.unique(census.finest, return_index=True)
    own_miss = np.zeros(census.block_count)  # a finest domain's first block stands for it
    own_miss[first_blocks] = np.bincount(census.finest, by_block[Term.SIGNED])[domains]
    terms[Term.BY_DOMAIN] = census.roll_up(np.abs(own_miss))
    terms[Term.SCORED], terms[Term.TOTAL] = terms[Term.HIDDEN] > 0, np.abs(terms[Term.SIGNED])
    terms[Term.AVERAGE] = terms[Term.ABSOLUTE] / np.maximum(terms[Term.HIDDEN], 1)
    return terms


def bare(target: Target) -> Target:
    """As the papers test it: no overrides or fixed ratio, and one predictor for a ratio."""
    by = target.by[:1] if is_plain_ratio(target.method) else target.by
    return target.model_copy(update={"by": by, "override": (), "ratio": None, "last_resort": None})


@dataclass
class Fitter:
    """Fits targets on one census. Settings that exclude or fit alike share the work."""

    prepared: Prepared
    done: dict[Any, Rows] = field(default_factory=dict)

    def _fits(self, configured: ConfiguredTarget, level: Level) -> Rows:
        target, settings = configured.target, configured.settings
        layout = target.name, *target.predictors, level.name, settings.of_domain.tobytes()
        limits = layout, *((m.ratio.fence, m.ratio.guarded) for m in configured.methods)
        if limits not in self.done:
            self.done[limits] = pipeline.exclude(configured, level)
        pairs = zip(configured.methods, settings.variants, strict=True)
        fits = limits, *((method.ratio, variant.ratio, variant.by) for method, variant in pairs)
        if fits not in self.done:
            self.done[fits] = pipeline.fit(configured, level, self.done[limits])
        return self.done[fits]

    def fitted(self, target: Target, levels: list[Level]) -> TargetFits:
        """Any coarser level than the first of `levels` has no donors."""
        configured = self.prepared.configured(target)
        skipped = np.zeros((len(target.predictors), levels[0].first), FIT)
        skipped["status"] = Status.TOO_FEW_DONORS
        return configured.with_fits([skipped, *(self._fits(configured, lv) for lv in levels)])


@dataclass(frozen=True)
class Experiment:
    prepared: Prepared
    design: Design

    @property
    def census(self) -> Census:
        return self.prepared.census

    @property
    def plan(self) -> Plan:
        return self.prepared.plan

    def fitter(self, target: str, y: Floats) -> Fitter:
        """For the census with `y` as that target's column."""
        census = replace(self.census.with_amounts({target: y}), deduced={})
        if self.design.protocol == "production":  # anew, or a hidden value would give itself away
            census = pipeline.deduce(census, self.plan)
        return Fitter(replace(self.prepared, census=census))

    def _as_in_a_run(self, fitter: Fitter, target: Target, hidden: Ints) -> Floats:
        """With bounds and balances, but no gates: hiding adds to the gaps that they count."""
        gates = dict.fromkeys(["max_imputed_share", "max_unfilled_share"])
        targets = self.plan.targets | {target.name: target}
        imputed: dict[str, Imputations] = {}
        group = next(group for group in self.plan.groups if target.name in group)
        for name in group:
            overrides = tuple(each.model_copy(update=gates) for each in targets[name].override)
            targets[name] = targets[name].model_copy(update={**gates, "override": overrides})
        plan = self.plan.model_copy(update={"impute": tuple(targets.values())})
        prepared = replace(fitter.prepared, matches=match_donors(fitter.prepared.census, plan))
        assessed = len(group) > 1  # rules move values in proportion to their errors
        for name in group:
            fitted = fitter.fitted(targets[name], self.census.levels)
            imputed[name] = pipeline.impute(fitted, prepared, assessed=assessed).imputations
        pipeline.adjust(fitter.prepared.census, plan, imputed, {})
        return imputed[target.name].value[np.searchsorted(imputed[target.name].positions, hidden)]

    def _as_in_a_paper(self, fitter: Fitter, target: Target, finest: int, hidden: Ints) -> Floats:
        """In Wada's protocol a domain has its own fit or none."""
        own_fit, plain = self.design.protocol == "wada", is_plain_ratio(target.method)
        levels = self.census.levels[finest if own_fit and plain else 0 : finest + 1]
        fitted = fitter.fitted(bare(target), levels)
        plan = Plan.model_construct(impute=(fitted.target,))
        prepared = Prepared(plan, fitted.census, [], match_donors(fitted.census, plan, levels))
        imputations = pipeline.impute(fitted, prepared, hidden, assessed=False).imputations
        if own_fit and not plain:
            has_a_fit = fitted.fits["status"][0, levels[-1].domains] == Status.OK
            imputations.value[~has_a_fit[levels[-1].of_block[imputations.blocks]]] = np.nan
        return imputations.value

    def values(self, scenario: Scenario, y: Floats, hidden: Ints) -> Iterator[Floats]:
        """What each contender imputes at `hidden`, if the target's column is `y`."""
        fitter = self.fitter(scenario.target, y)
        for contender in scenario.contenders:
            if self.design.protocol == "production":
                yield self._as_in_a_run(fitter, contender.target, hidden)
            else:
                yield self._as_in_a_paper(fitter, contender.target, scenario.level, hidden)

    def column(self, scenario: Scenario) -> Floats:
        """A copy of the target. In Pannekoek's protocol only the complete records have it."""
        y = self.census.amounts[scenario.target]
        pannekoek = self.design.protocol == "pannekoek"
        return np.where(scenario.eligible, y, np.nan) if pannekoek else y.copy()

    def score(self, scenario: Scenario, y: Floats, hidden: Ints) -> Floats:
        """The terms by contender, `Term` and domain."""
        census = self.census
        starts, true = (
            np.searchsorted(hidden, census.bounds),
            census.amounts[scenario.target][hidden],
        )
        weights = census.weights_at(hidden)
        by_block = np.array(
            [_misses(starts, values, true, weights) for values in self.values(scenario, y, hidden)]
        )
        if self.design.protocol == "wada":  # a domain counts where every contender filled it
            level = census.levels[scenario.level]
            unfilled = census.roll_up(by_block[:, Term.UNFILLED].sum(axis=0))[level.domains]
            by_block *= (unfilled == 0)[level.of_block]
        terms = np.array([_terms(census, sums) for sums in by_block])
        terms[:, Term.TRUE :] /= units(scenario)
        return terms

    def repeat(self, scenarios: Sequence[Scenario], number: int) -> Iterator[Floats]:
        """Each scenario's terms. A draw depends on the id, target, seed and repeat alone."""
        for target, own in groupby(scenarios, lambda scenario: scenario.target):
            salt = sha256(f"{self.design.seed} {number} {target}".encode()).digest()[:8]
            draws = uniform(self.census.keys, int.from_bytes(salt))
            for scenario in own:
                y = self.column(scenario)
                hidden = _hide(y, scenario.eligible, draws, self.census.bounds, scenario.rates)
                yield self.score(scenario, y, hidden)


def units(scenario: Scenario) -> Floats:
    """What each domain's amounts are divided by, so that no amount is kept between repeats."""
    return np.where(scenario.sizes > 0, scenario.sizes, 1.0)
