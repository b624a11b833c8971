"""Changes to the folder of runs. Each is one rename, made while the folder is locked."""

import fcntl
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from ratiocore.errors import InputError

from ..intake.checksum import sha256
from .runs import LATEST, MANIFEST, REJECTION, Manifest, Run

UNFINISHED = ".unfinished-"
"""Starts the name of whatever is not a run yet, or no longer."""


@contextmanager
def locked(out: Path, say: Callable[[str], None]) -> Iterator[None]:
    """Wait for any other writer, then clear away what a killed one left behind.

    The system frees the lock when its process ends, however that happens.
    """
    try:
        out.mkdir(mode=0o700, parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError):
        raise InputError(f"{out} is not a folder. Name another place for the results.") from None
    handle = os.open(out, os.O_RDONLY)
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say(f"Waiting for the run that is using {out}")
            fcntl.flock(handle, fcntl.LOCK_EX)
        for left in out.glob(f"{UNFINISHED}*"):
            left.unlink() if left.is_symlink() else shutil.rmtree(left)
        yield
    finally:
        os.close(handle)


def flush(path: Path) -> None:
    """Put a file, or a folder's list of files, on the disk."""
    handle = os.open(path, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)


def point(link: str, run: Run) -> None:
    out = run.folder.parent
    (draft := out / f"{UNFINISHED}{link}").symlink_to(run.folder.name)
    draft.replace(out / link)
    flush(out)


def seal(draft: Path, manifest: Manifest, out: Path) -> Run:
    """Checksum a finished folder, make it read-only, and let it appear as a run."""
    files = sorted(file for file in draft.iterdir() if file.name != MANIFEST)
    manifest = replace(manifest, checksums={file.name: sha256(file) for file in files})
    manifest.write(draft)
    for file in draft.iterdir():
        flush(file)
        file.chmod(0o400)
    flush(draft)
    run = Run(draft.rename(out / manifest.run_id), manifest)
    flush(out)
    if manifest.status == "complete":
        point(LATEST, run)
    (out / REJECTION).unlink(missing_ok=True)
    return run


def delete(run: Run) -> None:
    shutil.rmtree(run.folder.rename(run.folder.with_name(UNFINISHED + run.folder.name)))
