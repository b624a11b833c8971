"""The quick way through a text file that has one record on each line and nothing to forgive."""

from codecs import BOM_UTF8
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from ratioflow.intake.sources.quoting import Dialect
from ratioflow.intake.sources.table import LONGEST_LINE, NotPlainError

BETWEEN = "\x1f"
"""No plain file holds it, so it can join values."""

SLICE = 2**23
BLOCK = 2**18
"""pyarrow refuses a line that is longer than two blocks, so none passes that is over the limit."""


def _check_quoting(lines: bytes, dialect: Dialect) -> None:
    """pyarrow would mend a stray quotation mark, where the full reader names it."""
    if not dialect.quote or dialect.quote.encode() not in lines:
        return
    quote, separator = (rf"\x{{{ord(sign):x}}}" for sign in (dialect.quote, dialect.separator))
    value = rf"({quote}([^{quote}\r\n]|{quote}{quote})*{quote}|[^{quote}{separator}\r\n]*)"
    proper = rf"\A({value}[{separator}\r\n])*{value}\z"
    if not pc.match_substring_regex(pa.scalar(lines, pa.binary()), proper).as_py():
        raise NotPlainError


def plain_slices(path: Path, dialect: Dialect, names: list[str]) -> Iterator[pa.Table]:
    """The records under the first line as text, a few megabytes at a time."""
    options = {
        "read_options": csv.ReadOptions(column_names=names, block_size=BLOCK),
        "parse_options": csv.ParseOptions(
            delimiter=dialect.separator, quote_char=dialect.quote or False
        ),
        "convert_options": csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
        ),
    }
    with path.open("rb") as file:
        header = file.readline(LONGEST_LINE)
        if not header.endswith(b"\n") or b"\r" in header.rstrip(b"\r\n"):
            raise NotPlainError
        _check_quoting(header, dialect)
        if not file.peek(1).strip():
            raise NotPlainError
        while lines := file.read(SLICE) + file.readline(LONGEST_LINE):
            if BETWEEN.encode() in lines or lines.startswith(BOM_UTF8):  # pyarrow would drop it
                raise NotPlainError
            _check_quoting(lines, dialect)
            yield csv.read_csv(pa.py_buffer(lines), **options)
