"""A rerun: a full run, of which only the failed, named or changed domains are kept."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from prefect import flow
from prefect.runtime import deployment, flow_run
from prefect.states import State

from ratiocore.errors import InputError
from ratiocore.wording import count
from ratioflow.audit.store.links import check_latest
from ratioflow.audit.store.lock import check_place, locked
from ratioflow.audit.store.runs import Run, current_runs, records_to_expect, runs_in
from ratioflow.flows import stages
from ratioflow.flows.outcome import Outcome, as_state, attempt, published
from ratioflow.flows.periods import loaded
from ratioflow.flows.production import leave_word
from ratioflow.flows.progress import Clock, say
from ratioflow.intake.config.document import load_config
from ratioflow.tasks.publishing import Origin, find_scope


def _redo(
    folder: Path,
    domains: Sequence[str],
    changed: bool,
    config_path: str | None,
    accept_shrink: bool,
    dask: str | None,
) -> Outcome:
    parent = Run.open(folder)
    config = load_config(Path(config_path or parent.configuration_file))
    say(f"Reading {config.path}")
    out, clock = parent.folder.parent, Clock()
    check_place(out)
    check_latest(out, config.path)
    period = parent.manifest.period
    if (period is not None) != bool(config.settings.extract.period):
        raise InputError(f"`period` has been set or unset since {parent.id}. Use `ratioflow run`.")
    with locked(out, say), ExitStack() as held:
        runs = runs_in(out, config.path)
        alike = [run for run in runs if run.manifest.period == period]
        expected = 0 if accept_shrink else max(parent.manifest.records, records_to_expect(alike))
        staging = held.enter_context(
            loaded(out, config, clock, expected, period, current_runs(runs), parent.folder)
        )
        with clock.stage("compare"):
            redone = find_scope(staging, parent.folder, domains, changed)
        say(f"  Redoing {count(redone, 'domain')}; the others are kept from {parent.id}.")
        stages.impute(staging, dask, clock, parent.folder)
        child = stages.publish(staging, Origin(parent.folder, True, accept_shrink), clock)
    if any(run.manifest.period_order > parent.manifest.period_order for run in runs if period):
        say("  Later periods may rest on this one: `ratioflow run` revises those that it reaches.")
    return published(child)


def _run_name() -> str:
    return f"rerun of {Path(flow_run.parameters['run']).resolve().name}"


@flow(name="ratioflow-rerun", flow_run_name=_run_name, persist_result=False)
def rerun(
    run: str,
    domains: list[str] | None = None,
    changed: bool = False,
    config: str | None = None,
    accept_shrink: bool = False,
    dask: str | None = None,
) -> State[Any]:
    """Redo a run's failed domains with the configuration and extract as they are now.

    Args:
        run: The run's folder.
        domains: More domains to redo, each as LEVEL:CODE.
        changed: Also redo the domains whose records or settings have changed.
        config: The configuration file, if it has moved since that run.
        accept_shrink: Take an extract that has far fewer records than that run's, or the last's.
        dask: The address of a Dask scheduler, or `local`.
    """
    outcome = attempt(lambda: _redo(Path(run), domains or [], changed, config, accept_shrink, dask))
    if deployment.id:
        with suppress(InputError):  # it is no run, so there is no folder to leave word in
            parent = Run.open(Path(run))
            leave_word(parent.folder.parent, Path(config or parent.configuration_file), outcome)
    return as_state(outcome)
