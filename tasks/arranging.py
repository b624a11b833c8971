"""The task that turns validated records into the census that the mapped tasks read."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from ratiocore.arrays import Floats
from ratiocore.census.edits import decide, open_cells, prepare
from ratiocore.census.previous import PREDICTS_NOTHING, predicts_nothing
from ratiocore.census.records import Census
from ratiocore.checks import check_overrides, decided_rows
from ratiocore.compiled import on_all_cores
from ratiocore.doubts.thousands import find_unit_errors
from ratiocore.results import tables
from ratiocore.results.ledger import Failure, Reason
from ratiocore.settings import PREVIOUS, Plan
from ratioflow.audit.store.staging import StagedAmounts, Staging
from ratioflow.audit.store.tables import earlier_table, findings_table, with_ids, write
from ratioflow.audit.store.views import create_inputs
from ratioflow.expectations.findings import UNREADABLE, Finding
from ratioflow.intake.load.census import read_amounts, read_census, read_ids, read_previous
from ratioflow.tasks.stage import stage

MATCHED = "matched in last period"
LEAST_COMPARED, MOST_UNCHANGED = 20, 0.9


def _failures(census: Census, plan: Plan, findings: list[Finding]) -> dict[str, dict[int, Failure]]:
    """An unreadable amount fails the targets that use its column; an expectation fails all."""
    failed: dict[str, dict[int, Failure]] = {target: {} for target in plan.rules}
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


def _matched(present: Floats) -> Finding:
    matched = int(np.count_nonzero(present == 1))
    message = f"{matched / len(present):.1%} of the records are matched in last period by id."
    severity = "info" if 2 * matched >= len(present) else "warn"
    return Finding(MATCHED, severity, None, matched, message)  # type: ignore[arg-type]


def _repeats(column: str, now: Floats, earlier: Floats) -> list[Finding]:
    compared, same = (
        np.count_nonzero((now > 0) & (earlier > 0)),
        np.count_nonzero((now > 0) & (now == earlier)),
    )
    if compared < LEAST_COMPARED or same <= MOST_UNCHANGED * compared:
        return []
    message = (
        f"{same / compared:.0%} of the amounts equal last period's. Check that `previous` is not "
        "this period again, as runs/latest is after the first run."
    )
    return [Finding("differs from last period", "warn", column, int(same), message)]


def _lay_out(staging: Staging) -> Census:
    """Stage the ids and each amount, and give the census without them."""
    settings = staging.config.settings
    with staging.connect() as connection:

        def staged_ids() -> pa.ChunkedArray:
            staging.put(read_ids(connection, settings.extract.id), "ids")
            return staging.get("ids")

        def stage_amounts(column: str) -> None:
            staging.put(read_amounts(connection, column, positions), "amounts", column)

        census = read_census(connection, staging.get("extract"), staged_ids)
        check_overrides(census, settings)
        positions = census.positions_of(slice(None))
        on_all_cores(stage_amounts, settings.amount_columns)
    return census


def _with_amounts(staging: Staging, census: Census, findings: list[Finding]) -> Census:
    """This period's and last period's. How they match is added to the findings."""
    config = staging.config
    names, weight = config.settings.amount_columns, config.settings.extract.weight
    for name, earlier in read_previous(config, census, staging.get("ids"), staging.scratch):
        if name == PREVIOUS:
            findings.append(_matched(earlier))
        else:
            staging.put(earlier, "amounts", name)
            names = [*names, name]
            if (column := name.removeprefix(PREVIOUS)) in config.settings.rules:
                findings += _repeats(column, staging.get("amounts", column), earlier)
    amounts = StagedAmounts(staging, tuple(names))
    census = replace(census, amounts=amounts, weight=amounts[weight] if weight else None)
    if predicts_nothing(census):
        findings[:] = [each for each in findings if each.expectation != MATCHED]
        findings.append(Finding("last period predicts", "warn", None, 0, PREDICTS_NOTHING))
        for name in names:
            if name.startswith(PREVIOUS):
                staging.put(np.full(len(census), np.nan), "amounts", name)
    return census


@stage("arrange")
def arrange(staging: Staging) -> None:
    """Lay the records out as arrays, with last period, decisions and corrections applied."""
    settings, findings = staging.config.settings, staging.get("validated")
    census = _with_amounts(staging, _lay_out(staging), findings)
    ids, decisions = staging.get("ids"), staging.get("decisions")
    census, decided = decide(census, [*decisions.values()], decided_rows(decisions, settings, ids))
    errors = find_unit_errors(census, settings.columns, settings.balance)
    census, prepared = prepare(census, settings, errors, settings.extract.weight)
    edits = decided + prepared

    staging.put(census, "census")
    staging.put(edits, "edits")
    staging.put(findings, "findings")
    staging.put(_failures(census, settings, findings), "failed validation")
    for target, rule in settings.rules.items():
        staging.put(open_cells(census, rule, edits), "gaps", target)

    with staging.connect() as connection:
        write(connection, "edits", [with_ids(tables.edits_table(census, edits), ids)])
        write(connection, "unit_errors", [with_ids(tables.unit_errors_table(census, errors), ids)])
        write(connection, "earlier", [earlier_table(census)])
        write(connection, "findings", [findings_table(findings)])
        create_inputs(connection, settings, staging.get("extract"))
