from typing import Annotated

import typer

from ratioflow.options import ConfigFile, Dask, Out

PANEL = "Run"


def command(
    config: ConfigFile,
    cron: Annotated[str, typer.Option(help='When to run, such as "0 2 * * *".')],
    timezone: Annotated[str, typer.Option(help="Of the schedule, such as Asia/Tokyo.")] = "UTC",
    out: Out = None,
    port: Annotated[
        int | None,
        typer.Option(
            min=0, max=65535, help="Of its own server.", show_default="4200, if it is free"
        ),
    ] = None,
    dask: Dask = None,
) -> None:
    """Run on a schedule, with Prefect's UI on loopback, or on the server at PREFECT_API_URL."""
    from ratioflow.flows.schedule import serve
    from ratioflow.intake.config.document import load_config

    path = load_config(config).path
    serve(path, (out or path.parent / "runs").absolute(), cron, timezone, port, dask)
