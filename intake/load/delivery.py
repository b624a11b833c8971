"""Whether a delivery of the extract is whole, fresh and new."""

import os
import time
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path

from ratiocore.errors import InputError
from ratioflow.intake.checksum import sha256
from ratioflow.intake.config.document import Config
from ratioflow.intake.load.ingest import extract_files

LONGEST_WAIT = timedelta(minutes=30)


class DeliveryError(InputError):
    """A delivery that is not taken. The text says nothing of any record, so Prefect may keep it."""


Stamp = tuple[int, int, int]


def stamps(files: list[Path]) -> list[Stamp]:
    """What changes when a file is written or replaced, by any account and from any machine."""
    return [_stamp(file) for file in files]


def _stamp(path: Path) -> Stamp:
    try:
        with path.open("rb") as file:  # on opening, a network share drops what it has cached
            status = os.fstat(file.fileno())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from None
    return status.st_size, status.st_mtime_ns, status.st_ino


def _age(files: list[Path]) -> list[timedelta]:
    return [timedelta(seconds=time.time() - file.stat().st_mtime) for file in files]


def _still_written(file: Path) -> DeliveryError:
    return DeliveryError(f"{file} is still being written. Run again when it is whole.")


def whole_files(config: Config) -> list[Path]:
    """For an attended run, which does not wait. Loading ends with `check_unchanged`.

    A database has none.
    """
    source = config.settings.extract
    return [] if source.url else extract_files(config, source.path)


def settled_files(config: Config, say: Callable[[str], None]) -> list[Path]:
    """For an unattended run: wait until the files have been unchanged for `settle`."""
    source = config.settings.extract
    if source.url:
        return []
    started = since = time.monotonic()
    seen = None
    while True:
        files = extract_files(config, source.path)
        if seen is not None and seen != (files, stamps(files)):
            since = time.monotonic()
        quiet = max(min(_age(files)), timedelta(seconds=time.monotonic() - since))
        if quiet >= source.settle:
            break
        if time.monotonic() - started > (LONGEST_WAIT + source.settle).total_seconds():
            raise _still_written(files[-1])
        if seen is None:
            say("Waiting for the extract to stop changing")
        seen = files, stamps(files)
        time.sleep(0.5)
    if source.max_age is not None and (age := max(_age(files))) > source.max_age:
        raise DeliveryError(
            f"The extract is {age / timedelta(hours=1):,.1f} hours old, older than `max_age`. "
            "Find out why no new one was delivered."
        )
    return files


def check_unchanged(files: list[Path], before: list[Stamp]) -> None:
    for file, then, now in zip(files, before, stamps(files), strict=True):
        if then != now:
            raise _still_written(file)


def check_size(config: Config, records: int, before: int) -> None:
    if before - records > config.settings.extract.max_shrink * before:
        raise DeliveryError(
            f"The extract has {records:,} records, {1 - records / before:.1%} fewer than the "
            f"{before:,} of the run before. It may have been cut short. If it is right, run again "
            "with --accept-shrink."
        )


def previous_files(config: Config) -> list[Path]:
    """Last period's extract, or the database of the earlier run that stands for it."""
    if not (previous := config.settings.extract.previous):
        return []
    if (folder := config.beside(previous)).is_dir():
        if not (folder / "audit.duckdb").is_file():
            raise InputError(f"{folder} is not a run. Set `previous` to a run's folder or a file.")
        return [folder.resolve() / "audit.duckdb"]
    return extract_files(config, previous)


def side_inputs(config: Config) -> dict[str, str]:
    """The SHA-256 of each file beyond the extract on which a run depends."""
    settings = config.settings
    named = [*settings.run.decision_files, *(lv.lookup.path for lv in settings.level if lv.lookup)]
    files = [*previous_files(config), *(config.beside(path) for path in named if path)]
    return {str(file): sha256(file) for file in files if file.is_file()}
