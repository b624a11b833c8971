"""What is noted of each file that is loaded: its checksum, and where its records stand."""

import hashlib
import os
from collections.abc import Mapping
from concurrent.futures import Future
from pathlib import Path

import numpy as np

from ratiocore.errors import InputError
from ratioflow.intake.sources.extract import File
from ratioflow.intake.sources.table import Table

Fingerprints = Mapping[Path, Future[tuple[str, int, int]]]


def fingerprint(path: Path) -> tuple[str, int, int]:
    """A file's SHA-256, size and lines, those that are empty at its end aside."""
    digest, size, breaks, last = hashlib.sha256(), 0, 0, b""
    with path.open("rb") as file:
        while chunk := file.read(2**20):
            digest.update(chunk)
            size += len(chunk)
            breaks += int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord("\n")))
            last = chunk
    return (
        digest.hexdigest(),
        size,
        breaks + 1 - last[len(last.rstrip(b"\r\n")) :].count(b"\n"),
    )


def _ends_in_a_digit(text: Path | None) -> bool:
    if text is None:
        return False
    with text.open("rb") as file:
        file.seek(-1, os.SEEK_END)
        return file.read().isdigit()


def loaded_file(table: Table, rows: int, mark: str, prints: Fingerprints) -> File:
    if not rows:
        raise InputError(
            f"{table.path} has a header but no records. Check that it was delivered whole."
        )
    sha256, size, lines = table.fingerprint or prints[table.path].result()
    lines = prints[table.scanned].result()[2] if table.scanned else lines
    places, cut = table.places(rows, lines), _ends_in_a_digit(table.scanned)
    return File(table.path, sha256, size, rows, places, mark, cut)
