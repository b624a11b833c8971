from typing import Annotated

import typer

from ratioflow.options import AcceptShrink, ConfigFile, Dask, Json, Out

PANEL = "Run"


def command(
    config: ConfigFile,
    out: Out = None,
    period: Annotated[
        str | None,
        typer.Option(
            help="Of several periods, the last to run, and the one to report.",
            show_default="the newest",
        ),
    ] = None,
    accept_shrink: AcceptShrink = False,
    dask: Dask = None,
    as_json: Json = False,
) -> None:
    """Fill the gaps of an extract, and publish a run with its audit tables and report."""
    from ratioflow.intake.config.document import load_config
    from ratioflow.launch import call, conclude

    outcome = call(
        "production",
        "production",
        config=str(load_config(config).path),
        out=out and str(out.absolute()),
        accept_shrink=accept_shrink,
        dask=dask,
        period=period,
    )
    conclude(outcome, as_json)
