"""A run's closing summary, which `status` prints too."""

from dataclasses import asdict
from typing import Any

from ratiocore.errors import some
from ratiocore.wording import count
from ratioflow.audit.read.attention import Concern, concerns
from ratioflow.audit.read.gate import finding, remedy, verdict_on
from ratioflow.audit.read.summary import Summary, next_step, summarise
from ratioflow.audit.report.formats import percent
from ratioflow.audit.store.approvals import is_accepted
from ratioflow.audit.store.runs import REPORT, Run
from ratioflow.terminal import Printer, short

MOST_FAILED = 20


def _read(run: Run) -> tuple[Summary, list[Concern]]:
    with run.connect() as connection:
        return summarise(connection), concerns(connection, run)


def describe(run: Run) -> dict[str, Any]:
    (summary, attention), verdict = _read(run), verdict_on(run)
    return {
        "run_id": run.id,
        "parent_run_id": run.manifest.parent_run_id,
        "status": run.manifest.status,
        "folder": run.folder,
        "database": run.database,
        "report": run.folder / REPORT,
        "records": run.manifest.records,
        "gate": {
            "passes": not verdict.beyond,
            "limit": verdict.limit,
            "expected_shares": verdict.shares,
            "calls": len(verdict.calls),
        },
        **asdict(summary),
        "concerns": [asdict(concern) for concern in attention],
        "next": next_step(run, run.folder).command,
    }


def _target_row(target: dict[str, Any]) -> list[str]:
    counts = (
        f"{target[key]:,}" for key in ("reported", "imputed", "borrowed", "unfilled", "corrected")
    )
    return [target["target"], *counts, f"{target['imputed_share']:.1%}"]


def _show_verdict(run: Run, printer: Printer) -> None:
    manifest, verdict = run.manifest, verdict_on(run)
    state, style = manifest.status, "bold green" if manifest.status == "complete" else "bold red"
    if verdict.beyond and is_accepted(run):
        state, style = f"{state}, and its totals were accepted as they are", "bold yellow"
    elif verdict.beyond:
        state += f", {'but' if state == 'complete' else 'and'} not ready to sign off"
        style = "bold red"
    failed = f", {count(manifest.failed_domains, 'domain')} failed" * bool(manifest.failed_domains)
    printer.line(f"Run {run.id} is {state}: {count(manifest.records, 'record')}{failed}.", style)
    if verdict.shares:
        printer.line(finding(verdict) + (f" {remedy(verdict)}." if verdict.beyond else ""))
    printer.line()


def _show_concerns(attention: list[Concern], printer: Printer) -> None:
    printer.line("\nNeeds attention, worst first", "bold yellow")
    weights = [
        f"{percent(c.weight):>6} of {c.of}" if c.weight is not None else "" for c in attention
    ]
    width = max(map(len, weights))
    for concern, weight in zip(attention, weights, strict=True):
        examples = f": {some(concern.examples, 2)}" if concern.examples else ""
        said = f"{concern.text}{examples}. {concern.advice}"
        printer.line(f"  {weight:{width}}  {said}  [{concern.table}]")


def show(run: Run, printer: Printer) -> None:
    summary, attention = _read(run)
    _show_verdict(run, printer)
    headers = [
        "target",
        "reported",
        "filled",
        "borrowed",
        "left",
        "corrected",
        "imputed share of total",
    ]
    printer.table(headers, map(_target_row, summary.targets))
    printer.line("  (borrowed: filled with a coarser level's ratio)", "dim")

    if summary.failed:
        printer.line("\nFailed domains", "bold red")
        for failed in summary.failed[:MOST_FAILED]:
            where = f"{failed['level']}:{failed['domain']} ({', '.join(failed['targets'])})"
            printer.line(f"  {where}: {failed['error']}")
        if (more := len(summary.failed) - MOST_FAILED) > 0:
            printer.line(f"  and {more:,} more, in the table `domains`")
    if attention:
        _show_concerns(attention, printer)

    folder = short(run.folder)
    printer.line(f"\nReport  {folder / REPORT}\nTables  {folder / run.database.name}")
    advice, command = next_step(run, folder)
    printer.line(f"Next    {advice}: {command}")
