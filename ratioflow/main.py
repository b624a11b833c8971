"""The `ratioflow` program: gathers the commands, and turns errors into exit statuses."""

import importlib
import os
import pkgutil
import sys
from contextlib import suppress

import typer

from ratiocore.errors import InputError
from ratioflow import commands

PANELS = ["Set up", "Run", "Read a run", "Sign off"]

app = typer.Typer(
    help="Fill the gaps of a business census with robust ratios, and account for every number.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # its tracebacks can print local variables, so records
)
_modules = {
    found.name: importlib.import_module(f"{commands.__name__}.{found.name}")
    for found in pkgutil.iter_modules(commands.__path__)
}
for _name, _module in sorted(_modules.items(), key=lambda item: PANELS.index(item[1].PANEL)):
    app.command(_name, rich_help_panel=_module.PANEL)(_module.command)


def _stop(error: Exception, status: str, exit_status: int) -> None:
    from ratioflow.terminal import Printer, print_json

    Printer(messages=True).line(f"Error: {error}")
    if "--json" in sys.argv:
        nothing = dict.fromkeys(["run_id", "folder", "database"])
        print_json({"status": status, "message": str(error), **nothing})
    sys.exit(exit_status)


def main() -> None:
    try:
        app()
    except InputError as error:
        _stop(error, "rejected", 2)
    except OSError as error:
        _stop(error, "error", 1)


def program() -> None:
    """Leave as soon as `main` has cleaned up.

    Unloading the libraries takes a second, and Prefect would wait without end for a lost server.
    """
    try:
        main()
    except SystemExit as end:
        with suppress(BrokenPipeError):
            sys.stdout.flush()
        sys.stderr.flush()
        if "prefect" in sys.modules:
            os._exit(end.code if isinstance(end.code, int) else int(end.code is not None))
        raise
