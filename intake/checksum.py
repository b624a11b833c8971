"""The checksums by which files and records are known."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from ratioflow.intake.database import Connection


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def checksum_of(*parts: object) -> str:
    """Of plain values, such as texts, numbers and lists of them."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def records_checksums(
    connection: Connection, source: str, columns: Mapping[str, str], group: str = "''"
) -> dict[str, str]:
    """A checksum of each group's records, in whatever order. `columns` has SQL for each name.

    It rests on the sum of the records' MD5s, as DuckDB's own hash changes with its version.
    """
    texts = (f"({sql})::VARCHAR" for sql in columns.values())
    # Each value is led by its length, so that no two records are written alike.
    record = ", ".join(f"strlen({text}), ':', {text}" for text in texts)
    sums = connection.execute(f"""
        SELECT part, count(*), sum((digest >> 64)::UBIGINT), sum((digest & {2**64 - 1})::UBIGINT)
        FROM (SELECT {group} AS part, md5_number(concat({record})) AS digest FROM {source})
        GROUP BY part""").fetchall()
    return {part: checksum_of([*columns], *numbers) for part, *numbers in sums}
