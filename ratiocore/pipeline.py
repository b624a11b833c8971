"""The stages in their order. The library, the flow's tasks and `simulate` all call these.

    prepare → exclude → fit → impute → adjust

`exclude` and `fit` take one target at one level, `impute` one target, and `adjust` the targets that
rules tie together. `complete` runs them all in one process.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from itertools import product

import numpy as np
import pyarrow as pa

from ratiocore.arrays import Floats, Ints, Rows
from ratiocore.census.edits import Decision, Edit, apply_edits, decide, open_cells
from ratiocore.census.records import Census
from ratiocore.classification import Level
from ratiocore.compiled import on_all_cores
from ratiocore.doubts.thousands import UnitErrors, corrections_of, find_unit_errors
from ratiocore.methods.fallback import DISAGREEMENT, impute_by_ratios
from ratiocore.methods.fitting import ConfiguredTarget, TargetFits
from ratiocore.methods.last_resort import fill_from_domain
from ratiocore.methods.modelling import apply_models
from ratiocore.methods.registry import method_of
from ratiocore.results.imputations import Imputations, enter_edits
from ratiocore.results.reasons import Failure, Suspicion
from ratiocore.results.totals import imputed_by_block
from ratiocore.rules.balances import reconcile
from ratiocore.rules.gates import apply_gates, spread_failures, withhold
from ratiocore.rules.inconsistencies import Inconsistency, find_inconsistencies
from ratiocore.rules.sheet import Sheet
from ratiocore.settings.by_domain import settings_by_domain
from ratiocore.settings.plan import Plan
from ratiocore.settings.target import Target
from ratiocore.uncertainty.assessment import assess
from ratiocore.uncertainty.under_rules import follow_rules


@dataclass(frozen=True)
class Prepared:
    """The census as the fits see it, and how it differs from what was reported."""

    plan: Plan
    census: Census
    edits: list[Edit]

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
    inconsistencies: list[Inconsistency]


def prepare(
    census: Census,
    plan: Plan,
    decisions: Sequence[Decision],
    decided_rows: Ints,
    weight: str | None,
) -> tuple[Prepared, Callable[[], list[UnitErrors]]]:
    """Carry out the analysts' decisions, and any corrections. Also gives the suspected errors."""
    reported, decided = decide(census, decisions, decided_rows)
    errors = cache(lambda: find_unit_errors(reported, plan.columns, plan.balance))
    corrections = corrections_of(reported, errors()) if plan.thousands.correct else []
    census, edits = apply_edits(reported, plan, corrections, weight)
    return Prepared(plan, census, decided + edits), errors


def exclude(target: ConfiguredTarget, level: Level) -> Rows:
    """Which donors each domain of the level leaves out."""
    return target.exclude(level)


def fit(target: ConfiguredTarget, level: Level, limits: Rows) -> Rows:
    """The ratios of each domain of the level."""
    return target.fit(level, limits)


def impute(
    fitted: TargetFits, edits: list[Edit], gaps: Ints | None = None, assessed: bool = True
) -> Imputed:
    """Fill a target's gaps, or only those given: by ratios, then models, then the last resort."""
    if gaps is None:
        gaps = open_cells(fitted.census, fitted.target, edits)
    imputations = impute_by_ratios(fitted, gaps)
    modelled = apply_models(fitted, imputations)
    if fitted.target.last_resort:
        fill_from_domain(fitted, imputations)
    enter_edits(imputations, edits)
    if assessed:
        assess(fitted, imputations, modelled)
    return Imputed(imputations, modelled.tables)


def totals_by_level(fitted: TargetFits, gaps: Ints) -> dict[str, Floats]:
    """Each block's imputed total by plain ratios, had each level been the finest."""
    return {
        level.name: imputed_by_block(fitted.census, impute_by_ratios(fitted.down_to(level), gaps))
        for level in fitted.census.levels
    }


def adjust(
    census: Census,
    plan: Plan,
    imputed: dict[str, Imputations],
    failed: Mapping[str, Mapping[int, Failure]],
) -> list[Inconsistency]:
    """Satisfy the rules and gates in one of `plan.groups`.

    `failed` has, by target, the domains that validation failed.
    """
    rules = plan.targets
    ruled = len(imputed) > 1 or any(rules[target].confined for target in imputed)
    if ruled:
        positions = reduce(np.union1d, [imputations.positions for imputations in imputed.values()])
        sheet = Sheet(census, plan, imputed, positions)
        modelled = {target: np.abs(imputations.value) for target, imputations in imputed.items()}
        reconcile(sheet)
        for target, imputations in imputed.items():  # as by a reported value in the wrong unit
            forced = (np.abs(imputations.value) > DISAGREEMENT * modelled[target]) & (
                modelled[target] > 0
            )
            imputations.suspicion[forced] = Suspicion.FORCED
        follow_rules(sheet)
    for target, imputations in imputed.items():
        imputations.failures |= failed.get(target, {})
        apply_gates(census, rules[target], imputations)
    spread_failures(census, imputed)
    for imputations in imputed.values():
        if imputations.failures:
            withhold(census, imputations)
    if not ruled:
        return []
    return find_inconsistencies(Sheet(census, plan, imputed, np.arange(len(census))))


def complete(prepared: Prepared) -> Completed:
    census, plan = prepared.census, prepared.plan
    targets = [prepared.configured(target) for target in plan.targets.values()]
    pairs = list(product(targets, census.levels))
    by_level = iter(on_all_cores(lambda pair: fit(*pair, exclude(*pair)), pairs))
    fits = {t.target.name: t.with_fits([next(by_level) for _ in census.levels]) for t in targets}
    results = on_all_cores(lambda fitted: impute(fitted, prepared.edits), fits.values())
    imputed = dict(zip(fits, results, strict=True))
    inconsistencies = []
    for group in plan.groups:
        cells = {name: imputed[name].imputations for name in group}
        inconsistencies += adjust(census, plan, cells, {})
    return Completed(fits, imputed, inconsistencies)
