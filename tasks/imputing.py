"""The mapped tasks. Each reads files in the staging folder, calls ratiocore, and writes its own."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from ratiocore import pipeline
from ratiocore.arrays import Flags
from ratiocore.classification import Level
from ratiocore.compiled import on_all_cores, side_by_side
from ratiocore.methods.bearing import blocks_bearing_on
from ratiocore.methods.fitting import ConfiguredTarget, TargetFits
from ratiocore.methods.recalling import fit_checksums, fits_to_keep, recall
from ratiocore.methods.tables import fits_table
from ratiocore.results.tables import imputations_table, later_steps_table, repeated
from ratiocore.rules.inconsistencies import find_inconsistencies, inconsistencies_table
from ratioflow.audit.rerun.inheritance import CELLS, STORED_FITS, stored_fits
from ratioflow.audit.rerun.scope import SCOPE
from ratioflow.audit.store import slots
from ratioflow.audit.store.runs import Run
from ratioflow.audit.store.staging import Staging
from ratioflow.audit.store.tables import stamped
from ratioflow.tasks.stage import stage


def _at_level(staging: Staging, target: str, level: str) -> tuple[ConfiguredTarget, Level]:
    prepared = staging.get(slots.PREPARED)
    found = next(each for each in prepared.census.levels if each.name == level)
    configured = prepared.configured(prepared.plan.targets[target])
    return replace(configured, recalled=staging.get(slots.RECALLED, target)), found


def _keep_table(staging: Staging, table: str, target: str, rows: pa.Table) -> None:
    if table in CELLS and (scope := staging.get(SCOPE)):
        rows = rows.filter(scope.rows[rows["row"].to_numpy()])
    part = stamped(rows, staging.get(slots.IDS), staging.run_id)
    staging.put(slots.TABLE_PART, part, table, target)


@stage("recall the fits")
def recall_fits(staging: Staging, parent: Path | None) -> None:
    """Note what each fit rests on, and take the parent's where that is the same."""
    prepared = staging.get(slots.PREPARED)
    targets = {name: prepared.configured(target) for name, target in prepared.plan.targets.items()}
    kept = stored_fits(Run.open(parent)) if parent else None
    for name, checksums in fit_checksums([*targets.values()]).items():
        staging.put(slots.FIT_CHECKSUMS, checksums, name)
        staging.put(slots.RECALLED, recall(targets[name], checksums, kept) if kept else None, name)


@stage("exclude {target} at level {level}")
def exclude(staging: Staging, target: str, level: str) -> None:
    staging.put(slots.LIMITS, pipeline.exclude(*_at_level(staging, target, level)), target, level)


@stage("fit {target} at level {level}")
def fit(staging: Staging, target: str, level: str) -> None:
    limits = staging.get(slots.LIMITS, target, level)
    staging.put(slots.FITS, pipeline.fit(*_at_level(staging, target, level), limits), target, level)


def _fitted(staging: Staging, prepared: pipeline.Prepared, target: str) -> TargetFits:
    by_level = [staging.get(slots.FITS, target, level.name) for level in prepared.census.levels]
    return prepared.configured(prepared.plan.targets[target]).with_fits(by_level)


@stage("find what bears on the scope")
def narrow(staging: Staging) -> None:
    """The blocks whose gaps a rerun fills. Rules tie the targets, so they are the same for all."""
    prepared, scope = staging.get(slots.PREPARED), staging.get(SCOPE)
    assert scope is not None

    def blocks(target: str) -> Flags:
        fitted = _fitted(staging, prepared, target)
        return blocks_bearing_on(fitted, prepared.edits, scope.positions)

    staging.put(slots.WANTED, np.any(on_all_cores(blocks, prepared.plan.targets), axis=0))


def _narrowed(staging: Staging, prepared: pipeline.Prepared) -> pipeline.Prepared:
    return prepared.within(staging.get(slots.WANTED)) if staging.get(SCOPE) else prepared


@stage("impute {target}")
def impute(staging: Staging, target: str) -> None:
    prepared = staging.get(slots.PREPARED)
    fitted = _fitted(staging, prepared, target)
    imputed = pipeline.impute(fitted, _narrowed(staging, prepared))
    gaps = prepared.gaps(fitted.target)
    staging.put(slots.IMPUTED, imputed.imputations, target)
    staging.put(slots.GAPS, gaps, target)
    staging.put(slots.LEVEL_TOTALS, pipeline.totals_by_level(fitted, gaps), target)
    staging.put(slots.MODEL_NAMES, list(imputed.model_tables), target)
    _keep_table(staging, "fits", target, fits_table(fitted))
    kept = fits_to_keep(fitted, staging.get(slots.FIT_CHECKSUMS, target))
    staging.put(slots.TABLE_PART, kept, STORED_FITS, target)
    for name, rows in imputed.model_tables.items():
        _keep_table(
            staging, name, target, rows.add_column(0, "target", repeated(target, len(rows)))
        )


@stage("adjust {target} and its group")
def adjust(staging: Staging, target: str) -> None:
    """Rules and gates, for the group of targets that this one heads."""
    prepared, scope = _narrowed(staging, staging.get(slots.PREPARED)), staging.get(SCOPE)
    census, plan = prepared.census, prepared.plan
    group = next(group for group in plan.groups if group[0] == target)
    imputed = {name: staging.get(slots.IMPUTED, name) for name in group}
    conflicts = pipeline.adjust(census, plan, imputed, staging.get(slots.FAILED_VALIDATION))

    def keep_inconsistencies() -> None:
        near = scope.positions if scope else None
        broken = find_inconsistencies(census, plan, imputed, conflicts, near)
        _keep_table(staging, "inconsistencies", target, inconsistencies_table(census, broken))

    def keep_cells(name: str) -> None:
        cells = imputations_table(
            census, plan.targets[name].predictors, imputed[name], prepared.edits
        )
        _keep_table(staging, "imputations", name, cells)
        _keep_table(staging, "later_steps", name, later_steps_table(census, imputed[name]))
        staging.put(slots.FAILURES, imputed[name].failures, name)

    side_by_side(keep_inconsistencies, lambda: on_all_cores(keep_cells, group))
