"""CSV and its kin. DuckDB reads the records; Python's `csv` finds the header and any fault."""

import csv
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from ratiocore.errors import InputError
from ratioflow.intake.database import literal
from ratioflow.intake.sources.headers import check_header, find_header, no_header
from ratioflow.intake.sources.plain import plain_slices
from ratioflow.intake.sources.quoting import Dialect
from ratioflow.intake.sources.table import (
    HEADER_WITHIN,
    LONGEST_LINE,
    Column,
    Numbered,
    Places,
    Reading,
    Table,
    check_width,
    exact_path,
    is_blank,
    trimmed,
)
from ratioflow.intake.sources.text import Text

SEPARATORS = ",;\t|"
BUFFERS = [8_000_000, 16_000_000, 32_000_000]
"""A buffer that holds several row groups spares DuckDB merging small ones. It must split evenly
between DuckDB's threads, which fail on a remainder that is shorter than a line."""
UNQUOTED = 'If an extract never quotes its values, set `quote = ""`.'

csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))


@dataclass(frozen=True)
class Delimited:
    """A text file whose separator and header are known."""

    text: Text
    dialect: Dialect
    titles: int
    """Lines above the header."""
    top: int
    """Lines above the first record."""
    width: int
    """Fields of the header, up to the last that has a name."""
    multiline: bool
    """Whether a quoted value may hold lines that look like records."""

    def records(self) -> Iterator[tuple[int, list[str]]]:
        """Each record with the line on which it starts. Raises at a stray quotation mark."""
        line = self.top + 1
        held: list[str] = []  # the lines of the record being read

        def lines() -> Iterator[str]:
            size = 0
            for text in islice(self.text.lines(), self.top, None):
                size = len(text) + (size if held else 0)
                if size > LONGEST_LINE:
                    raise self.text.too_long(line)
                held.append(text)
                yield text

        reader = csv.reader(lines(), strict=True, **self.dialect.options)
        while True:
            try:
                cells: list[str] | None = next(reader)
            except StopIteration:
                return
            except csv.Error:
                cells = self.dialect.split_loosely("".join(held))
            if cells is None:
                raise InputError(
                    f"{self.text.path} line {line}: a quoted value is not closed where it should "
                    f'be. Close it, and write a quotation mark within it twice (""). {UNQUOTED}'
                )
            if len(held) > 1:
                self.check_one_record(line, held)
            if not is_blank(cells):
                yield line, cells
            line += len(held)
            held.clear()

    def check_one_record(self, line: int, lines: list[str]) -> None:
        if not self.multiline and self.dialect.holds_records(lines, self.width):
            raise InputError(
                f"{self.text.path} line {line} opens a quotation that line {line + len(lines) - 1} "
                "closes, which would make one record of several. Remove the stray quotation marks. "
                f"{UNQUOTED} If those lines really are one record, set `multiline = true`."
            )

    def find(self, rows: Sequence[int]) -> list[str]:
        asked = set(rows)
        records = enumerate(islice(self.records(), rows[-1] + 1))
        lines = {row: f"line {line}" for row, (line, _) in records if row in asked}
        return [lines.get(row, f"record {row + 1}") for row in rows]


def read_delimited(path: Path, reading: Reading) -> Table:
    text = Text(path, reading.layout.encoding, reading.encoding_setting)
    file, header = _header(text, reading)
    scanned = path
    if file.titles or text.gzipped or text.decoded()[1] != "utf-8":
        scanned = reading.folder() / "text.csv"
        with scanned.open("w", encoding="utf-8", newline="") as copy:
            copy.writelines(islice(text.lines(), file.titles, None))
    else:
        text.check_no_nul()
    source = _scan(scanned, file.dialect, len(header))

    def places(rows: int, lines: int) -> Places:
        """If every line under the header holds one record, nothing need be read again."""
        if file.titles + lines == file.top + rows:
            return Numbered("line", ((0, file.top + 1),))
        if reading.connection.execute(_joined_records(source, file)).fetchall():
            for _ in file.records():  # raises, with the lines
                pass
        return file

    table: Table = Table(
        path,
        [Column(name.strip(), f"c{n}") for n, name in enumerate(header)],
        source,
        places=places,
        scanned=scanned,
        usual_decimal="." if file.dialect.separator == "," else None,
        plain=lambda: plain_slices(scanned, file.dialect, [c.sql for c in table.columns]),
    )
    return replace(table, tidied=lambda: _tidied(table, file, reading.folder() / "tidy.csv"))


