from pathlib import Path
from typing import Annotated, Any

import typer

from ratiocore.errors import InputError
from ratioflow.options import Json

PANEL = "Read a run"


def _listing(out: Path) -> dict[str, Any]:
    from ratioflow.audit.read.summary import next_step
    from ratioflow.audit.store.approvals import read_approvals
    from ratioflow.audit.store.links import link_endings
    from ratioflow.audit.store.runs import LATEST, REJECTION, runs_in

    runs, notes = runs_in(out), sorted(out.glob(REJECTION.format("*")))
    if not runs and not notes:
        raise InputError(f"{out} holds no runs. `ratioflow run CONFIG` makes one.")
    approvers = {approval.run_id: approval.by for approval in read_approvals(out)}
    keys = ("run_id", "status", "started", "records", "failed_domains", "parent_run_id", "period")
    endings = link_endings(runs)
    current = {(run.configuration_file, run.manifest.period): run.id for run in runs}
    if runs and runs[-1].manifest.period:  # a revision does not make its period the newest
        runs.sort(key=lambda run: run.manifest.period_order)
    waiting = runs and runs[-1].id not in approvers
    return {
        "runs": [
            {key: getattr(run.manifest, key) for key in keys}
            | {"folder": run.folder, "configuration": run.configuration_file}
            | {
                "latest": (out / f"{LATEST}{endings[run.id]}").resolve() == run.folder,
                "approved_by": approvers.get(run.id),
                "revised": run.manifest.period is not None and run.id not in current.values(),
            }
            for run in reversed(runs)
        ],
        "unpublished": "".join(note.read_text("utf-8") for note in notes).strip() or None,
        "next": next_step(runs[-1], out / runs[-1].id).command if waiting else None,
    }


def _row(run: dict[str, Any]) -> list[str]:
    marks = [
        run["period"] and f"period {run['period']}",
        run["revised"] and "since revised",
        run["latest"] and "latest",
        run["approved_by"] and f"approved by {run['approved_by']}",
        run["parent_run_id"] and f"rerun of {run['parent_run_id']}",
    ]
    names = [run["run_id"], Path(run["configuration"]).name, run["status"]]
    return [
        *names,
        ", ".join(filter(None, marks)),
        f"{run['records']:,}",
        f"{run['failed_domains']:,}",
    ]


def command(
    place: Annotated[
        Path, typer.Argument(metavar="[FOLDER or RUN]", help="A folder of runs, or one run.")
    ] = Path("runs"),
    as_json: Json = False,
) -> None:
    """List the runs, or show one run's failed domains and what to type next."""
    from ratioflow import run_summary
    from ratioflow.audit.store.runs import MANIFEST, Run
    from ratioflow.terminal import Printer, print_json

    printer = Printer()
    if (place / MANIFEST).exists():
        run = Run.open(place)
        if as_json:
            return print_json(run_summary.describe(run) | {"period": run.manifest.period})
        if run.manifest.period:
            printer.line(f"Period {run.manifest.period}", "bold")
        return run_summary.show(run, printer)
    listing = _listing(place)
    if as_json:
        return print_json(listing)
    if listing["unpublished"]:
        printer.line(
            f"The last unattended run published nothing.\n{listing['unpublished']}\n", "red"
        )
    headers = ["run (UTC)", "configuration", "status", "", "records", "failed domains"]
    printer.table(headers, map(_row, listing["runs"]), left=4)
    if listing["next"]:
        newest = place / listing["runs"][0]["run_id"]
        printer.line(f"\nDetails  ratioflow status {newest}\nNext     {listing['next']}")
    return None
