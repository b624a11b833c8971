"""The `ratioflow` program: gathers the commands, and turns errors into exit statuses."""

import importlib
import os
import pkgutil
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Annotated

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


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"ratioflow {version('ratioflow')}")
        raise typer.Exit


@app.callback()
def _options(
    _version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


_modules = {
    found.name: importlib.import_module(f"{commands.__name__}.{found.name}")
    for found in pkgutil.iter_modules(commands.__path__)
}
for _name, _module in sorted(_modules.items(), key=lambda item: PANELS.index(item[1].PANEL)):
    app.command(_name, rich_help_panel=_module.PANEL)(_module.command)


def _stop(error: Exception | str, status: str, exit_status: int) -> None:
    from ratioflow.terminal import Printer, print_json

    Printer(messages=True).line(f"Error: {error}")
    if "--json" in sys.argv:
        nothing = dict.fromkeys(["run_id", "folder", "database"])
        print_json({"status": status, "message": str(error), **nothing})
    sys.exit(exit_status)


@contextmanager
def _stopping_cleanly() -> Iterator[None]:
    """SIGTERM and SIGHUP unwind a command as Ctrl-C does, so that it removes its private files."""
    received: list[int] = []

    def interrupt(number: int, _frame: object) -> None:
        received.append(number)
        if number == signal.SIGINT:
            raise KeyboardInterrupt
        if len(received) > 1:  # a repeat must not cut the cleaning short
            return
        on_sigterm = signal.getsignal(signal.SIGTERM)
        if on_sigterm is interrupt or not callable(on_sigterm):
            raise KeyboardInterrupt
        signal.raise_signal(signal.SIGTERM)  # Prefect has taken it over, to stop in good order

    before = {
        number: signal.signal(number, interrupt)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        if signal.getsignal(number) is not signal.SIG_IGN  # as under nohup
    }
    try:
        yield
    finally:
        if received:  # whatever exception a library has made of it
            sys.exit(128 + received[0])
        for number, handler in before.items():
            signal.signal(number, handler)


def main() -> None:
    try:
        with _stopping_cleanly():
            app()
    except InputError as error:
        _stop(error, "rejected", 2)
    except (ChildProcessError, ConnectionError) as error:  # a flow's, worded already
        _stop(error, "error", 1)
    except Exception as error:
        from ratioflow.faults import machine_fault

        if (cause := machine_fault(error)) is None:
            raise
        _stop(cause, "error", 1)


def program() -> None:
    """Leave as soon as `main` has cleaned up.

    Unloading the libraries takes a second, and Prefect would wait without end for a lost server.
    """
    try:
        main()
    except SystemExit as end:
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError):  # the pipe or the terminal may be gone
                stream.flush()
        if "prefect" in sys.modules:
            os._exit(end.code if isinstance(end.code, int) else int(end.code is not None))
        raise
