"""Tasks that take the extract from its files to a validated census."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from ratiocore import tables
from ratiocore.arrays import Floats
from ratiocore.census import Census
from ratiocore.checks import check_overrides, decided_rows
from ratiocore.compiled import on_all_cores
from ratiocore.edits import decide, open_cells, prepare
from ratiocore.ledger import Failure, Reason
from ratiocore.settings import PREVIOUS, Plan
from ratiocore.thousands import find_unit_errors

from ..audit.runs import VALIDATION
from ..audit.staging import StagedAmounts, Staging
from ..audit.tables import earlier_table, findings_table, with_ids, write
from ..audit.views import create_inputs
from ..expectations.findings import UNREADABLE, Finding
from ..intake import delivery
from ..intake import ingest as reading
from ..intake.census import read_amounts, read_census, read_ids, read_previous
from ..intake.decisions import read_decisions
from .stage import stage


@stage("ingest")
def ingest(staging: Staging, files: list[Path]) -> int:
    """Gives the number of records."""
    for left in staging.draft.iterdir():  # by an earlier attempt
        left.unlink()
    config, before = staging.config, delivery.stamps(files)
    staging.put(delivery.side_inputs(config), "side inputs")
    staging.put(read_decisions(config, staging.scratch), "decisions")
    try:
        with staging.connect() as connection:
            extract = reading.ingest(config, files, connection, staging.scratch)
    finally:
        delivery.check_unchanged(files, before)
    staging.put(extract, "extract")
    return extract.rows


@stage("validate")
def validate(staging: Staging) -> None:
    from ..expectations.validate import validate  # slow to import, and no Dask worker needs it

    decisions = staging.get("decisions").values()
    mended = {(d.id, d.column): d.value for d in decisions if d.action != "bar"}
    with staging.connect() as connection:
        validation = validate(staging.config, staging.get("extract"), connection, mended)
    staging.put(validation.findings, "validated")
    text = json.dumps(validation.results, indent=2, default=str)
    (staging.draft / VALIDATION).write_text(text, encoding="utf-8")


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
    return Finding("matched in last period", severity, None, matched, message)  # type: ignore[arg-type]


@stage("arrange")
def arrange(staging: Staging) -> None:
    """Lay the records out as arrays, with last period, decisions and corrections applied."""
    config, extract = staging.config, staging.get("extract")
    settings, findings = config.settings, staging.get("validated")
    with staging.connect() as connection:

        def staged_ids() -> pa.ChunkedArray:
            staging.put(read_ids(connection, settings.extract.id), "ids")
            return staging.get("ids")

        census, ids = read_census(connection, extract, staged_ids), staging.get("ids")
        check_overrides(census, settings)
        positions = census.positions_of(slice(None))

        def lay_out(column: str) -> None:
            staging.put(read_amounts(connection, column, positions), "amounts", column)

        on_all_cores(lay_out, settings.amount_columns)

    def earlier() -> Iterator[str]:
        for name, amounts in read_previous(config, census, ids, staging.scratch):
            if name == PREVIOUS:
                findings.append(_matched(amounts))
            else:
                staging.put(amounts, "amounts", name)
                yield name

    amounts = StagedAmounts(staging, (*settings.amount_columns, *earlier()))
    weight = amounts[settings.extract.weight] if settings.extract.weight else None
    census = replace(census, amounts=amounts, weight=weight)

    decisions = staging.get("decisions")
    census, decided = decide(census, [*decisions.values()], decided_rows(decisions, settings, ids))
    errors = find_unit_errors(census, settings.columns, settings.balance)
    census, prepared = prepare(census, settings, errors)
    staging.put(census, "census")
    staging.put(edits := decided + prepared, "edits")
    staging.put(findings, "findings")
    on_all_cores(
        lambda r: staging.put(open_cells(census, r, edits), "gaps", r.target),
        settings.rules.values(),
    )
    staging.put(_failures(census, settings, findings), "failed validation")

    with staging.connect() as connection:
        write(connection, "edits", [with_ids(tables.edits_table(census, edits), ids)])
        write(connection, "unit_errors", [with_ids(tables.unit_errors_table(census, errors), ids)])
        write(connection, "earlier", [earlier_table(census)])
        write(connection, "findings", [findings_table(findings)])
        create_inputs(connection, settings, extract)
