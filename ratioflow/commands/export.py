from pathlib import Path
from typing import Annotated

import typer

from ratioflow.options import Accept, Json, RunFolder

PANEL = "Read a run"

WITH_TOTALS = ["completed", "domains"]


def command(
    run: RunFolder,
    to: Annotated[Path, typer.Option(metavar="FILE", help="A .csv, .parquet or .xlsx file.")],
    table: Annotated[str, typer.Option(help="Any audit table.")] = "completed",
    sdmx: Annotated[
        bool, typer.Option("--sdmx", help="Statuses as SDMX codes: A, E, O and M.")
    ] = False,
    allow_partial: Annotated[
        bool, typer.Option("--allow-partial", help="Export although domains failed.")
    ] = False,
    verbatim: Annotated[
        bool, typer.Option("--verbatim", help="In CSV, leave text that looks like a formula.")
    ] = False,
    accept: Accept = None,
    as_json: Json = False,
) -> None:
    """Write the completed records, or another audit table, to a file."""
    from ratioflow.audit.read.export import export_table, refuse_partial, writer_of
    from ratioflow.audit.read.gate import pass_gate
    from ratioflow.audit.store.runs import Run
    from ratioflow.terminal import Printer, print_json

    opened = Run.open(run)
    if table in WITH_TOTALS:
        writer_of(to)  # nothing is logged as accepted that would be refused anyway
        if not allow_partial:
            refuse_partial(opened)
        pass_gate(opened, accept, f"export to {to.absolute()}")
    remark = export_table(opened, table, to, sdmx, allow_partial, verbatim)
    Printer(messages=True).line(
        f"Wrote `{table}` of run {opened.id} to {to}. {remark or ''}".strip()
    )
    if as_json:
        print_json({"run_id": opened.id, "table": table, "file": to.absolute()})
