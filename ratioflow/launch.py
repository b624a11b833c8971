"""Runs a flow from the terminal."""

import gc
import importlib
import logging
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import typer

from ratiocore.errors import InputError
from ratiocore.wording import count
from ratioflow import run_summary
from ratioflow.audit.store.runs import Run
from ratioflow.flows.progress import PUBLISHED_SO_FAR, say
from ratioflow.flows.server import DATABASE, prefect_home, prefect_server
from ratioflow.terminal import Printer, print_json, short
from ratioflow.warming import import_expectations

if TYPE_CHECKING:
    from ratioflow.flows.outcome import Outcome, PeriodRun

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
    with ExitStack() as stack:
        with _importing():
            server = stack.enter_context(prefect_server())
        if server.process:
            first = not (prefect_home() / DATABASE).exists()
            say("Starting a Prefect server" + (", and making its database" if first else ""))
        with _importing():
            function = getattr(importlib.import_module(f".flows.{module}", __package__), flow)
        (importer := threading.Thread(target=import_expectations)).start()
        server.wait_until_ready()
        with server.needed():
            state = function(**parameters, return_state=True)
        importer.join()
    data = getattr(state.data, "result", state.data)
    outcome: Outcome = getattr(data, "outcome", data)
    if not hasattr(outcome, "status"):
        raise ConnectionError(f"The flow ended as {state.name}. {state.message}")
    if outcome.status == "rejected":
        raise InputError(outcome.detail)
    if outcome.status == "error":
        ending = "" if outcome.detail.endswith(PUBLISHED_SO_FAR) else "\nNothing was published."
        raise ChildProcessError(outcome.detail + ending)
    return outcome


def _show_periods(periods: list["PeriodRun"], printer: Printer) -> None:
    """The newest, and any other that has a new run or needs one."""
    newest = periods[-1]
    shown = [p for p in periods if p is newest or p.change != "unchanged" or p.status != "complete"]
    rows = [[str(p.period), p.change, p.run_id, p.status] for p in shown]
    printer.table(["period", "", "run", "status"], rows, left=4)
    if others := len(periods) - len(shown):
        printer.line(f"  and {count(others, 'unchanged period')}", "dim")
    if revised := [p for p in periods if p.revises]:
        printer.line(f"What a revision changed: ratioflow diff {short(revised[0].folder)}")
    printer.line(f"\nPeriod {newest.period}", "bold")


def conclude(outcome: "Outcome", as_json: bool) -> None:
    """Print the closing summary of a run or rerun, and exit with its status."""
    assert outcome.folder is not None
    run = Run.open(outcome.folder)
    say("")
    printer = Printer(messages=True)
    if outcome.periods:
        _show_periods(outcome.periods, printer)
    run_summary.show(run, printer)
    if as_json:
        periods = {"period": run.manifest.period, "periods": [*map(asdict, outcome.periods)]}
        print_json(run_summary.describe(run) | (periods if run.manifest.period else {}))
    statuses = [outcome.status, *(each.status for each in outcome.periods)]
    raise typer.Exit(PARTIAL if "partial" in statuses else 0)
