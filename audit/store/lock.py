"""One writer at a time in a folder of runs, on a local disk or on a share."""

import errno
import fcntl
import os
import re
import secrets
import shutil
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ratiocore.errors import InputError
from ratioflow.audit.store.runs import enclosing_run

LOCK = ".ratioflow-lock"
UNFINISHED = re.compile(r"\.unfinished-[0-9a-f]{8}@(?P<host>.*)")
"""The name of whatever is not a run yet, or no longer."""


def unfinished(out: Path) -> Path:
    """A new name for work in progress. If this process is killed, the host's next run clears it."""
    return out / f".unfinished-{secrets.token_hex(4)}@{socket.gethostname()}"


def check_place(out: Path) -> None:
    """Refuse a folder of runs that lies in a run, before anything is written."""
    if run := enclosing_run(out):
        raise InputError(
            f"{out} is in the run {run.name}, which never changes. Name another folder with --out."
        )


def _is_current(handle: int, path: Path) -> bool:
    """Whether the file is still the lock. Whoever held it last has removed it."""
    try:
        held = os.fstat(handle)
        return held.st_nlink > 0 and os.path.samestat(held, path.stat())
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ESTALE):
            return False
        raise


def _open_lock(out: Path) -> int:
    """NFS grants an exclusive lock only on a file that is open for writing."""
    while True:
        try:
            out.mkdir(mode=0o700, parents=True, exist_ok=True)
            with suppress(FileNotFoundError):  # the last holder has just removed the empty folder
                handle = os.open(out / LOCK, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
                with suppress(PermissionError):  # whoever may write in the folder may take a turn
                    os.fchmod(handle, out.stat().st_mode & 0o666)
                return handle
        except (FileExistsError, NotADirectoryError, PermissionError) as error:
            raise InputError(
                f"{out}: {error.strerror}. Name a folder for runs with --out."
            ) from None


def _take_turn(out: Path, say: Callable[[str], None]) -> int:
    while True:
        handle = _open_lock(out)
        try:
            try:
                fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                say(f"Waiting for the run that is using {out}")
                fcntl.flock(handle, fcntl.LOCK_EX)
        except OSError as error:
            if error.errno != errno.ESTALE:
                os.close(handle)
                raise InputError(
                    f"{out} cannot be locked: {error.strerror}. Mount it with locking on, or name "
                    "another folder with --out."
                ) from None
        if _is_current(handle, out / LOCK):
            return handle
        os.close(handle)


def _clear_unfinished(out: Path, say: Callable[[str], None]) -> None:
    """Only this host's: a share may keep locks within each host, so another's may be in use."""
    for left in out.iterdir():
        if not (named := UNFINISHED.fullmatch(left.name)):
            continue
        if named["host"] == socket.gethostname():
            shutil.rmtree(left, ignore_errors=True)
        if left.exists():
            say(f"{left} may hold records. Remove it, unless {named['host']} is still using it.")


@contextmanager
def locked(out: Path, say: Callable[[str], None]) -> Iterator[None]:
    """Wait for any other writer, then clear away what a killed one left behind.

    The system frees the lock when its process ends, however that happens.
    """
    existed, handle = out.exists(), _take_turn(out, say)
    try:
        _clear_unfinished(out, say)
        yield
    finally:
        with suppress(OSError):
            (out / LOCK).unlink()
        os.close(handle)
        if not existed:
            with suppress(OSError):  # it is not empty
                out.rmdir()
