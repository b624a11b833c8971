"""The logs of who signed which run off, and who accepted what. They are only ever appended to."""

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
DELIVERIES = "acceptances.jsonl"


@dataclass(frozen=True)
class Acceptance:
    """Totals that someone took although wrong values are expected to move them beyond the limit."""

    reason: str
    expected_shares: dict[str, float]  # the expected error as a share of the total, by target
    limit: float


@dataclass(frozen=True)
class Approval:
    run_id: str
    by: str
    account: str  # of the system, whatever name was given
    at: str
    checksum: str  # of the manifest, which has those of all the run's files
    note: str
    accepted: Acceptance | None = None


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def _read(line: bytes) -> Approval:
    given = dict(json.loads(line))
    accepted = given.pop("accepted", None)
    return Approval(**given, accepted=accepted and Acceptance(**accepted))


def read_approvals(out: Path) -> list[Approval]:
    if not (out / LOG).exists():
        return []
    approvals = []
    for number, line in enumerate((out / LOG).read_bytes().splitlines(), 1):
        try:
            approvals.append(_read(line))
        except (ValueError, TypeError):
            raise InputError(f"{out / LOG} line {number} is damaged. Restore the log.") from None
    return approvals


def is_accepted(run: Run) -> bool:
    """Whether an approval of this very run has accepted its totals."""
    return any(
        approval.accepted and approval.checksum == sha256(run.folder / MANIFEST)
        for approval in read_approvals(run.folder.parent)
        if approval.run_id == run.id
    )


def log_delivery(run: Run, account: str, what: str, accepted: Acceptance) -> None:
    """A delivery is no approval, so it has a log of its own."""
    log = run.folder.parent / DELIVERIES
    entry = {"run_id": run.id, "account": account, "at": _now(), "what": what}
    try:
        append_line(log, json.dumps(entry | {"accepted": asdict(accepted)}, ensure_ascii=False))
    except PermissionError:
        raise InputError(
            f"You may not write to {log}, which keeps who accepted what. "
            "Ask the owner of the runs to approve this one with --accept."
        ) from None


def approve(run: Run, by: str, account: str, note: str, accepted: Acceptance | None) -> Approval:
    """The folder of runs must be locked."""
    out = run.folder.parent
    if run.folder.name != run.id:
        raise InputError(f"{run.folder} is a copy of run {run.id}. Approve the run itself.")
    link = link_to(APPROVED, run)
    rename_links(out)
    approval = Approval(run.id, by, account, _now(), sha256(run.folder / MANIFEST), note, accepted)
    append_line(out / LOG, json.dumps(asdict(approval), ensure_ascii=False))
    point(link, run)
    flush(out)
    return approval
