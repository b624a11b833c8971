"""The first stages of a run, with nothing published."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from prefect import flow
from prefect.states import State

from ratioflow.audit.store import slots
from ratioflow.audit.store.lock import check_place, locked
from ratioflow.expectations.findings import Finding
from ratioflow.flows.outcome import Outcome, as_state, attempt, named_for_config
from ratioflow.flows.periods import each_loaded
from ratioflow.flows.progress import say
from ratioflow.intake.config.document import load_config
from ratioflow.tasks.loading import FINDINGS


def _check(config_path: Path, out: Path) -> Outcome:
    config = load_config(config_path)
    check_place(out)
    findings, records, fails = list[Finding](), 0, False
    with locked(out, say), closing(each_loaded(out, config)) as censuses:
        for staging in censuses:
            period = f"Period {staging.config.period}: " if staging.config.period else ""
            findings += [replace(f, message=period + f.message) for f in staging.get(FINDINGS)]
            records += staging.get(slots.EXTRACT).rows
            fails |= any(staging.get(slots.FAILED_VALIDATION).values())
    kinds = [finding.expectation for finding in findings]
    findings.sort(key=lambda finding: kinds.index(finding.expectation))
    outcome = Outcome("complete", f"The extract has {records:,} records", findings=findings)
    if fails:
        return replace(outcome, status="partial", message=f"{outcome.message}; domains would fail")
    return outcome


@flow(name="ratioflow-check", flow_run_name=named_for_config, persist_result=False)
def check(config: str, out: str | None = None) -> State[Any]:
    """Ingest and validate the extract of a configuration file, working inside `out`."""
    runs = Path(out) if out else Path(config).parent / "runs"
    return as_state(attempt(lambda: _check(Path(config), runs)))
