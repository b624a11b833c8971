"""One repeat: hide values, fill them with the code that a run uses, and measure the misses."""

from collections import ChainMap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from hashlib import sha256
from itertools import groupby
from typing import Any

import numpy as np

from ratiocore.arrays import Flags, Floats, Ints, Rows
from ratiocore.census.edits import Edit, open_cells
from ratiocore.census.ids import uniform
from ratiocore.census.records import Census, Level
from ratiocore.compiled import kernel
from ratiocore.estimators.domain_loops import FIT
from ratiocore.finishing import refine, settle
from ratiocore.fitting import Status, exclude, fit
from ratiocore.methods import method_named
from ratiocore.results.ledger import Ledger
from ratiocore.settings import Plan, Rule
from ratiocore.simulation.design import Design
from ratiocore.simulation.protocols import Scenario
from ratiocore.study import Study
from ratiocore.tunings import tunings_of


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
    for leaf in range(len(rates)):
        for i in range(np.uint64(bounds[leaf]), np.uint64(bounds[leaf + 1])):
            hidden[n] = i
            n += np.uint64(eligible[i] & (draws[i] < rates[leaf]))
    for i in hidden[:n]:
        y[i] = np.nan
    return hidden[:n].copy()


@kernel
def _misses(starts: Ints, values: Floats, true: Floats, weights: Floats) -> Floats:
    """The terms up to SIGNED, by leaf. An unfilled gap counts as 0, as it does in a total."""
    sums = np.zeros((Term.SIGNED.value + 1, len(starts) - 1))
    for leaf in range(len(starts) - 1):
        unfilled, size, absolute, signed = 0, 0.0, 0.0, 0.0
        for cell in range(starts[leaf], starts[leaf + 1]):
            gap = np.isnan(values[cell])
            miss = weights[cell] * ((0.0 if gap else values[cell]) - true[cell])
            unfilled, size = unfilled + gap, size + weights[cell] * abs(true[cell])
            absolute, signed = absolute + abs(miss), signed + miss
        sums[Term.HIDDEN.value, leaf] = starts[leaf + 1] - starts[leaf]
        sums[Term.UNFILLED.value, leaf], sums[Term.TRUE.value, leaf] = unfilled, size
        sums[Term.ABSOLUTE.value, leaf], sums[Term.SIGNED.value, leaf] = absolute, signed
    return sums


def _terms(census: Census, by_leaf: Floats) -> Floats:
    """Every term by domain, from those of `_misses`."""
    terms = np.zeros((len(Term), len(census.domain_codes)))
    terms[: len(by_leaf)] = [census.roll_up(sums) for sums in by_leaf]
    domains, first_leaves = np.unique(census.finest, return_index=True)
    own_miss = np.zeros(census.leaf_count)  # a finest domain's first leaf stands for it
    own_miss[first_leaves] = np.bincount(census.finest, by_leaf[Term.SIGNED])[domains]
    terms[Term.BY_DOMAIN] = census.roll_up(np.abs(own_miss))
    terms[Term.SCORED], terms[Term.TOTAL] = terms[Term.HIDDEN] > 0, np.abs(terms[Term.SIGNED])
    terms[Term.AVERAGE] = terms[Term.ABSOLUTE] / np.maximum(terms[Term.HIDDEN], 1)
    return terms


def bare(rule: Rule) -> Rule:
    """A rule as the papers test it: no overrides or fixed ratio, and a ratio has one predictor."""
    by = rule.by if method_named(rule.method).learn else rule.by[:1]
    return rule.model_copy(update={"by": by, "override": (), "ratio": None, "last_resort": None})


