"""Changes to the folder of runs. Each is one rename, made while the folder is locked."""

import fcntl
import os
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from ratiocore.errors import InputError
from ratioflow.audit.store.runs import LATEST, MANIFEST, Manifest, Run, rejection_note
from ratioflow.intake.checksum import sha256

UNFINISHED = ".unfinished-"
"""Starts the name of whatever is not a run yet, or no longer."""


def _take_turn(path: Path, say: Callable[[str], None]) -> int:
    handle = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        say(f"Waiting for the run that is using {path}")
        fcntl.flock(handle, fcntl.LOCK_EX)
    return handle


@contextmanager
def alone_with(config: Path, say: Callable[[str], None]) -> Iterator[None]:
    """Runs of one configuration take turns, whatever their folders. Take this lock first."""
    handle = _take_turn(config, say)
    try:
        yield
    finally:
        os.close(handle)


def _lock(out: Path, say: Callable[[str], None]) -> int:
    try:
        out.mkdir(mode=0o700, parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"{out}: {error.strerror}. Name a folder for runs with --out.") from None
    handle = _take_turn(out, say)
    with suppress(FileNotFoundError):
        if os.path.samestat(os.fstat(handle), out.stat()):
            return handle
    os.close(handle)  # whoever held it has removed the folder
    return _lock(out, say)


@contextmanager
def locked(out: Path, say: Callable[[str], None]) -> Iterator[None]:
    """Wait for any other writer, then clear away what a killed one left behind.

    The system frees the lock when its process ends, however that happens.
    """
    existed, handle = out.exists(), _lock(out, say)
    try:
        for left in out.glob(f"{UNFINISHED}*"):
            left.unlink() if left.is_symlink() else shutil.rmtree(left)
        yield
    finally:
        if not existed and not any(out.iterdir()):
            out.rmdir()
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
    shared = out.stat().st_mode & stat.S_ISGID  # how an office opens a folder to one group
    for file in draft.iterdir():
        flush(file)
        file.chmod(0o440 if shared else 0o400)
    draft.chmod(0o750 if shared else 0o700)
    flush(draft)
    run = Run(draft.rename(out / manifest.run_id), manifest)
    flush(out)
    if manifest.status == "complete":
        point(LATEST, run)
    rejection_note(out, run.configuration_file).unlink(missing_ok=True)
    return run


def delete(run: Run) -> None:
    shutil.rmtree(run.folder.rename(run.folder.with_name(UNFINISHED + run.folder.name)))
