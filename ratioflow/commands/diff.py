from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ratiocore.errors import InputError
from ratiocore.wording import figure
from ratioflow.options import Json

if TYPE_CHECKING:
    from ratioflow.audit.read.diff import Difference
    from ratioflow.audit.store.runs import Run
    from ratioflow.terminal import Printer

PANEL = "Read a run"


def _totals(row: dict[str, Any]) -> list[str]:
    share = f"{row['change'] / abs(row['before']):+.2%}" if row["before"] else ""
    unfilled = f"{figure(row['unfilled_before'])} → {figure(row['unfilled_after'])}"
    amounts = (figure(row[key]) for key in ("before", "after", "change"))
    return [row["target"], f"{row['level']}:{row['domain']}", *amounts, share, unfilled]


def _cell(row: dict[str, Any]) -> list[str]:
    sides = ("before", "after")
    values = (
        row[f"status_{s}"] if row[s] is None else f"{figure(row[s])} {row[f'status_{s}']}"
        for s in sides
    )
    return [row["target"], f"{row['level']}:{row['domain']}", row["id"], *values]


def _show(difference: "Difference", printer: "Printer", most: int) -> None:
    def section(title: str, headers: list[str], rows: list[list[str]], left: int) -> None:
        first = f" (the first {most} of {len(rows):,})" if len(rows) > most else ""
        printer.line(f"\n{title}{first}" if rows else f"\n{title}: none", "bold")
        if rows:
            printer.table(headers, rows[:most], left)

    for title, changes, width in (
        ("Changed inputs", difference.inputs, 12),
        ("Changed settings", difference.settings, None),
    ):
        rows = [
            [c.what, *("–" if v is None else str(v)[:width] for v in (c.before, c.after))]
            for c in changes
        ]
        section(title, ["", "before", "after"], rows, 3)
    if any(difference.records.values()):
        counts = ", ".join(f"{n:,} {what}" for what, n in difference.records.items())
        printer.line(f"\nRecords: {counts}", "bold")
    headers = ["target", "domain", "before", "after", "change", "", "unfilled"]
    section("Totals", headers, [*map(_totals, difference.targets)], 2)
    section("Changed totals by domain", headers, [*map(_totals, difference.domains)], 2)
    cells = [
        [c["target"], f"{c['level']}:{c['domain']}", f"{c['cells']:,}"] for c in difference.cells
    ]
    section("Changed cells by domain", ["target", "domain", "cells"], cells, 2)
    if largest := [*map(_cell, difference.largest_cells)]:
        section("The largest of them", ["target", "domain", "id", "before", "after"], largest, 3)


def _replaced_by(run: "Run") -> "Run":
    """The run before it of the same configuration and period."""
    from ratioflow.audit.store.runs import runs_in

    own = run.manifest
    for other in reversed(runs_in(run.folder.parent, run.configuration_file)):
        if other.manifest.period == own.period and other.manifest.started < own.started:
            return other
    raise InputError(f"Run {run.id} replaced no other. Name two runs.")


def command(
    before: Annotated[Path, typer.Argument(metavar="RUN", help="The earlier run.")],
    after: Annotated[
        Path | None,
        typer.Argument(
            metavar="[RUN]",
            help="The later run. One run alone is compared with the one that it replaced.",
        ),
    ] = None,
    most: Annotated[int, typer.Option(min=1, help="Rows to show in each table.")] = 20,
    as_json: Json = False,
) -> None:
    """Show what changed between two runs: input, settings, totals and cells, largest first."""
    from ratioflow.audit.read.diff import compare
    from ratioflow.audit.store.runs import Run
    from ratioflow.terminal import Printer, print_json

    new = Run.open(after or before)
    old = Run.open(before) if after else _replaced_by(new)
    with new.connect() as connection:
        difference = compare(connection, new, old, records=True)
    if as_json:
        return print_json({"before": old.id, "after": new.id, **asdict(difference)})
    printer = Printer()
    printer.line(f"From {old.id} ({old.manifest.status}) to {new.id} ({new.manifest.status})")
    return _show(difference, printer, most)