@dataclass
class Fitter:
    """Fits rules on one census. Those that exclude or fit alike share the work."""

    census: Census
    done: dict[Any, Rows] = field(default_factory=dict)

    def _fits(self, rule: Rule, level: Level) -> Rows:
        tunings = tunings_of(self.census, rule)
        layout = rule.target, *rule.predictors, level.name, tunings.of_domain.tobytes()
        limits = layout, *((method.fence, method.guarded) for method in tunings.methods)
        if limits not in self.done:
            self.done[limits] = exclude(self.census, rule, level)
        pairs = zip(tunings.methods, tunings.variants, strict=True)
        fits = limits, *((m.estimator, m.min_donors, v.ratio, v.by) for m, v in pairs)
        if fits not in self.done:
            self.done[fits] = fit(self.census, rule, level, self.done[limits])
        return self.done[fits]

    def study(self, rule: Rule, levels: list[Level]) -> Study:
        """Any coarser level than the first of `levels` has no donors."""
        skipped = np.zeros((len(rule.predictors), levels[0].first), FIT)
        skipped["status"] = Status.TOO_FEW_DONORS
        return Study.of(self.census, rule, [skipped, *(self._fits(rule, lv) for lv in levels)])


@dataclass(frozen=True)
class Trials:
    census: Census
    plan: Plan
    edits: list[Edit]
    design: Design

    def _as_in_a_run(self, fitter: Fitter, rule: Rule, hidden: Ints) -> Floats:
        """With bounds and balances, but no gates: hiding adds to the gaps that they count."""
        gates = dict.fromkeys(["max_imputed_share", "max_unfilled_share"])
        rules = self.plan.rules | {rule.target: rule}
        ledgers: dict[str, Ledger] = {}
        for name in next(group for group in self.plan.groups if rule.target in group):
            overrides = tuple(each.model_copy(update=gates) for each in rules[name].override)
            rules[name] = rules[name].model_copy(update={**gates, "override": overrides})
            study = fitter.study(rules[name], self.census.levels)
            ledgers[name] = study.predict(open_cells(fitter.census, rules[name], self.edits))
            refine(study, ledgers[name], self.edits)
        plan = self.plan.model_copy(update={"impute": tuple(rules.values())})
        settle(fitter.census, plan, ledgers, {})
        return ledgers[rule.target].value[np.searchsorted(ledgers[rule.target].positions, hidden)]

    def _as_in_a_paper(self, fitter: Fitter, rule: Rule, finest: int, hidden: Ints) -> Floats:
        """In Wada's protocol a domain has its own fit or none."""
        own_fit, learns = self.design.protocol == "wada", method_named(rule.method).learn
        levels = self.census.levels[finest if own_fit and not learns else 0 : finest + 1]
        study = fitter.study(bare(rule), levels)
        ledger = study.predict(hidden)
        refine(study, ledger, [])
        if own_fit and learns:
            fitted = study.fits["status"][0, levels[-1].domains] == Status.OK
            ledger.value[~fitted[levels[-1].of_leaf[ledger.leaves]]] = np.nan
        return ledger.value

    def values(self, scenario: Scenario, y: Floats, hidden: Ints) -> Iterator[Floats]:
        """What each contender imputes at `hidden`, if the target's column is `y`."""
        amounts = ChainMap({scenario.target: y}, self.census.amounts)  # type: ignore[arg-type]
        fitter = Fitter(replace(self.census, amounts=amounts))
        for contender in scenario.contenders:
            if self.design.protocol == "production":
                yield self._as_in_a_run(fitter, contender.rule, hidden)
            else:
                yield self._as_in_a_paper(fitter, contender.rule, scenario.level, hidden)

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
        weights = census.weighted(np.ones(len(hidden)), hidden)
        by_leaf = np.array(
            [_misses(starts, values, true, weights) for values in self.values(scenario, y, hidden)]
        )
        if self.design.protocol == "wada":  # a domain counts where every contender filled it
            level = census.levels[scenario.level]
            unfilled = census.roll_up(by_leaf[:, Term.UNFILLED].sum(axis=0))[level.domains]
            by_leaf *= (unfilled == 0)[level.of_leaf]
        terms = np.array([_terms(census, sums) for sums in by_leaf])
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
