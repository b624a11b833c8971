"""The task that turns validated records into the census that the mapped tasks read."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from ratiocore import pipeline
from ratiocore.census.checks import check_overrides, decided_rows
from ratiocore.census.previous import add_last_period
from ratiocore.census.records import Census
from ratiocore.compiled import on_all_cores
from ratiocore.doubts.thousands import unit_errors_table
from ratiocore.errors import Remark
from ratiocore.results.reasons import Failure, Reason
from ratiocore.results.tables import edits_table
from ratiocore.settings.plan import Plan
from ratioflow.audit.store import slots
from ratioflow.audit.store.staging import StagedAmounts, Staging
from ratioflow.audit.store.tables import earlier_table, findings_table, with_ids, write
from ratioflow.audit.store.views import create_inputs
from ratioflow.expectations.findings import UNREADABLE, Finding, Severity
from ratioflow.intake.load.census import last_period, read_amounts, read_census, read_ids
from ratioflow.tasks.loading import FINDINGS, VALIDATED
from ratioflow.tasks.stage import stage


def _failures(census: Census, plan: Plan, findings: list[Finding]) -> dict[str, dict[int, Failure]]:
    """An unreadable amount fails the targets that use its column; an expectation fails all."""
    failed: dict[str, dict[int, Failure]] = {target: {} for target in plan.targets}
    domains = {census.label(domain): int(domain) for domain in np.unique(census.finest)}
    used = {target: plan.columns_used_by(target) for target in failed}
    for finding in findings:
        if finding.severity == "fail_domain":
            unreadable = finding.expectation == UNREADABLE
            reason = Reason.UNREADABLE if unreadable else Reason.EXPECTATION
            domain = domains[f"{finding.level}:{finding.domain}"]
            for target, failures in failed.items():
                if not unreadable or finding.column in used[target]:
                    said = f"{failures[domain].message} " if domain in failures else ""
                    failures[domain] = Failure(reason, f"{said}{finding}")
    return failed


def _lay_out(staging: Staging, amounts: StagedAmounts) -> Census:
    """Stage the ids and each amount, and give the census that maps them."""
    settings = staging.config.settings
    with staging.connect() as connection:

        def staged_ids() -> pa.ChunkedArray:
            staging.put(slots.IDS, read_ids(connection, settings.extract.id))
            return staging.get(slots.IDS)

        def stage_amounts(column: str) -> None:
            amounts[column] = read_amounts(connection, column, positions)

        census = read_census(connection, staging.get(slots.EXTRACT), staged_ids)
        check_overrides(census, settings)
        positions = census.positions_of(slice(None))
        on_all_cores(stage_amounts, settings.amount_columns)
    weight = settings.extract.weight
    return replace(census, amounts=amounts, weight=amounts[weight] if weight else None)


def _as_finding(remark: Remark) -> Finding:
    severity: Severity = "warn" if remark.is_warning else "info"
    return Finding(remark.expectation, severity, remark.column, remark.count, remark.message)


@stage("arrange")
def arrange(staging: Staging) -> None:
    """Lay the records out as arrays, with last period, decisions and corrections applied."""
    settings = staging.config.settings
    amounts = StagedAmounts(staging, list(settings.amount_columns))
    census, ids = _lay_out(staging, amounts), staging.get(slots.IDS)
    with last_period(staging.config, staging.scratch) as earlier:
        remarks = add_last_period(census, amounts, ids, earlier, settings) if earlier else []
    decisions = staging.get(slots.DECISIONS)
    rows = decided_rows(decisions, settings, ids)
    prepared, find_errors = pipeline.prepare(
        census, settings, [*decisions.values()], rows, settings.extract.weight
    )
    findings = [*staging.get(VALIDATED), *map(_as_finding, remarks)]
    staging.put(slots.PREPARED, prepared)
    staging.put(FINDINGS, findings)
    staging.put(slots.FAILED_VALIDATION, _failures(census, settings, findings))

    with staging.connect() as connection:
        write(connection, "edits", [with_ids(edits_table(census, prepared.edits), ids)])
        write(connection, "unit_errors", [with_ids(unit_errors_table(census, find_errors()), ids)])
        write(connection, "earlier", [earlier_table(prepared.census)])
        write(connection, "findings", [findings_table(findings)])
        create_inputs(connection, settings, staging.get(slots.EXTRACT))
