from pathlib import Path
from typing import Annotated, Any

import typer

from ratiocore.wording import figure
from ratioflow.options import Accept, Json, RunFolder

PANEL = "Read a run"

MOST_SHOWN = 200
HEADERS = ["target", "total", "sampling error", "imputation error", "standard error", "CV"]
HEADERS += ["records", "businesses", "imputed", "unfilled"]


def _row(row: dict[str, Any], by: list[str]) -> list[str]:
    errors = (row[f"{kind}_error"] for kind in ("sampling", "imputation", "standard"))
    return [
        *("(blank)" if row[column] is None else str(row[column]) for column in by),
        row["target"],
        figure(row["total"]),
        *(figure(error, 4) for error in errors),
        "–" if row["cv"] is None else f"{row['cv']:.1%}",
        f"{row['records']:,}",
        f"{row['businesses']:,.0f}",
        f"{row['imputed_share']:.1%}",
        f"{row['unfilled']:,}",
    ]


def command(
    run: RunFolder,
    by: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMNS", help="Such as region,size.", show_default="one total"),
    ] = None,
    to: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A .csv, .parquet or .xlsx file.")
    ] = None,
    allow_partial: Annotated[
        bool, typer.Option("--allow-partial", help="Estimate although domains failed.")
    ] = False,
    accept: Accept = None,
    as_json: Json = False,
) -> None:
    """Give each target's totals by any columns, with their sampling and imputation errors."""
    from ratioflow.audit.read.estimate import columns_named, estimate, write_estimates
    from ratioflow.audit.read.export import refuse_partial, writer_of
    from ratioflow.audit.read.gate import pass_gate
    from ratioflow.audit.store.runs import Run
    from ratioflow.terminal import Printer, print_json

    opened = Run.open(run)
    columns = columns_named(opened, by or [])
    if to:
        writer_of(to)  # a wrong name is refused before the work
    if not allow_partial:
        refuse_partial(opened)
    pass_gate(opened, accept, f"estimates to {to.absolute() if to else 'the terminal'}")
    found = estimate(opened, columns)
    table, remarks = found.table, [*found.remarks]
    if short := int((table["unfilled"].to_numpy() > 0).sum()):
        remarks.append(f"Gaps are left in {short:,} of the totals, and count as 0: see `unfilled`.")
    if to:
        remark = write_estimates(opened, table, to) or ""
        remarks.append(f"Wrote the estimates of run {opened.id} to {to}. {remark}".strip())
    elif not as_json:
        shown = [_row(row, columns) for row in table[:MOST_SHOWN].to_pylist()]
        Printer().table([*columns, *HEADERS], shown, left=len(columns) + 1)
        if len(table) > MOST_SHOWN:
            remarks.append(f"These are the first {MOST_SHOWN} of {len(table):,}. --to writes all.")
    for remark in remarks:
        Printer(messages=True).line(remark)
    if as_json:
        answer = {"file": to.absolute()} if to else {"estimates": table.to_pylist()}
        print_json({"run_id": opened.id, "by": columns, "remarks": found.remarks, **answer})
