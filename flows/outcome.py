"""How a flow ended, for the terminal and as a state in Prefect."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from prefect import get_run_logger
from prefect.artifacts import create_table_artifact
from prefect.runtime import flow_run
from prefect.states import Completed, Failed, State

from ratiocore.wording import count
from ratioflow.audit.read.summary import summarise
from ratioflow.audit.store.runs import Run
from ratioflow.expectations.findings import Finding
from ratioflow.tasks.stage import Concealed, concealing


@dataclass(frozen=True)
class PeriodRun:
    """What became of one period of an extract that holds several."""

    period: str | None
    change: str  # new, revised or unchanged
    run_id: str
    status: str
    folder: Path
    revises: str | None  # a run's id

    @classmethod
    def of(cls, run: Run, change: str, revised: Run | None = None) -> "PeriodRun":
        period, status = run.manifest.period, run.manifest.status
        return cls(period, change, run.id, status, run.folder, revised.id if revised else None)


@dataclass(frozen=True)
class Outcome:
    status: str  # complete, partial, skipped, rejected or error
    message: str  # which Prefect keeps
    folder: Path | None = None
    detail: str = field(default="", repr=False)  # which it must not
    findings: list[Finding] = field(default_factory=list, repr=False)
    periods: list[PeriodRun] = field(default_factory=list, repr=False)


def named_for_config() -> str:
    """A flow run's name in Prefect."""
    return f"{Path(flow_run.parameters['config']).stem} {datetime.now():%Y-%m-%d %H.%M}"


def published(folder: Path) -> Outcome:
    """Also leaves the run's counts in Prefect, as an artifact."""
    run = Run.open(folder)
    counts = ("target", "reported", "imputed", "borrowed", "unfilled", "corrected", "suspect")
    failed = run.manifest.failed_domains
    message = f"Run {run.id} is {run.manifest.status}"
    message += f": {count(failed, 'domain')} failed." if failed else "."
    try:
        with run.connect() as connection:
            targets = summarise(connection).targets
        table = [{key: target[key] for key in counts} for target in targets]
        create_table_artifact(table, key="ratioflow-summary", description=message)
    except Exception:  # the run is published, whatever has become of the server or the disk
        get_run_logger().warning("The summary artifact could not be stored.")
    return Outcome(run.manifest.status, message, folder)


def attempt(work: Callable[[], Outcome]) -> Outcome:
    try:
        with concealing():
            return work()
    except Concealed as error:
        status = "rejected" if error.kind == "rejected" else "error"
        return Outcome(status, str(error), detail=error.detail)


class NotComplete(Exception):
    """Prefect takes a failed state's data for an exception, and logs its text."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__(outcome.message)
        self.outcome = outcome


def as_state(outcome: Outcome) -> State[Any]:
    """Anything short of complete is Failed, by that name, so that automations on it fire."""
    get_run_logger().info(outcome.message)
    if outcome.status == "skipped":
        return Completed(name="Skipped", message=outcome.message, data=outcome)
    if outcome.status == "complete":
        return Completed(message=outcome.message, data=outcome)
    return Failed(message=outcome.message, data=NotComplete(outcome))
