"""Splits lines of text into fields, where quotation marks are not always what they should be."""

import re
from dataclasses import dataclass
from typing import Any

NOT_PROSE = re.compile(r"[\W\d]*|NA")
"""A number or a gap, as a record has and a sentence with commas does not."""


@dataclass(frozen=True)
class Dialect:
    separator: str
    quote: str
    """Empty if values are never quoted."""

    @property
    def options(self) -> dict[str, Any]:
        """For `csv.reader`."""
        return {
            "delimiter": self.separator,
            "quotechar": self.quote or None,
            "skipinitialspace": True,
        }

    def split_loosely(self, record: str) -> list[str] | None:
        """The fields of a record that `csv` refuses, or None if a quotation mark lacks its pair.

        A value such as `"Alpha" Ltd` only starts with a quotation mark, and stays as typed.
        """
        q, s = re.escape(self.quote), re.escape(self.separator)
        field = re.compile(rf" *{q}((?:[^{q}]|{q}{q})*+){q} *{s}|([^{s}\r\n]*){s}")
        text, at, cells = record.rstrip("\r\n") + self.separator, 0, []
        while at < len(text):
            if not (found := field.match(text, at)):
                return None
            quoted, bare = found.groups()
            if bare and bare.lstrip().startswith(self.quote) and bare.count(self.quote) % 2:
                return None
            cells.append(bare if quoted is None else quoted.replace(self.quote * 2, self.quote))
            at = found.end()
        return cells

    def holds_records(self, lines: list[str], width: int) -> bool:
        """Whether several lines of one quoted record would each be a record without the quoting."""
        split = (line.rstrip("\r\n").split(self.separator) for line in lines)
        whole = [cells for cells in split if len(cells) >= width]
        return len(whole) > 1 and any(NOT_PROSE.fullmatch(c) for row in whole[1:] for c in row)
