"""The stages in their order. The library, the flow's tasks and `simulate` all call these.

    prepare → doubt → edit → exclude → fit → impute → adjust

`exclude` and `fit` take one target at one level, `impute` one target, and `adjust` the targets that
rules tie together. `complete` runs those four in one process. In a flow, the task
`arrange` calls `prepare`, and the task `doubt` calls `doubt` and `edit`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product

import numpy as np
import pandas as pd
import pyarrow as pa

from ratiocore.arrays import Flags, Floats, Ints, Rows, sums_by
from ratiocore.census.beliefs import believed, screened
from ratiocore.census.edits import Decision, Edit, apply_edits, decide, open_cells
from ratiocore.census.records import Census
from ratiocore.census.stand_ins import StandIns
from ratiocore.classification import Level
from ratiocore.compiled import on_all_cores
from ratiocore.doubts.correcting import edits_of
from ratiocore.doubts.found import Doubts
from ratiocore.doubts.of_plan import doubts_under
from ratiocore.errors import Remark
from ratiocore.methods.donor.matching import Matches, match_donors
from ratiocore.methods.donor.taking import take_from_donors
from ratiocore.methods.fallback import impute_by_ratios
from ratiocore.methods.fitting import ConfiguredTarget, TargetFits
from ratiocore.methods.last_resort import fill_from_domain
from ratiocore.methods.modelling import apply_models
from ratiocore.methods.registry import method_of
from ratiocore.results.imputations import Imputations, enter_edits
from ratiocore.results.reasons import Failure
from ratiocore.rules.applying import deductions, satisfy_rules
from ratiocore.rules.completing import Conflict
from ratiocore.rules.gates import apply_gates, spread_failures, withhold
from ratiocore.rules.vetting import vet_rules
from ratiocore.settings.by_domain import settings_by_domain
from ratiocore.settings.plan import Plan
from ratiocore.settings.target import Target
from ratiocore.uncertainty.assessment import assess

GAPS_AT_ONCE = 100_000
"""Their arrays fit the processor's cache."""


@dataclass(frozen=True)
class Prepared:
    """The census as the fits see it, and how it differs from what was reported."""

    plan: Plan
    census: Census
    edits: list[Edit]
    matches: dict[str, Matches] = field(default_factory=dict)  # by target, under `donor`
    wanted: Flags | None = None  # the blocks whose gaps are to be filled, if not all

    def within(self, blocks: Flags) -> "Prepared":
        """For the stages after `fit`, which then leave the other blocks' cells out."""
        edits = [e.where(self.census.in_blocks(blocks, e.positions)) for e in self.edits]
        return replace(self, edits=edits, wanted=blocks)

    def gaps(self, target: Target) -> Ints:
        gaps = open_cells(self.census, target, self.edits)
        return gaps if self.wanted is None else gaps[self.wanted[self.census.block_of(gaps)]]

    def configured(self, target: Target) -> ConfiguredTarget:
        settings = settings_by_domain(self.census, target)
        methods = [method_of(variant) for variant in settings.variants]
        return ConfiguredTarget(self.census, target, settings, methods)


@dataclass(frozen=True)
class Imputed:
    """One target's cells, and the audit tables of any model behind them."""

    imputations: Imputations
    model_tables: dict[str, pa.Table]


@dataclass(frozen=True)
class Completed:
    """Everything that was worked out, by target."""

    fits: dict[str, TargetFits]
    imputed: dict[str, Imputed]
    conflicts: list[list[Conflict]]  # by group


def prepare(
    census: Census, plan: Plan, decisions: Sequence[Decision], decided_rows: Ints
) -> tuple[Prepared, list[Remark]]:
    """Carry out the analysts' decisions, and vet the rules."""
    census, edits = decide(census, plan, decisions, decided_rows)
    return Prepared(plan, census, edits), vet_rules(census, plan)


def doubt(prepared: Prepared, only: Ints | None = None) -> Doubts:
    """Which reported values may be wrong: of all records, or of those at some sorted positions."""
    return doubts_under(prepared.census, prepared.plan, only)


def needs_doubts(plan: Plan) -> bool:
    """Whether any value depends on them."""
    return plan.errors.correct or plan.thousands.correct or any(map(_takes_doubts, plan.impute))


def _takes_doubts(target: Target) -> bool:
    """Whether any of its methods, or its last resort, leaves out probably wrong values."""
    variants = [target, *map(target.overridden, target.override)]
    return bool(target.last_resort) or any(method_of(each).takes_doubts for each in variants)


