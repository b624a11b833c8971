"""The mapped tasks. Each reads files in the staging folder, calls ratiocore, and writes its own."""

from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from ratiocore import pipeline
from ratiocore.classification import Level
from ratiocore.compiled import on_all_cores, side_by_side
from ratiocore.methods.fitting import ConfiguredTarget
from ratiocore.methods.recalling import fit_checksums, fits_to_keep, recall
from ratiocore.methods.tables import fits_table
from ratiocore.results.tables import imputations_table, later_steps_table, repeated
from ratiocore.rules.inconsistencies import find_inconsistencies, inconsistencies_table
from ratioflow.audit.rerun.inheritance import CELLS, STORED_FITS, stored_fits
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
    if table in CELLS and (redone := staging.get(slots.REDONE)) is not None:
        rows = rows.filter(redone[rows["row"].to_numpy()])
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


@stage("impute {target}")
def impute(staging: Staging, target: str) -> None:
    prepared = staging.get(slots.PREPARED)
    by_level = [staging.get(slots.FITS, target, level.name) for level in prepared.census.levels]
    fitted = prepared.configured(prepared.plan.targets[target]).with_fits(by_level)
    imputed = pipeline.impute(fitted, prepared)
    gaps = imputed.imputations.positions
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
    prepared = staging.get(slots.PREPARED)
    census, plan = prepared.census, prepared.plan
    group = next(group for group in plan.groups if group[0] == target)
    imputed = {name: staging.get(slots.IMPUTED, name) for name in group}
    conflicts = pipeline.adjust(census, plan, imputed, staging.get(slots.FAILED_VALIDATION))

    def keep_inconsistencies() -> None:
        broken = find_inconsistencies(census, plan, imputed, conflicts)
        _keep_table(staging, "inconsistencies", target, inconsistencies_table(census, broken))

    def keep_cells(name: str) -> None:
        cells = imputations_table(
            census, plan.targets[name].predictors, imputed[name], prepared.edits
        )
        _keep_table(staging, "imputations", name, cells)
        _keep_table(staging, "later_steps", name, later_steps_table(census, imputed[name]))
        staging.put(slots.FAILURES, imputed[name].failures, name)

    side_by_side(keep_inconsistencies, lambda: on_all_cores(keep_cells, group))
