"""Finds the header among a file's first rows, and tells it from a record."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from ratiocore.errors import InputError, some
from ratioflow.intake.sources.table import GAPS, HEADER_WITHIN, SPACE, key

NUMBER = re.compile(r"[-+−($€£¥]*\d[\d.,' ]*([eE][-+]?\d+)?[-)$€£¥円]*")
YEAR = re.compile(r"(19|20)\d\d")


def find_header(rows: Sequence[Sequence[str]], expected: Sequence[str]) -> tuple[int, int]:
    """How well the likeliest of a file's first rows does as its header (0: not), and its index."""
    if expected:
        keys = {key(name) for name in expected}
        scores = [len(keys.intersection(map(key, row))) for row in rows]
    else:
        # A title fills few cells; a header fills about as many as the fullest rows below it.
        filled = [sum(bool(cell.strip(SPACE)) for cell in row) for row in rows]
        widths = Counter(len(row) for row, n in zip(rows, filled, strict=True) if n)
        width = max(widths, key=lambda w: (widths[w], w), default=0)
        most = max((n for row, n in zip(rows, filled, strict=True) if len(row) == width), default=0)
        scores = [width * (n > most / 2) for n in filled]
    best = max(scores, default=0)
    return best, scores.index(best) if best else 0


def no_header(path: Path, expected: Sequence[str], advice: str) -> InputError:
    # The first row is not quoted: in a file without a header it is a record.
    named = f" that names any of {some(map(repr, expected), 10)}" if expected else ""
    return InputError(
        f"{path}: no header{named} is among its first {HEADER_WITHIN} rows. "
        f"Check the names of the columns, and {advice}."
    )


def check_header(path: Path, header: Sequence[str], below: Sequence[Sequence[str]]) -> None:
    """Refuse a header that is a record: names of columns are shown where no value may be."""
    rows = [row for row in below if [*row] != [*header]]  # files joined with their headers
    votes = [
        _vote(cell.strip(SPACE), [row[n].strip(SPACE) for row in rows if n < len(row)])
        for n, cell in enumerate(header)
    ]
    if not header[0].strip(SPACE):  # pandas and R give their index no name
        votes[0] = None
    values, names = votes.count("value"), votes.count("name")
    # Items of a form may be named by numbers, but hardly the first column; and a record's "X" or
    # "n.a." among amounts looks like a name.
    starts_as_record = votes[0] == "value" and (values >= names or re.search(r"\d{3}", header[0]))
    if starts_as_record or (values and not names):
        raise InputError(
            f"{path} has no header: its first row looks like the records under it. Put the names "
            "of the columns above them. If that row is the header, start each name with a letter."
        )


def _shape(text: str) -> str:
    """B0017 and B204 have one shape, and so have all numbers."""
    return "9" if NUMBER.fullmatch(text) else re.sub(r"\d+", "9", text)


def _vote(cell: str, below: Sequence[str]) -> str | None:
    """Whether a cell is a "value" like those below it or a "name"; None if it may be either."""
    values = [value for value in below if value.upper() not in GAPS]
    numbered = sum(bool(re.fullmatch(r"\S*9\S*", _shape(value))) for value in values)
    mostly_numbered = numbered > len(values) / 2
    if cell.upper() in GAPS:
        return "value" if mostly_numbered else None
    if YEAR.fullmatch(cell):
        return None
    if "9" in _shape(cell) and _shape(cell) in map(_shape, values):
        return "value"
    if mostly_numbered:
        return "name" if re.search(r"[^\W\d]", cell) else None
    return "value" if cell in values else None
