"""Tasks that turn the staged results into a run."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from ratiocore.compiled import side_by_side
from ratiocore.doubts.calls import Cells, call_tables
from ratiocore.doubts.stakes import stakes_of, with_expected_errors
from ratiocore.errors import InputError
from ratiocore.results.totals import domains_table
from ratioflow.audit.rerun.inheritance import CELLS, STORED_FITS, final_cells, keep_cells, keep_fits
from ratioflow.audit.rerun.scope import SCOPE, rerun_scope
from ratioflow.audit.store import folder, slots
from ratioflow.audit.store.runs import CONFIGURATION, FORMAT_VERSION, SETTINGS, Manifest, Run
from ratioflow.audit.store.settings import settings_text
from ratioflow.audit.store.staging import Staging
from ratioflow.audit.store.tables import run_table, with_ids, write
from ratioflow.audit.store.views import create_views
from ratioflow.intake.database import Connection
from ratioflow.tasks.stage import stage


@dataclass(frozen=True)
class Origin:
    """How a run stands to earlier ones."""

    before: Path | None  # the run that the report compares it with
    is_parent: bool
    shrink_accepted: bool


@stage("compare with the parent")
def find_scope(staging: Staging, parent: Path, named: Sequence[str], changed: bool) -> int:
    """Gives the number of domains to redo."""
    census, settings = staging.get(slots.DECIDED).census, staging.config.settings
    failed = staging.get(slots.FAILED_VALIDATION).values()
    failing = {census.label(domain) for domains in failed for domain in domains}
    with staging.connect(ample=True) as connection:
        run = Run.open(parent)
        is_copy = staging.get(slots.IS_COPY)
        scope = rerun_scope(connection, census, settings, run, named, failing, changed, is_copy)
    staging.put(SCOPE, scope)
    return len(scope.domains)


def _write_results(
    connection: Connection, staging: Staging, adding_to: Collection[str] = ()
) -> None:
    plan = staging.config.settings
    by_target = ["imputations", "later_steps", "fits", STORED_FITS]
    holders = {table: list(plan.targets) for table in by_target}
    holders["inconsistencies"] = [group[0] for group in plan.groups]
    models: dict[str, list[str]] = {}
    for target in plan.targets:
        for model in staging.get(slots.MODEL_NAMES, target):
            models.setdefault(model, []).append(target)
    for table, targets in (holders | models).items():
        parts = (staging.get(slots.TABLE_PART, table, target) for target in targets)
        write(connection, table, parts, append=table in adding_to)
    write(connection, "models", [pa.table({"name": pa.array(list(models), pa.string())})])


def _own_cells(staging: Staging) -> Cells:
    return {
        t: (staging.get(slots.GAPS, t), staging.get(slots.TABLE_PART, "imputations", t))
        for t in staging.config.settings.targets
    }


def _sum_up(connection: Connection, staging: Staging, cells: Cells, scope: set[str] | None) -> None:
    """Write the tables that rest on all the cells together."""
    prepared, doubts = staging.get(slots.PREPARED), staging.get(slots.DOUBTS)
    census, plan, domains, stakes = prepared.census, prepared.plan, [], {}
    for target, own in cells.items():
        failures = staging.get(slots.FAILURES, target)
        if scope is not None:
            failures = {d: failure for d, failure in failures.items() if census.label(d) in scope}
        table = domains_table(
            census, target, *own, failures, staging.get(slots.LEVEL_TOTALS, target)
        )
        stakes[target] = stakes_of(census, plan, doubts, target, own)
        domains.append(with_expected_errors(table, census, stakes[target]))
    ids = staging.get(slots.IDS)
    calls, call_cells = (with_ids(t, ids) for t in call_tables(census, plan, doubts, cells, stakes))
    for name, parts in ("domains", domains), ("calls", [calls]), ("call_cells", [call_cells]):
        write(connection, name, parts)


def _refuse_overflow(connection: Connection) -> None:
    """An extract has no such amounts, but a decision or a fixed ratio can make them."""
    query = """SELECT target, level, domain FROM domains
        WHERE NOT (isfinite(total) AND isfinite(imputed_total)) ORDER BY records"""
    if found := connection.execute(query).fetchone():
        raise InputError(
            "The total of '{}' in {}:{} is too large to be a number. Look there for an amount, "
            "weight, decision or fixed ratio such as 1e308.".format(*found)
        )


def _lineage(parent: Run | None) -> list[str]:
    if parent is None:
        return []
    with parent.connect() as connection:
        return [*connection.execute("SELECT lineage FROM run").fetchall()[0][0], parent.id]


@stage("write the audit tables")
def tabulate(staging: Staging, origin: Origin) -> None:
    config, extract = staging.config, staging.get(slots.EXTRACT)
    settings = config.settings
    parent = Run.open(origin.before) if origin.before and origin.is_parent else None
    scope, lineage = staging.get(SCOPE), _lineage(parent)
    redone = scope.domains if scope else []
    with staging.connect(ample=parent is not None) as connection, connection.cursor() as cursor:
        if parent and scope:
            census = staging.get(slots.PREPARED).census
            keep_cells(connection, parent, scope)
            _write_results(connection, staging, adding_to=CELLS)
            cells = final_cells(connection, census, [*settings.targets])
            side_by_side(
                lambda: keep_fits(connection, parent, scope, census, cells, staging.run_id),
                lambda: _sum_up(cursor, staging, cells, {*redone}),
            )
        else:
            side_by_side(
                lambda: _write_results(connection, staging),
                lambda: _sum_up(cursor, staging, _own_cells(staging), None),
            )
        _refuse_overflow(connection)
        create_views(connection, settings, extract)
        query = "SELECT count(DISTINCT (level, domain)) FROM domains WHERE status = 'failed'"
        failed = connection.execute(query).fetchall()[0][0]
        manifest = Manifest(
            format_version=FORMAT_VERSION,
            run_id=staging.run_id,
            parent_run_id=parent.id if parent else None,
            status="partial" if failed else "complete",
            started=staging.started.isoformat(timespec="microseconds"),
            configuration=str(config.path),
            configuration_from_runs=os.path.relpath(config.path, staging.out),
            extract={str(file.path.resolve()): file.sha256 for file in extract.files},
            side_inputs=staging.get(slots.SIDE_INPUTS),
            records=extract.rows,
            failed_domains=failed,
            shrink_accepted=origin.shrink_accepted,
            period=extract.period.name if extract.period else None,
            period_order=[*extract.period.order] if extract.period else [],
            period_checksum=extract.period.checksum if extract.period else None,
        )
        write(connection, "run", [run_table(manifest, settings, lineage, redone)])
        connection.execute("CHECKPOINT")  # closing would swallow the error of a full disk
    (staging.draft / CONFIGURATION).write_text(config.text, encoding="utf-8")
    (staging.draft / SETTINGS).write_text(settings_text(settings), encoding="utf-8")
    manifest.write(staging.draft)


@stage("publish")
def publish(staging: Staging) -> Path:
    return folder.seal(staging.draft, Run.open(staging.draft).manifest, staging.out).folder
