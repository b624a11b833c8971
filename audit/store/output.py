"""Files that are written from a run. One replaces only an untouched earlier one of ratioflow's.

A CSV file has no room for a signature, and shares have no extended attributes. So the signature is
the fraction of a second in the file's time of modification, made from its name and size. Any
program that writes to the file removes it, and so does a copy under another name.
"""

import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ratiocore.errors import InputError
from ratioflow.audit.store.runs import Run, enclosing_run, runs_in
from ratioflow.intake.checksum import sha256

SECOND = 10**9  # in nanoseconds
TICK = 100  # the finest time that a Windows share keeps


def _signed_time(name: str, status: os.stat_result) -> int:
    """Never a whole second, so that a disk with coarse times signs nothing."""
    second = status.st_mtime_ns // SECOND
    digest = hashlib.sha256(os.fsencode(f"{name}/{status.st_size}/{second}")).digest()
    return second * SECOND + TICK * (1 + int.from_bytes(digest) % (SECOND // TICK - 1))


def _is_input(run: Run, place: Path) -> bool:
    """An export may have become next period's input. Paths are not compared: projects move."""
    checksums = {
        checksum
        for each in [run, *runs_in(run.folder.parent)]
        for file, checksum in (each.manifest.extract | each.manifest.side_inputs).items()
        if Path(file).name == place.name
    }
    return bool(checksums) and sha256(place) in checksums


def _check(run: Run, destination: Path, place: Path) -> None:
    if enclosing_run(place.parent):
        raise InputError(f"{destination} is inside a run, which never changes. Name another place.")
    if not place.parent.is_dir() or (place.exists() and not place.is_file()):
        raise InputError(f"{destination} cannot be written. Name a file in a folder that exists.")
    if not place.exists() or not (status := place.stat()).st_size:
        return
    if _is_input(run, place):
        raise InputError(f"{destination} is an input of a run. Name another file.")
    if status.st_mtime_ns != _signed_time(place.name, status):
        raise InputError(
            f"{destination} exists, and is not a file that ratioflow wrote and nobody has touched "
            "since. Name another file, or remove this one first."
        )


@contextmanager
def writing(run: Run, destination: Path, mode: int = 0o600) -> Iterator[Path]:
    """A path in a private folder, whose file becomes `destination` once it is whole."""
    place = destination.resolve()
    _check(run, destination, place)
    with tempfile.TemporaryDirectory(
        prefix=".ratioflow-", dir=place.parent, ignore_cleanup_errors=True
    ) as private:
        yield (draft := Path(private) / f"draft{place.suffix}")
        draft.chmod(mode)
        with draft.open("rb") as file:  # a share may report a full disk only now
            os.fsync(file.fileno())
        with suppress(PermissionError):
            signed = _signed_time(place.name, draft.stat())
            os.utime(draft, ns=(signed, signed))
        _check(run, destination, place)  # writing can take minutes
        draft.replace(place)
