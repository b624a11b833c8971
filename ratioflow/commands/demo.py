from pathlib import Path
from typing import Annotated

import typer

from ratioflow.commands import run
from ratioflow.options import Json

PANEL = "Set up"


def command(
    folder: Annotated[Path, typer.Argument(help="Where to put it.")] = Path("ratioflow-demo"),
    rows: Annotated[int, typer.Option(min=100, max=30_000_000, help="How many records.")] = 50_000,
    as_json: Json = False,
) -> None:
    """Make a realistic census with its configuration, and run it."""
    from ratioflow.demo_census import write_demo
    from ratioflow.flows.progress import say

    config = write_demo(folder, rows)
    say(f"Wrote a made-up census of {rows:,} businesses, and its configuration {config}")
    run.command(config, as_json=as_json)
