"""Runs a flow from the terminal."""

import gc
import importlib
import logging
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import typer

from ratiocore.errors import InputError
from ratioflow import run_summary
from ratioflow.audit.store.runs import Run
from ratioflow.flows.progress import say
from ratioflow.flows.server import DATABASE, prefect_home, prefect_server, users_server
from ratioflow.terminal import Printer, print_json

if TYPE_CHECKING:
    from ratioflow.flows.outcome import Outcome

PARTIAL = 3

QUIET_AND_PROMPT = {
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
    "PREFECT_LOGGING_HANDLERS_DEBUG_LEVEL": "CRITICAL",
    "PREFECT_CLIENT_MAX_RETRIES": "2",  # the default spends over a minute on each lost request
}


@contextmanager
def _importing() -> Iterator[None]:
    """Imports make many lasting objects, which the garbage collector would visit over and over."""
    gc.disable()
    yield
    gc.freeze()
    gc.set_threshold(100_000)
    gc.enable()


def call(module: str, flow: str, **parameters: Any) -> "Outcome":
    """Call a flow of `ratioflow.flows`. A flow that did not get to its end raises."""
    logging.raiseExceptions = False  # a task that outlives Ctrl-C logs to a handler that is closed
    for setting, value in QUIET_AND_PROMPT.items():
        os.environ.setdefault(setting, value)
    with _importing():
        joining = users_server()
    if not joining:
        first = not (prefect_home() / DATABASE).exists()
        say("Starting a Prefect server" + (", and making its database" if first else ""))
    with prefect_server() as server:
        with _importing():
            function = getattr(importlib.import_module(f".flows.{module}", __package__), flow)
        # Great Expectations takes seconds to import; meanwhile the server starts and DuckDB reads.
        slow = f"{__package__}.expectations.validate"
        (importer := threading.Thread(target=importlib.import_module, args=[slow])).start()
        server.wait_until_ready()
        with server.needed():
            state = function(**parameters, return_state=True)
        importer.join()
    outcome: Outcome = getattr(state.data, "result", state.data)
    if not hasattr(outcome, "status"):
        raise ConnectionError(f"The flow ended as {state.name}. {state.message}")
    if outcome.status == "rejected":
        raise InputError(outcome.detail)
    if outcome.status == "error":
        raise ChildProcessError(f"{outcome.detail}\nNothing was published.")
    return outcome


def conclude(outcome: "Outcome", as_json: bool) -> None:
    """Print the closing summary of a run or rerun, and exit with its status."""
    assert outcome.folder is not None
    run = Run.open(outcome.folder)
    say("")
    run_summary.show(run, Printer(messages=True))
    if as_json:
        print_json(run_summary.describe(run))
    raise typer.Exit(PARTIAL if outcome.status == "partial" else 0)
