"""The first stages of a run, with nothing published."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from prefect import flow
from prefect.states import State

from ratioflow.audit.store import slots
from ratioflow.audit.store.lock import check_place, locked
from ratioflow.audit.store.staging import staged
from ratioflow.flows import stages
from ratioflow.flows.outcome import Outcome, as_state, attempt, named_for_config
from ratioflow.flows.progress import Clock, say
from ratioflow.intake.config.document import load_config
from ratioflow.intake.load import delivery
from ratioflow.tasks.loading import FINDINGS


def _check(config_path: Path, out: Path) -> Outcome:
    config = load_config(config_path)
    check_place(out)
    with locked(out, say), staged(out, config) as staging:
        stages.load(staging, delivery.whole_files(config), Clock())
        findings, records = staging.get(FINDINGS), staging.get(slots.EXTRACT).rows
        fails = any(staging.get(slots.FAILED_VALIDATION).values())
    outcome = Outcome("complete", f"The extract has {records:,} records", findings=findings)
    if fails:
        return replace(outcome, status="partial", message=f"{outcome.message}; domains would fail")
    return outcome


@flow(name="ratioflow-check", flow_run_name=named_for_config, persist_result=False)
def check(config: str, out: str | None = None) -> State[Any]:
    """Ingest and validate the extract of a configuration file, working inside `out`."""
    runs = Path(out) if out else Path(config).parent / "runs"
    return as_state(attempt(lambda: _check(Path(config), runs)))
