"""What is known of an extract once it is loaded: its files, columns and levels, but no values."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path

from ratioflow.intake.sources.table import Places


@dataclass(frozen=True)
class File:
    path: Path
    sha256: str
    size: int
    rows: int
    places: Places
    decimal: str = "."
    may_be_cut: bool = False  # it is text, and ends in a digit with no line break


@dataclass(frozen=True)
class Period:
    name: str
    order: tuple[int, ...]
    """Numbers that sort it in time, such as (2024, 1)."""
    checksum: str = ""


@dataclass(frozen=True)
class Extract:
    files: list[File]
    rows: int
    columns: list[str]
    """The extract's own columns in file order, spelled as the configuration spells them."""
    levels: dict[str, str]
    """For each level, coarsest first, the column of `records` that holds its code."""
    missing: dict[str, list[str]] = field(default_factory=dict)
    """The files' own missing-value codes, which stay in the columns that pass through."""
    period: Period | None = None
    """Where the records are those of one period among several."""

    @property
    def rows_at_a_cut(self) -> list[int]:
        """The records whose last amount may have lost digits, as their file ends inside it."""
        ends = accumulate(file.rows for file in self.files)
        return [end - 1 for end, file in zip(ends, self.files, strict=True) if file.may_be_cut]

    def locate(self, rows: Sequence[int]) -> list[str]:
        """Where each 0-based record stands in its file, such as "line 12" or "b.csv line 12"."""
        asked = sorted({int(row) for row in rows})
        alike = len({file.path.name for file in self.files}) < len(self.files)
        found: dict[int, str] = {}
        start = 0
        for file in self.files:
            own = asked[bisect_right(asked, start - 1) : bisect_right(asked, start + file.rows - 1)]
            label = f"{file.path if alike else file.path.name} " if len(self.files) > 1 else ""
            if own:
                places = file.places.find([row - start for row in own])
                found |= {row: label + place for row, place in zip(own, places, strict=True)}
            start += file.rows
        return [found[int(row)] for row in rows]
