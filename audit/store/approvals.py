"""The log of who signed which run off. It is only ever appended to."""

import json
import os
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path

from ratiocore.errors import InputError
from ratioflow.audit.store.folder import point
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
    now = datetime.now(UTC).isoformat(timespec="seconds")
    approval = Approval(run.id, by, account, now, sha256(run.folder / MANIFEST), note)
    handle = os.open(run.folder.parent / LOG, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o640)
    with os.fdopen(handle, "a", encoding="utf-8") as log:
        log.write(json.dumps(asdict(approval), ensure_ascii=False) + "\n")
        log.flush()
        os.fsync(handle)
    point(APPROVED, run)
    return approval
