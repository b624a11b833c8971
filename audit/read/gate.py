"""The gate: no total leaves while the run expects it to be wrong, unless someone accepts that."""

import getpass
import shlex
from pathlib import Path

from ratiocore.errors import InputError, some
from ratiocore.wording import count
from ratioflow.audit.read.verdict import Verdict, verdict_of
from ratioflow.audit.store.approvals import Acceptance, is_accepted, log_delivery
from ratioflow.audit.store.runs import Run

MOST_NAMED = 20


def verdict_on(run: Run) -> Verdict:
    with run.connect() as connection:
        return verdict_of(connection, run.settings)


def _percent(share: float, above: float | None = None) -> str:
    """A share that is `above` a limit is never written as equal to it."""
    if above is not None and _percent(share) == _percent(above):
        return f"just over {_percent(above)}"
    return f"{share:,.0%}" if share >= 1 else f"{100 * share:.3g}%"


def finding(verdict: Verdict) -> str:
    """A sentence on how far wrong values may move the totals. A run of format 1 has none."""
    limit = f"The limit is {_percent(verdict.limit)}."
    if verdict.signed:
        limit += f" For {some(verdict.signed)}, that is of the sum of the absolute values."
    if verdict.beyond:
        moved = some(f"{t} by {_percent(s, verdict.limit)}" for t, s in verdict.beyond.items())
        return f"Wrong values are expected to move the total of {moved}. {limit}"
    if not verdict.shares:
        return ""
    target, share = next(iter(verdict.shares.items()))
    if share < 0.0001:
        return f"Wrong values are expected to move no total by as much as 0.01%. {limit}"
    most = f"the total of {target} most, by {_percent(share)}"
    return f"Wrong values are expected to move {most}. {limit}"


def remedy(verdict: Verdict) -> str:
    """Of a verdict with a total beyond the limit. It names no business."""
    calls = count(len(verdict.calls), "call")
    if verdict.clears:
        return f"{calls} would clear it"
    return f"More than the {calls} on the list would be needed to clear it"


def worksheet_command(folder: Path) -> str:
    return f"ratioflow export {shlex.quote(str(folder))} --table calls --to calls.xlsx"


def acceptance(run: Run, reason: str | None) -> Acceptance | None:
    """What `reason` accepts, or None if every total is within the limit. Refuses if it must."""
    if reason is not None and not reason.strip():
        raise InputError("--accept needs a reason, which is kept with your name.")
    verdict = verdict_on(run)
    if not verdict.beyond:
        return None
    if reason is None:
        ids = f": {some(verdict.calls, MOST_NAMED)}" if verdict.calls else ""
        raise InputError(
            f"Run {run.id} is not ready. {finding(verdict)}\n"
            f"{remedy(verdict)}{ids}.\n"
            f"Get the worksheet, and run again with its answers: {worksheet_command(run.folder)}\n"
            'Or take the totals as they are, with --accept "your reason".'
        )
    return Acceptance(reason.strip(), verdict.beyond, verdict.limit)


def pass_gate(run: Run, reason: str | None, what: str) -> None:
    """Call this before delivering completed records or totals; `reason` is that of --accept.

    It raises InputError unless the totals are within the limit, an approval has accepted them, or
    there is a reason. That is then logged, with the account and `what` is being delivered.
    """
    held = verdict_on(run).beyond and not is_accepted(run)
    if held and (accepted := acceptance(run, reason)):
        log_delivery(run, getpass.getuser(), what, accepted)
