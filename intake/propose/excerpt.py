"""Some lines of a large text file, taken without reading the rest."""

import codecs
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from ratioflow.intake.config.document import Layout
from ratioflow.intake.sources.delimited import SEPARATORS
from ratioflow.intake.sources.table import HEADER_WITHIN, LONGEST_LINE
from ratioflow.intake.sources.text import Text

STRETCHES = 200
"""Neighbouring lines are kept together: they show a firm's plants, or its months."""


@dataclass(frozen=True)
class Excerpt:
    lines: list[bytes]
    """The file's first lines, and so its header; then whole records."""
    encoding: str
    rows: int | None
    """About how many lines the file has. None where only its start could be read."""


def excerpt(path: Path, layout: Layout, size: int) -> Excerpt | None:
    """About `size` bytes of the file, or None if it is hardly larger than that."""
    text = Text(path, layout.encoding, "`encoding`")
    if not text.gzipped and path.stat().st_size <= 2 * size:
        return None
    text.head()  # names a wrong encoding
    if text.gzipped or "\n".encode(text.decoded()[1]).removeprefix(codecs.BOM_UTF8) != b"\n":
        return _start(text, layout, 2 * size)
    with path.open("rb") as file:
        head = [file.readline(LONGEST_LINE) for _ in range(HEADER_WITHIN)]
        if not all(line.endswith(b"\n") for line in head):  # old Macintosh line ends
            return _start(text, layout, 2 * size)
        head = _until_closed(head, layout)
        lines = list(_stretches(file, sum(map(len, head)), path.stat().st_size, size))
    rows = path.stat().st_size * len(lines) // max(sum(map(len, lines)), 1)
    return Excerpt(head + _whole_records(lines, layout), layout.encoding, rows)


def _start(text: Text, layout: Layout, size: int) -> Excerpt | None:
    """Packed text and UTF-16 cannot be entered in the middle."""
    lines, rest = [], text.lines()
    while size > 0:
        if not (more := [line.encode() for line in islice(rest, HEADER_WITHIN)]):
            return None
        lines += more
        size -= sum(map(len, more))
    return Excerpt(_until_closed(lines, layout), "utf-8", None)


def _until_closed(lines: list[bytes], layout: Layout) -> list[bytes]:
    """The lines up to the last one that does not end inside a quoted value."""
    marks, end = 0, 0
    for n, line in enumerate(lines, 1):
        marks += line.count(layout.quote.encode()) if layout.quote else 0
        end = end if marks % 2 else n
    return lines[:end]


def _stretches(file: BinaryIO, start: int, end: int, size: int) -> Iterator[bytes]:
    """The lines that begin in evenly spaced stretches of the file."""
    for n in range(STRETCHES):
        at = start + (end - start) * n // STRETCHES
        file.seek(at - 1)
        file.readline(LONGEST_LINE)  # the rest of a line that began before
        while file.tell() < at + size // STRETCHES and (line := file.readline(LONGEST_LINE)):
            yield line


def _whole_records(lines: Sequence[bytes], layout: Layout) -> list[bytes]:
    """The lines with the usual number of fields. Others are parts of records of several lines."""
    separators = [separator.encode() for separator in layout.separator or SEPARATORS]
    bare = lines
    if q := layout.quote.encode():
        # A value that is not closed takes the line's end with it. 12" pipes opens none.
        start = re.escape(b"".join(separators))
        quoted = re.compile(rb"(?<![^%b]) *%b(?:[^%b]|%b%b)*+%b?" % (start, q, q, q, q, q))
        bare = [quoted.sub(b"", line) for line in lines]
    shapes = Counter((s, n) for line in bare[::10] for s in separators if (n := line.count(s)))
    if not shapes:
        return []
    (separator, count), _ = shapes.most_common(1)[0]
    return [
        line
        for line, rest in zip(lines, bare, strict=True)
        if rest.count(separator) == count and rest.endswith(b"\n")
    ]
