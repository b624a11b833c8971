import getpass
from dataclasses import asdict
from typing import Annotated

import typer

from ratiocore.errors import InputError, some
from ratioflow.options import Accept, Json, RunFolder

PANEL = "Sign off"


def command(
    run: RunFolder,
    by: Annotated[str | None, typer.Option(help="Who signs.", show_default="your account")] = None,
    note: Annotated[str, typer.Option(help="A remark for the log.")] = "",
    accept: Accept = None,
    as_json: Json = False,
) -> None:
    """Verify a complete run, record who signs it off, and point runs/approved at it."""
    from ratioflow.audit.read.gate import acceptance
    from ratioflow.audit.read.verify import verify
    from ratioflow.audit.store.approvals import approve
    from ratioflow.audit.store.lock import locked
    from ratioflow.audit.store.runs import Run
    from ratioflow.flows.progress import say
    from ratioflow.terminal import print_json

    opened = Run.open(run)
    if opened.manifest.status != "complete":
        raise InputError(
            f"Run {opened.id} is {opened.manifest.status}. Rerun it, and approve that."
        )
    with locked(opened.folder.parent, say):
        if problems := verify(opened)[1]:
            raise InputError(" ".join([f"Run {opened.id} is not as it was published.", *problems]))
        accepted = acceptance(opened, accept)
        approval = approve(opened, by or getpass.getuser(), getpass.getuser(), note, accepted)
    say(f"{approval.by} approved run {opened.id} at {approval.at}; checksum {approval.checksum}")
    if accepted:
        say(f"The log keeps that the totals of {some(accepted.expected_shares)} were accepted.")
    if as_json:
        print_json(asdict(approval))
