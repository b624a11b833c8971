"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

ConfigFile = Annotated[Path, typer.Argument(metavar="CONFIG", help="The configuration file.")]
RunFolder = Annotated[
    Path, typer.Argument(metavar="RUN", help="A run's folder, such as runs/latest.")
]
Out = Annotated[
    Path | None, typer.Option(help="The folder of runs.", show_default="runs, beside CONFIG")
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object on standard output.")]
Dask = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Map the tasks on this Dask scheduler, or on `local`."),
]
AcceptShrink = Annotated[
    bool, typer.Option("--accept-shrink", help="Take an extract with far fewer records.")
]
Accept = Annotated[
    str | None,
    typer.Option(
        metavar="REASON", help="Take totals that wrong values may move too far. It is logged."
    ),
]
