"""A run in brief: its figures, and what to type next."""

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from ratioflow.audit.read.gate import verdict_on, worksheet_command
from ratioflow.audit.read.verdict import Verdict
from ratioflow.audit.store.approvals import read_approvals
from ratioflow.audit.store.runs import Run, rows, runs_in
from ratioflow.intake.database import Connection


@dataclass(frozen=True)
class Summary:
    targets: list[dict[str, Any]]  # the rows of `domains` at level `all`
    failed: list[dict[str, Any]]  # level, domain, targets, error


class NextStep(NamedTuple):
    advice: str
    command: str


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
    return Summary(targets, failed)


def _command(verb: str, folder: Path) -> str:
    return f"ratioflow {verb} {shlex.quote(str(folder))}"


def first_step(run: Run, folder: Path, verdict: Verdict) -> NextStep:
    """When the run has just been published."""
    if run.manifest.status != "complete":
        return NextStep("Mend the causes, then", _command("rerun", folder))
    if verdict.beyond:
        return NextStep("Make the calls, from this worksheet", worksheet_command(folder))
    return NextStep("Read the report, then", _command("approve", folder))


def next_step(run: Run, folder: Path) -> NextStep:
    """`folder` is how the reader would name the run."""
    children = [
        each for each in runs_in(run.folder.parent) if each.manifest.parent_run_id == run.id
    ]
    if children:
        return NextStep("It has been rerun", _command("status", folder.with_name(children[-1].id)))
    if any(approval.run_id == run.id for approval in read_approvals(run.folder.parent)):
        return NextStep("It has been approved", f"{_command('export', folder)} --to completed.csv")
    return first_step(run, folder, verdict_on(run))
