"""Which runs may be deleted."""

from pathlib import Path

from ratioflow.audit.store.approvals import read_approvals
from ratioflow.audit.store.runs import APPROVED, LATEST, Run, runs_in


def expendable(out: Path, keep: int) -> list[Run]:
    """All but each configuration's newest `keep` and its newest complete, and any ever approved."""
    runs = runs_in(out)
    spared = {approval.run_id for approval in read_approvals(out)}
    spared |= {(out / link).resolve().name for link in (LATEST, APPROVED)}
    for configuration in {run.configuration_file for run in runs}:
        own = [run for run in reversed(runs) if run.configuration_file == configuration]
        complete = [run for run in own if run.manifest.status == "complete"]
        spared |= {run.id for run in own[:keep] + complete[:1]}
    for run in reversed(runs):  # last period, for runs that stay
        if run.id in spared:
            spared |= {Path(file).parent.name for file in run.manifest.side_inputs}
    return [run for run in runs if run.id not in spared]
