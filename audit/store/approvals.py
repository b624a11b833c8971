"""The log of who signed which run off. It is only ever appended to."""

import json
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path

from ratiocore.errors import InputError
from ratioflow.audit.store.folder import append_line, flush, point
from ratioflow.audit.store.links import link_to, rename_links
from ratioflow.audit.store.runs import APPROVED, MANIFEST, Run
from ratioflow.intake.checksum import sha256

LOG = "approvals.jsonl"


@dataclass(frozen=True)
class Approval:
    run_id: str
    by: str
    account: str  # of the system, whatever name was given
    at: str
    checksum: str  # of the manifest, which has those of all the run's files
    note: str


def read_approvals(out: Path) -> list[Approval]:
    if not (out / LOG).exists():
        return []
    approvals = []
    for number, line in enumerate((out / LOG).read_bytes().splitlines(), 1):
        try:
            approvals.append(Approval(**json.loads(line)))
        except (ValueError, TypeError):
            raise InputError(f"{out / LOG} line {number} is damaged. Restore the log.") from None
    return approvals


def approve(run: Run, by: str, account: str, note: str) -> Approval:
    """The folder of runs must be locked."""
    out = run.folder.parent
    if run.folder.name != run.id:
        raise InputError(f"{run.folder} is a copy of run {run.id}. Approve the run itself.")
    link = link_to(APPROVED, run)
    rename_links(out)
    now = datetime.now(UTC).isoformat(timespec="seconds")
    approval = Approval(run.id, by, account, now, sha256(run.folder / MANIFEST), note)
    append_line(out / LOG, json.dumps(asdict(approval), ensure_ascii=False))
    point(link, run)
    flush(out)
    return approval