def _joined_records(source: str, file: Delimited) -> str:
    """SQL for a record whose values hold a line break and the separators of a whole record."""
    separators = f"len(string_split(cells, {literal(file.dialect.separator)})) - 1"
    return f"""SELECT 1 FROM (SELECT concat(*COLUMNS(*)) AS cells FROM {source})
        WHERE (contains(cells, chr(10)) OR contains(cells, chr(13)))
        AND {separators} >= {file.width - 1} LIMIT 1"""


def _header(text: Text, reading: Reading) -> tuple[Delimited, list[str]]:
    """Try each separator on the first lines, and keep the one that shows the best header."""
    head, layout = text.head(), reading.layout
    if is_blank(head) and len(head) < HEADER_WITHIN:
        raise InputError(f"{text.path} is empty. Check that it was delivered whole.")
    found = []
    for separator in layout.separator or SEPARATORS:
        dialect = Dialect(separator, layout.quote)
        reader = csv.reader(head, **dialect.options)
        try:
            rows, ends = zip(*((cells, reader.line_num) for cells in reader), strict=True)
        except csv.Error:
            raise text.too_long(reader.line_num) from None
        score, at = find_header(rows, reading.expected)
        width = max((n for n, name in enumerate(rows[at], 1) if name.strip()), default=0)
        file = Delimited(
            text, dialect, ends[at - 1] if at else 0, ends[at], width, layout.multiline
        )
        found.append((score, file, rows[at], rows[at + 1 :]))
    score, file, header, below = max(found, key=lambda one: (one[0], len(one[2])))
    if not score:
        raise no_header(text.path, reading.expected, f"the `separator` and {text.setting}")
    check_width(text.path, len(header))
    file.check_one_record(file.titles + 1, head[file.titles : file.top])
    check_header(text.path, header, below)
    return file, header


def _scan(path: Path, dialect: Dialect, width: int, longest: int = LONGEST_LINE) -> str:
    """Everything is read as text: DuckDB's sniffer would choose types from a sample."""
    names = [f"c{n}" for n in range(width)]
    buffer = min(BUFFERS, key=lambda size: abs(size - path.stat().st_size / 4))
    quote = literal(dialect.quote)
    filled = trimmed(f"concat({', '.join(names)})")
    return f"""(
        FROM read_csv(
            {exact_path(path)}, columns = {{{", ".join(f"{c}: 'VARCHAR'" for c in names)}}},
            delim = {literal(dialect.separator)}, quote = {quote}, escape = {quote}, header = true,
            auto_detect = false, hive_partitioning = false, compression = 'none',
            max_line_size = {longest}, buffer_size = {buffer})
        WHERE CASE WHEN c0 BETWEEN '!' AND '~' THEN true ELSE {filled} IS NOT NULL END)"""


def _tidied(table: Table, file: Delimited, copy: Path) -> Table:
    """Write the records again as plain CSV, which DuckDB reads, or name the fault."""
    width = len(table.columns)
    with copy.open("w", encoding="utf-8", newline="") as out:
        writer = csv.writer(out, quoting=csv.QUOTE_ALL)
        writer.writerow(range(width))
        for line, cells in file.records():
            if len(cells) != width:
                if len(cells) < file.width or not is_blank(cells[width:]):
                    raise _ragged(table.path, line, len(cells), file.width)
                cells = (cells + [""] * width)[:width]
            writer.writerow(cells)
    source = _scan(copy, Dialect(",", '"'), width, longest=5 * LONGEST_LINE)  # DuckDB counts bytes
    return replace(table, source=source, places=lambda rows, lines: file, tidied=None, plain=None)


def _ragged(path: Path, line: int, cells: int, width: int) -> InputError:
    advice = (
        "The line is cut short: complete it, or remove it if it is not a record."
        if cells < width
        else "Put quotation marks around any value that holds the separator."
    )
    return InputError(f"{path} line {line} has {cells} of the header's {width} fields. {advice}")
