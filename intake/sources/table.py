"""A file of any format as a table that DuckDB can scan."""

import glob
import re
import unicodedata
from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Protocol

from ratiocore.errors import InputError
from ratioflow.intake.config.document import Layout
from ratioflow.intake.database import Connection, literal

if TYPE_CHECKING:
    import pyarrow as pa

MOST_BYTES = 64 * 2**30
MOST_COLUMNS = 2_000
LONGEST_LINE = 1_000_000
HEADER_WITHIN = 100
"""Rows, titles included, among which the header is looked for."""

GAPS = ("", ".", "NA", "N/A", "#N/A", "<NA>", "NAN", "NULL")
SPACE = " \t\r\n\u00a0\u2009\u202f\u3000"
NUMERIC = re.compile(r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL(\([\d, ]+\))?")
DIGITS = "DECIMAL"
"""The type of a database's numbers that are kept as text, so that they lose no digit."""


class NotPlainError(Exception):
    """A file needs more care than the quick way of reading takes."""


class Places(Protocol):
    def find(self, rows: Sequence[int]) -> list[str]:
        """The place in the file of each 0-based record; `rows` ascends."""


@dataclass(frozen=True)
class Numbered:
    """Places known without reading: (record, its number) wherever an unbroken stretch starts."""

    unit: str = "row"
    starts: tuple[tuple[int, int], ...] = ((0, 1),)

    def find(self, rows: Sequence[int]) -> list[str]:
        starts = (self.starts[bisect_right(self.starts, r, key=lambda s: s[0]) - 1] for r in rows)
        return [f"{self.unit} {n + row - at}" for row, (at, n) in zip(rows, starts, strict=True)]


@dataclass(frozen=True)
class Column:
    name: str
    """Empty where the header gives none."""
    sql: str
    type: str = "VARCHAR"
    number: str | None = None
    """Where a column mixes text and numbers: the numbers, as DOUBLE."""
    bits: int | None = None
    """The significant bits of a float that the file keeps shorter than `type`."""
    labels: Mapping[float, str] = field(default_factory=dict)
    """What SPSS or Stata calls some of its numbers."""
    missing: tuple[str, ...] = ()
    """The file's own missing-value codes that stand in the column. `sql` has gaps for them."""
    with_missing: str | None = None
    """SQL for the column with those codes in place."""

    @property
    def numeric(self) -> bool:
        return bool(NUMERIC.fullmatch(self.type))

    @property
    def text(self) -> str:
        """SQL for the value as text. A whole number has no `.0`, and NaN is no value."""
        text = f"{self.sql}::VARCHAR"
        if not self.numeric or "INT" in self.type:
            return text
        return f"nullif(regexp_replace({text}, '\\.0+$', ''), 'nan')"


@dataclass(frozen=True)
class Table:
    path: Path
    columns: list[Column]
    source: str
    """What follows FROM; it gives the records in the file's order."""
    places: Callable[[int, int], Places] = lambda rows, lines: Numbered()
    """Given the number of records, and of lines in `scanned`. Raises if records were lost."""
    scanned: Path | None = None
    """The text file that DuckDB reads, if it reads one."""
    usual_decimal: str | None = None
    """The decimal mark where the values leave it open; None if either is as likely."""
    tidied: Callable[[], "Table"] | None = None
    """The same table by a slower way, which forgives more and can say where a fault is."""
    plain: Callable[[], Iterator["pa.Table"]] | None = None
    """The same records by a quicker way: slices of text, with each column's `sql` for its name."""
    fingerprint: tuple[str, int, int] | None = None
    """Its checksum, size and lines, where `path` is only a name, and no file."""


@dataclass(frozen=True)
class Reading:
    """What a reader of a format is given."""

    layout: Layout
    expected: Sequence[str]
    """Names by which to know the header. With none, it is known by its shape."""
    connection: Connection
    scratch: Path
    cleanup: ExitStack
    encoding_setting: str = "`encoding`"
    """How messages name the setting for this file's encoding."""

    def folder(self) -> Path:
        """A private folder that lasts until the reading is over."""
        return Path(self.cleanup.enter_context(TemporaryDirectory(dir=self.scratch)))


def key(name: str) -> str:
    """A column's name without its case, character width and spacing."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def trimmed(text: str) -> str:
    """SQL for `text` without outer white space, and NULL if nothing is left."""
    # Trimming costs five times as much as seeing that both ends are visible ASCII.
    bare = f"{text} BETWEEN '!' AND '~' AND reverse({text}) BETWEEN '!' AND '~'"
    return f"CASE WHEN {bare} THEN {text} ELSE nullif(trim({text}, {literal(SPACE)}), '') END"


def exact_path(path: Path) -> str:
    """SQL for a path that DuckDB's readers, which take patterns, match with this file alone."""
    return literal(glob.escape(str(path.absolute())))


def is_blank(cells: Sequence[str]) -> bool:
    return not "".join(cells).strip(SPACE)


def damaged(path: Path) -> InputError:
    return InputError(
        f"{path} cannot be read as a {path.suffix or 'text'} file. Check that it is whole, "
        "that its ending tells its format, and that no other program is writing it."
    )


def check_size(path: Path, size: int, most: int = MOST_BYTES) -> None:
    if size > most:
        raise InputError(
            f"{path} holds more than the limit of {most // 2**30} GiB for its format. "
            "Split it into several files, and list them in `path`."
        )


def check_width(path: Path, columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise InputError(
            f"{path} has {columns:,} columns, and the limit is {MOST_COLUMNS:,}. "
            "Leave out those that are not needed."
        )
