"""A run's closing summary, which `status` prints too."""

from dataclasses import asdict
from typing import Any

from ratiocore.errors import some
from ratiocore.wording import count
from ratioflow.audit.read.summary import Summary, next_command, summarise
from ratioflow.audit.store.runs import REPORT, Run
from ratioflow.terminal import Printer, short

MOST_FAILED = 20
BEFORE_TYPING = {
    "rerun": "Mend the causes, then",
    "approve": "Read the report, then",
    "status": "It has been rerun",
    "export": "It has been approved",
}


def _summary(run: Run) -> Summary:
    with run.connect() as connection:
        return summarise(connection)


def describe(run: Run) -> dict[str, Any]:
    return {
        "run_id": run.id,
        "parent_run_id": run.manifest.parent_run_id,
        "status": run.manifest.status,
        "folder": run.folder,
        "database": run.database,
        "report": run.folder / REPORT,
        "records": run.manifest.records,
        **asdict(_summary(run)),
        "next": next_command(run, run.folder),
    }


def _target_row(target: dict[str, Any]) -> list[str]:
    counts = (
        f"{target[key]:,}" for key in ("reported", "imputed", "borrowed", "unfilled", "corrected")
    )
    return [target["target"], *counts, f"{target['imputed_share']:.1%}"]


def show(run: Run, printer: Printer) -> None:
    summary, manifest = _summary(run), run.manifest
    verdict = f"Run {run.id} is {manifest.status}: {count(manifest.records, 'record')}"
    verdict += f", {count(manifest.failed_domains, 'domain')} failed" if summary.failed else ""
    printer.line(f"{verdict}.\n", "bold red" if summary.failed else "bold green")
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
    if summary.concerns:
        printer.line("\nNeeds attention", "bold yellow")
        for concern in summary.concerns:
            examples = f": {some(concern.examples, 3)}" if concern.examples else ""
            printer.line(f"  {concern.text}{examples}  [{concern.table}]")

    folder = short(run.folder)
    printer.line(f"\nReport  {folder / REPORT}\nTables  {folder / run.database.name}")
    command = next_command(run, folder)
    advice = BEFORE_TYPING[command.split()[1]]
    printer.line(f"Next    {advice}: {command}")
