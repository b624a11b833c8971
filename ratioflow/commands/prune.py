from pathlib import Path
from typing import Annotated

import typer

from ratiocore.errors import InputError
from ratioflow.options import Json

PANEL = "Sign off"


def command(
    folder: Annotated[Path, typer.Argument(help="The folder of runs.")],
    keep: Annotated[int, typer.Option(min=0, help="Keep this many of the newest runs.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
    as_json: Json = False,
) -> None:
    """Delete old runs, but never one that is linked to or was ever approved."""
    from ratioflow.audit.store.folder import delete
    from ratioflow.audit.store.lock import locked
    from ratioflow.audit.store.retention import expendable, not_ours
    from ratioflow.audit.store.runs import runs_in
    from ratioflow.flows.progress import say
    from ratioflow.terminal import print_json

    if not runs_in(folder):
        raise InputError(f"{folder} holds no runs. Name the folder that has them, such as runs.")
    with locked(folder, say):
        for id, reason in not_ours(folder).items():
            say(f"Leaving {id} alone: {reason}.")
        old = expendable(folder, keep)
        for run in old:
            say(f"{'Would delete' if dry_run else 'Deleting'} {run.id}")
            if not dry_run:
                delete(run)
    if not old:
        say("No run is old enough to delete.")
    if as_json:
        print_json({"would_delete" if dry_run else "deleted": [run.id for run in old]})
