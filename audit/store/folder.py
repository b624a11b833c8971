"""Changes to the folder of runs. Each is one rename, made while the folder is locked."""

import os
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ratioflow.audit.store.links import link_to, rename_links
from ratioflow.audit.store.lock import unfinished
from ratioflow.audit.store.runs import LATEST, MANIFEST, Manifest, Run, rejection_note
from ratioflow.intake.checksum import sha256

REGISTER = ".published"
"""Lists the runs that were made in this folder. A run that was copied into it is not there."""


def flush(path: Path) -> None:
    """Put a file, or a folder's list of files, on the disk."""
    handle = os.open(path, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)


def append_line(log: Path, line: str) -> None:
    """Whole or not at all. The log is as open to a group as its folder is."""
    handle = os.open(log, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o640)
    with os.fdopen(handle, "ab", buffering=0) as file:
        size, data = os.fstat(file.fileno()).st_size, f"{line}\n".encode()
        if not size and log.parent.stat().st_mode & stat.S_IWGRP:
            log.chmod(0o660)
        try:
            while data:
                data = data[file.write(data) :]
            os.fsync(file.fileno())
        except OSError:
            file.truncate(size)
            raise


def made_here(out: Path) -> set[str]:
    register = out / REGISTER
    return set(register.read_text("ascii", "replace").split()) if register.exists() else set()


def point(link: Path, run: Run) -> None:
    """The revision of an earlier period does not take the link from a later one."""
    linked = Run.open(link).manifest if run.manifest.period and link.exists() else None
    if linked and linked.period_order > run.manifest.period_order:
        return
    (private := unfinished(link.parent)).mkdir()
    try:
        (private / "link").symlink_to(run.id)
        (private / "link").replace(link)
    finally:
        shutil.rmtree(private)


def seal(draft: Path, manifest: Manifest, out: Path) -> Run:
    """Checksum a finished folder, make it read-only, and let it appear as a run."""
    files = sorted(file for file in draft.iterdir() if file.name != MANIFEST)
    with ThreadPoolExecutor(1) as pool:
        flushed = pool.map(flush, files)
        manifest = replace(manifest, checksums={file.name: sha256(file) for file in files})
        list(flushed)
    (draft / MANIFEST).chmod(0o600)  # an earlier attempt may have got further
    manifest.write(draft)
    shared = out.stat().st_mode & stat.S_ISGID  # how an office opens a folder to one group
    flush(draft / MANIFEST)
    for file in draft.iterdir():
        file.chmod(0o440 if shared else 0o400)
    draft.chmod(0o750 if shared else 0o700)
    flush(draft)
    append_line(out / REGISTER, manifest.run_id)
    run = Run(draft.rename(out / manifest.run_id), manifest)
    try:
        flush(out)
        rename_links(out)
        if manifest.status == "complete":
            point(link_to(LATEST, run), run)
    except Exception:  # the command will say that nothing was published, so nothing must be
        run.folder.rename(draft)
        raise
    with suppress(OSError):
        rejection_note(out, run.configuration_file).unlink(missing_ok=True)
        flush(out)
    return run


def delete(run: Run) -> None:
    shutil.rmtree(run.folder.rename(unfinished(run.folder.parent)))
