"""A run in brief: its figures, what needs attention, and what to type next."""

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ratiocore.wording import count
from ratioflow.audit.read.review import Kind
from ratioflow.audit.store.approvals import read_approvals
from ratioflow.audit.store.runs import Run, rows, runs_in
from ratioflow.audit.store.views import REPLACED
from ratioflow.intake.database import Connection, literal

MOST_UNFILLED = 0.1
MOST_IMPUTED = 0.3
MOST_GROSS = 0.2

FINEST = """(FROM domains d WHERE records > (SELECT coalesce(sum(records), 0) FROM domains c
    WHERE (c.target, c.parent_level, c.parent_domain) = (d.target, d.level, d.domain)))"""
"""The rows of `domains` that are some record's finest domain."""


@dataclass(frozen=True)
class Concern:
    """`text` has counts and rates only. `examples` may name domains, worst first."""

    text: str
    examples: list[str]
    table: str  # where to look


@dataclass(frozen=True)
class Summary:
    targets: list[dict[str, Any]]  # the rows of `domains` at level `all`
    failed: list[dict[str, Any]]  # level, domain, targets, error
    concerns: list[Concern]


def _domain_concerns(connection: Connection) -> list[Concern]:
    unfilled = "unfilled / (records - not_applicable)"
    checks = {
        f"over {MOST_UNFILLED:.0%} of the records unfilled": (unfilled, MOST_UNFILLED),
        f"over {MOST_IMPUTED:.0%} of the total imputed": ("imputed_share", MOST_IMPUTED),
    }
    concerns = []
    for what, (share, most) in checks.items():
        for found in rows(
            connection,
            f"""SELECT target, list(format('{{}}:{{}} ({{:.0f}}%)', level, domain, 100 * {share})
                ORDER BY {share} DESC, records DESC, domain) AS at FROM {FINEST}
            WHERE status <> 'failed' AND records - not_applicable > 0 AND {share} > {most}
            GROUP BY target ORDER BY target""",
        ):
            text = f"{found['target']}: {count(len(found['at']), 'domain')} with {what}"
            concerns.append(Concern(text, found["at"], "domains"))
    return concerns


def _fit_concerns(connection: Connection) -> list[Concern]:
    gross = f"""
        SELECT target, list(format('{{}}:{{}} by {{}} ({{}} of {{}})', level, domain, predictor,
            gross_errors, nonzero_donors)
            ORDER BY gross_errors DESC, level, domain, predictor) AS at
        FROM (FROM fits WHERE status = 'ok' AND gross_errors > {MOST_GROSS} * nonzero_donors
            QUALIFY run_id = max(run_id) OVER (PARTITION BY target, predictor, level, domain))
        GROUP BY target ORDER BY target"""
    what = "excluded over a fifth of the non-zero donors as gross errors"
    return [
        Concern(f"{found['target']}: {count(len(found['at']), 'fit')} {what}", found["at"], "fits")
        for found in rows(connection, gross)
    ]


def _record_concerns(connection: Connection, targets: list[dict[str, Any]]) -> list[Concern]:
    concerns = []
    for target in targets:
        if target["suspect"]:
            share = abs(target["suspect_total"] / target["total"]) if target["total"] else 0
            text = f"{count(target['suspect'], 'suspect value')}, {share:.2%} of the total"
            concerns.append(Concern(f"{target['target']}: {text}", [], "imputations"))
    uncorrected = f"""
        SELECT target AS "column", count(*) AS n, sum(overall_effect) AS share FROM review
        WHERE kind = {literal(Kind.THOUSANDFOLD_VALUE)} GROUP BY ALL ORDER BY 1"""
    for found in rows(connection, uncorrected):
        text = f"{count(found['n'], 'reported value')} may be a thousand times too large"
        text += "" if found["share"] is None else f", {found['share']:.1%} of the total"
        concerns.append(Concern(f"{found['column']}: {text}", [], "unit_errors"))
    edited = f"""SELECT "column", operation IN ('thousands', 'correction') AS corrected,
        original IS NULL AS gap, count(*) AS n FROM edits WHERE {REPLACED}
        GROUP BY ALL ORDER BY ALL"""
    for found in rows(connection, edited):
        what = count(found["n"], "gap" if found["gap"] else "reported value")
        by_decision = f"{'filled' if found['gap'] else 'replaced'} by a decision"
        how = "corrected" if found["corrected"] else by_decision
        concerns.append(Concern(f"{found['column']}: {what} {how}", [], "edits"))
    broken = "SELECT rule, count(*) AS n FROM inconsistencies GROUP BY ALL ORDER BY 1"
    for found in rows(connection, broken):
        text = f"{found['rule']}: not met, or not checkable, in {count(found['n'], 'record')}"
        concerns.append(Concern(text, [], "inconsistencies"))
    return concerns


def _finding_concerns(connection: Connection) -> list[Concern]:
    warnings = """
        SELECT expectation, list(DISTINCT coalesce("column",
            if(level = 'all', 'the extract', level || ':' || domain))) AS at
        FROM findings WHERE severity = 'warn' GROUP BY ALL ORDER BY 1"""
    return [
        Concern(f"Expectation '{found['expectation']}' is not met", sorted(found["at"]), "findings")
        for found in rows(connection, warnings)
    ]


def summarise(connection: Connection) -> Summary:
    targets = rows(
        connection,
        """SELECT d.* FROM domains d, run WHERE level = 'all'
        ORDER BY list_position(run.targets, target)""",
    )
    failed = rows(
        connection,
        """SELECT level, domain, list(target ORDER BY target) AS targets, error FROM domains
        WHERE status = 'failed' GROUP BY ALL ORDER BY ALL""",
    )
    concerns = [
        *_record_concerns(connection, targets),
        *_domain_concerns(connection),
        *_fit_concerns(connection),
        *_finding_concerns(connection),
    ]
    return Summary(targets, failed, concerns)


def first_command(run: Run, folder: Path) -> str:
    """What to type when the run has just been published."""
    verb = "approve" if run.manifest.status == "complete" else "rerun"
    return f"ratioflow {verb} {shlex.quote(str(folder))}"


def next_command(run: Run, folder: Path) -> str:
    """`folder` is how the reader would name the run."""
    children = [
        each for each in runs_in(run.folder.parent) if each.manifest.parent_run_id == run.id
    ]
    if children:
        return f"ratioflow status {shlex.quote(str(folder.with_name(children[-1].id)))}"
    if any(approval.run_id == run.id for approval in read_approvals(run.folder.parent)):
        return f"ratioflow export {shlex.quote(str(folder))} --to completed.csv"
    return first_command(run, folder)