def _as_the_rules_see_it(census: Census, plan: Plan, group: list[str]) -> Census:
    """With the likely values, unless the delivered ones have been corrected to pass the rules."""
    stated = [target for target in plan.impute if target.name in group]
    if plan.errors.correct or not any(map(_takes_doubts, stated or plan.impute)):
        return census
    return believed(replace(census, deduced={}))


def deduce(census: Census, plan: Plan) -> Census:
    """With stand-ins for the gaps that the rules determine, so that those can predict others."""
    deduced: dict[str, StandIns] = {}
    for group in plan.groups if any(map(_takes_doubts, plan.impute)) else ():
        deduced |= deductions(_as_the_rules_see_it(census, plan, group), plan, group)
    return replace(census, deduced=deduced)


def edit(prepared: Prepared, doubted: pd.DataFrame | None) -> Prepared:
    """Correct the doubted cells if the plan says so, or else give them stand-ins. Match donors."""
    plan = prepared.plan
    edits = [] if doubted is None else edits_of(plan, doubted)
    census, edits = apply_edits(prepared.census, plan, edits)
    census = deduce(census, plan)
    return Prepared(plan, census, prepared.edits + edits, match_donors(census, plan))


def exclude(target: ConfiguredTarget, level: Level) -> Rows:
    """Which donors each domain of the level leaves out."""
    return target.exclude(level)


def fit(target: ConfiguredTarget, level: Level, limits: Rows) -> Rows:
    """The ratios of each domain of the level."""
    return target.fit(level, limits)


def impute(
    fitted: TargetFits, prepared: Prepared, gaps: Ints | None = None, assessed: bool = True
) -> Imputed:
    """Fill a target's gaps, or only those given: by ratios, models, last resort and donors."""
    if gaps is None:
        gaps = prepared.gaps(fitted.target)
    census, fitted = fitted.census, fitted.believing()
    imputations = impute_by_ratios(fitted, gaps)
    modelled = apply_models(fitted, imputations)
    if fitted.target.last_resort:
        fill_from_domain(replace(fitted, census=screened(census)), imputations)
    enter_edits(imputations, prepared.edits)
    if assessed:
        assess(fitted, imputations, modelled)
    if matches := prepared.matches.get(fitted.target.name):
        take_from_donors(fitted, imputations, matches)
    return Imputed(imputations, modelled.tables)


def totals_by_level(fitted: TargetFits, gaps: Ints) -> dict[str, Floats]:
    """Each block's imputed total by plain ratios, had each level been the finest."""
    census, believing = fitted.census, fitted.believing()

    def of_some(start: int) -> Floats:
        some = gaps[start : start + GAPS_AT_ONCE]
        own, weights, totals = believing.only(some), census.weights_at(some), []
        for level in census.levels:
            filled = impute_by_ratios(own.down_to(level), np.arange(len(some)))
            values = np.where(np.isnan(filled.value), 0, filled.value * weights)
            totals.append(sums_by(filled.blocks, values, census.block_count))
        return np.array(totals)

    parts = on_all_cores(of_some, range(0, len(gaps), GAPS_AT_ONCE))
    totals = sum(parts, np.zeros((len(census.levels), census.block_count)))
    return {level.name: own for level, own in zip(census.levels, totals, strict=True)}


def adjust(
    census: Census,
    plan: Plan,
    imputed: dict[str, Imputations],
    failed: Mapping[str, Mapping[int, Failure]],
) -> list[Conflict]:
    """Satisfy the rules and gates in one of `plan.groups`.

    `failed` has, by target, the domains that validation failed.
    """
    conflicts = satisfy_rules(_as_the_rules_see_it(census, plan, list(imputed)), plan, imputed)
    for target, imputations in imputed.items():
        imputations.failures |= failed.get(target, {})
        apply_gates(census, plan.targets[target], imputations)
    spread_failures(census, imputed)
    for imputations in imputed.values():
        if imputations.failures:
            withhold(census, imputations)
    return conflicts


def complete(prepared: Prepared) -> Completed:
    census, plan = prepared.census, prepared.plan
    targets = [prepared.configured(target) for target in plan.targets.values()]
    pairs = list(product(targets, census.levels))
    by_level = iter(on_all_cores(lambda pair: fit(*pair, exclude(*pair)), pairs))
    fits = {t.target.name: t.with_fits([next(by_level) for _ in census.levels]) for t in targets}
    results = on_all_cores(lambda fitted: impute(fitted, prepared), fits.values())
    imputed = dict(zip(fits, results, strict=True))
    groups = ({name: imputed[name].imputations for name in group} for group in plan.groups)
    return Completed(fits, imputed, [adjust(census, plan, group, {}) for group in groups])
