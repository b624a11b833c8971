from pathlib import Path
from typing import Annotated

import typer

from ratioflow.options import AcceptShrink, Dask, Json, RunFolder

PANEL = "Run"


def command(
    run: RunFolder,
    domain: Annotated[
        list[str] | None,
        typer.Option(metavar="LEVEL:CODE", help="Also redo this domain and those under it."),
    ] = None,
    changed: Annotated[
        bool, typer.Option("--changed", help="Also redo domains whose records or settings changed.")
    ] = False,
    config: Annotated[Path | None, typer.Option(help="The configuration, if it has moved.")] = None,
    accept_shrink: AcceptShrink = False,
    dask: Dask = None,
    as_json: Json = False,
) -> None:
    """Redo a run's failed domains as a child run. Every other cell keeps its bits."""
    from ratioflow.audit.store.runs import Run
    from ratioflow.launch import call, conclude

    outcome = call(
        "rerun",
        "rerun",
        run=str(Run.open(run).folder),
        domains=domain,
        changed=changed,
        config=config and str(config.absolute()),
        accept_shrink=accept_shrink,
        dask=dask,
    )
    conclude(outcome, as_json)
