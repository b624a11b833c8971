from pathlib import Path
from typing import Annotated

import typer

from ratioflow.options import Json, RunFolder

PANEL = "Read a run"


def command(
    run: RunFolder,
    to: Annotated[Path, typer.Option(metavar="FILE", help="The HTML file to write.")],
    shareable: Annotated[
        bool,
        typer.Option(
            "--shareable", help="Counts and rates only, for people who may not see records."
        ),
    ] = False,
    as_json: Json = False,
) -> None:
    """Write a run's report: the whole one, or one that can be shared."""
    from ratioflow.audit.report.handing_out import hand_out
    from ratioflow.audit.store.runs import Run
    from ratioflow.terminal import Printer, print_json

    opened = Run.open(run)
    hand_out(opened, to, shareable)
    remark = "It has counts and rates only." if shareable else "It shows confidential records."
    Printer(messages=True).line(f"Wrote the report of run {opened.id} to {to}. {remark}")
    if as_json:
        print_json({"run_id": opened.id, "shareable": shareable, "file": to.absolute()})
