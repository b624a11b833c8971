"""Which runs may be deleted."""

from pathlib import Path

from ratioflow.audit.store.approvals import read_approvals
from ratioflow.audit.store.folder import made_here
from ratioflow.audit.store.links import linked_runs
from ratioflow.audit.store.runs import MANIFEST, Run, runs_in


def _holds_only_its_own(run: Run) -> bool:
    return {file.name for file in run.folder.iterdir()} <= {MANIFEST, *run.manifest.checksums}


def not_ours(out: Path) -> dict[str, str]:
    """The runs that are not ratioflow's to delete, by id, each with the reason."""
    registered, reasons = made_here(out), {}
    for run in runs_in(out):
        if run.id not in registered and run.manifest.format_version > 1:  # 1 had no register
            reasons[run.id] = "it was made in another folder"
        elif not _holds_only_its_own(run):
            reasons[run.id] = "someone has put files in it"
    return reasons


def expendable(out: Path, keep: int) -> list[Run]:
    """All but each configuration's newest `keep` and its newest complete, and any in use.

    Each period of an extract that holds several counts as a configuration.
    """
    runs, foreign = runs_in(out), not_ours(out)
    spared = {approval.run_id for approval in read_approvals(out)}
    spared |= {*foreign, *linked_runs(out).values()}
    ours = [run for run in reversed(runs) if run.id not in foreign]
    for series in {(run.configuration_file, run.manifest.period) for run in ours}:
        own = [run for run in ours if (run.configuration_file, run.manifest.period) == series]
        complete = [run for run in own if run.manifest.status == "complete"]
        spared |= {run.id for run in own[:keep] + complete[:1]}
    for run in reversed(runs):  # last period, for runs that stay
        if run.id in spared:
            spared |= {Path(file).parent.name for file in run.manifest.side_inputs}
    return [run for run in runs if run.id not in spared]
