"""The Monte Carlo study: load → choose what may be hidden → repeat → publish."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from prefect import flow
from prefect.runtime import deployment
from prefect.states import State
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from ratiocore.compiled import CORES
from ratiocore.simulation.design import Design, design_of
from ratiocore.wording import count
from ratioflow.audit.store import slots
from ratioflow.audit.store.lock import check_place, locked
from ratioflow.audit.store.staging import Staging
from ratioflow.flows import stages
from ratioflow.flows.outcome import Outcome, as_state, attempt, named_for_config
from ratioflow.flows.periods import loaded
from ratioflow.flows.progress import Clock, say
from ratioflow.flows.runners import mapping
from ratioflow.intake.config.document import Config, load_config
from ratioflow.tasks import simulating

TASKS_ON_A_CLUSTER = 32
ROUND_SECONDS = 4.0
"""About as much work as an interruption loses, unless one repeat takes longer."""

MOST_PER_TASK = 16


@contextmanager
def _progress(done: int, repeats: int) -> Iterator[Callable[[int], None]]:
    """A bar on a terminal; elsewhere a line for each round."""
    if not sys.stderr.isatty():
        yield lambda now: say(f"  {now:,} of {repeats:,} repeats")
        return
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        line = bar.add_task("  repeats", total=repeats, completed=done)
        yield lambda now: bar.update(line, completed=now)


def _repeat(staging: Staging, done: int, repeats: int, dask: str | None) -> None:
    """In rounds, after each of which the sums are saved. The rounds' sizes change no result."""
    tasks, each = CORES if dask in (None, "local") else TASKS_ON_A_CLUSTER, 1
    with mapping(staging, dask) as map_task, _progress(done, repeats) as show:
        while done < repeats:
            began, each = time.perf_counter(), min(each, -((done - repeats) // tasks))
            starts = list(range(done, repeats, each)[:tasks])
            stops = [min(start + each, repeats) for start in starts]
            map_task(simulating.repeat, slot=list(range(len(starts))), start=starts, stop=stops)
            show(done := simulating.add_up(staging, len(starts)))
            pace = (time.perf_counter() - began) / each
            each = min(max(round(ROUND_SECONDS / pace), 1), MOST_PER_TASK)


def _study(config: Config, out: Path, design: Design, dask: str | None) -> Outcome:
    clock = Clock()
    check_place(out)
    with locked(out, say), loaded(out, config, clock) as staging:
        stages.doubt(staging, clock)
        staging.put(slots.DESIGN, design)
        with clock.stage("prepare"):
            done = simulating.prepare(staging)
        if done:
            say(f"  Resuming after {count(done, 'repeat')}.")
        with clock.stage("repeat"):
            _repeat(staging, done, design.repeats_wanted, dask)
        with clock.stage("publish"):
            folder = simulating.publish(staging)
    return Outcome("complete", f"Simulation {folder.name} is complete.", folder)


@flow(name="ratioflow-simulate", flow_run_name=named_for_config, persist_result=False)
def simulate(
    config: str,
    out: str | None = None,
    protocol: str = "production",
    methods: list[str] | None = None,
    repeats: int | None = None,
    rate: float | str | None = None,
    level: str | None = None,
    seed: int = 0,
    dask: str | None = None,
) -> State[Any]:
    """Hide reported values, impute them with several methods, and compare the errors.

    Args:
        config: The configuration file.
        out: The folder of simulations. By default `simulations`, beside the configuration.
        protocol: `production`, `wada` or `pannekoek`.
        methods: The methods to compare, such as `huber` or `B:c=4`. By default the protocol's.
        repeats: By default 100, or 500 in Pannekoek's protocol.
        rate: The share to hide, or `actual` for each domain's rate of gaps.
        level: The finest level that Pannekoek's protocol fits. By default `all`.
        seed: Another seed hides other values.
        dask: The address of a Dask scheduler, or `local`.
    """

    def work() -> Outcome:
        read = load_config(Path(config))
        asked: dict[str, Any] = {"protocol": protocol, "methods": methods or (), "repeats": repeats}
        asked |= {"rate": rate, "level": level, "seed": seed}
        design = design_of(asked, read.settings, read.settings.level_names)
        folder = Path(out) if out else Path(config).parent / "simulations"
        return _study(read, folder, design, dask)

    outcome = attempt(work)
    if deployment.id and outcome.detail:
        say(f"Error: {outcome.detail}")
    return as_state(outcome)
