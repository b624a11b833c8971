"""The `ratioflow` program: gathers the commands, and turns errors into exit statuses."""

import importlib
import pkgutil
import sys

import typer

from ratiocore.errors import InputError

from . import commands

app = typer.Typer(
    help="Fill the gaps of a business census with robust ratios, and account for every number.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # its tracebacks can print local variables, so records
)
for _module in pkgutil.iter_modules(commands.__path__):
    _command = importlib.import_module(f"{commands.__name__}.{_module.name}")
    app.command(_module.name, rich_help_panel=_command.PANEL)(_command.command)


def main() -> None:
    try:
        app()
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except OSError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)
