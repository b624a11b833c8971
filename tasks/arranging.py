"""The task that turns validated records into the census that the mapped tasks read."""

from dataclasses import replace

import numpy as np

from ratiocore import pipeline
from ratiocore.census.arranging import plain_texts
from ratiocore.census.checks import check_overrides
from ratiocore.census.decisions import rows_with
from ratiocore.census.previous import add_last_period
from ratiocore.census.records import Census
from ratiocore.compiled import on_all_cores
from ratiocore.errors import Remark
from ratiocore.results.reasons import Failure, Reason
from ratiocore.results.tables import edits_table
from ratiocore.settings.plan import Plan
from ratioflow.audit.store import slots
from ratioflow.audit.store.staging import StagedAmounts, Staging
from ratioflow.audit.store.tables import earlier_table, with_ids, write
from ratioflow.audit.store.views import create_inputs
from ratioflow.expectations.findings import UNREADABLE, Finding, Severity
from ratioflow.intake.load.census import (
    last_period,
    read_amounts,
    read_census,
    read_texts,
)
from ratioflow.intake.load.codes import distinct_codes, places_among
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
    """Stage each amount, and give the census that maps them."""
    settings = staging.config.settings
    with staging.connect() as connection:

        def stage_amounts(column: str) -> None:
            amounts[column] = read_amounts(connection, column, positions)

        census = read_census(connection, staging.get(slots.EXTRACT), *staging.get(slots.ID_ORDER))
        check_overrides(census, settings)
        positions = census.positions_of(slice(None))
        on_all_cores(stage_amounts, settings.amount_columns)
        texts = {c: plain_texts(read_texts(connection, c), census.rows) for c in settings.texts}
        if strata := settings.extract.strata:
            stratum = places_among(connection, distinct_codes(connection, "records", strata))
            census = replace(census, stratum=stratum[census.rows])
    weight = settings.extract.weight
    weights = amounts[weight] if weight else None
    return replace(census, amounts=amounts, texts=texts, weight=weights, weight_name=weight or "")


def as_finding(remark: Remark) -> Finding:
    severity: Severity = "warn" if remark.is_warning else "info"
    return Finding(remark.expectation, severity, remark.column, remark.count, remark.message)


@stage("arrange")
def arrange(staging: Staging) -> None:
    """Lay the records out as arrays, with last period and the decisions applied."""
    settings = staging.config.settings
    amounts = StagedAmounts(staging, list(settings.amount_columns))
    census, ids = _lay_out(staging, amounts), staging.get(slots.IDS)
    with last_period(staging.config, staging.scratch) as earlier:
        remarks = add_last_period(census, amounts, ids, earlier, settings) if earlier else []
    decisions = staging.get(slots.DECISIONS)
    rows = rows_with(ids, [decision.id for decision in decisions.values()])
    decided, on_rules = pipeline.prepare(census, settings, [*decisions.values()], rows)
    findings = [
        *staging.get(VALIDATED),
        *map(as_finding, staging.get(slots.STALE) + remarks + on_rules),
    ]
    staging.put(slots.DECIDED, decided)
    staging.put(FINDINGS, findings)
    staging.put(slots.FAILED_VALIDATION, _failures(census, settings, findings))

    with staging.connect() as connection:
        write(connection, "edits", [with_ids(edits_table(census, decided.edits), ids)])
        write(connection, "earlier", [earlier_table(decided.census)])
        create_inputs(connection, settings, staging.get(slots.EXTRACT))
