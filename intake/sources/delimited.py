"""CSV and its kin. DuckDB reads the records; Python's `csv` finds the header and any fault."""

import codecs
import csv
import gzip
import io
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import webencodings

from ratiocore.errors import InputError
from ratioflow.intake.database import literal
from ratioflow.intake.sources.table import (
    HEADER_WITHIN,
    LONGEST_LINE,
    Column,
    Numbered,
    Places,
    Reading,
    Table,
    check_size,
    check_width,
    exact_path,
    find_header,
    is_blank,
    no_header,
    trimmed,
)

SEPARATORS = ",;\t|"
CHUNK = 2**16
BUFFERS = [8_000_000, 16_000_000, 32_000_000]
"""A buffer that holds several row groups spares DuckDB merging small ones. It must split evenly
between DuckDB's threads, which fail on a remainder that is shorter than a line."""

csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))


@dataclass(frozen=True)
class Text:
    """A text file, perhaps gzipped. A byte-order mark overrules `encoding`."""

    path: Path
    encoding: str
    setting: str

    @property
    def gzipped(self) -> bool:
        return self.path.suffix.lower() == ".gz"

    def _bytes(self) -> Iterator[bytes]:
        try:
            with gzip.open(self.path) if self.gzipped else self.path.open("rb") as file:
                while chunk := file.read(CHUNK):
                    check_size(self.path, file.tell())
                    yield chunk
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise InputError(
                f"{self.path} is not a whole gzip file. Copy or compress it again."
            ) from None

    def decoded(self) -> tuple[Iterator[str], str]:
        """The text in pieces, and the name of its encoding."""
        codec = codecs.lookup(self.encoding)
        stated = webencodings.Encoding(codec.name, codec)
        pieces, used = webencodings.iter_decode(self._bytes(), stated, errors="strict")
        return pieces, used.name

    def lines(self) -> Iterator[str]:
        count, rest = 0, ""
        try:
            for piece in self.decoded()[0]:
                *whole, rest = io.StringIO(rest + piece, newline="").readlines()
                if len(whole[0] if whole else rest) > LONGEST_LINE:
                    raise self.too_long(count + 1)
                count += len(whole)
                yield from whole
        except UnicodeError as error:
            before = getattr(error, "object", b"")[: getattr(error, "start", 0)]
            line = count + rest.endswith("\n") + before.count(b"\n") + 1
            raise InputError(
                f"{self.path} line {line} is not {self.encoding} text. Set {self.setting} to the "
                'file\'s own, such as "cp932" (Shift-JIS), "cp1252" (Windows) or "utf-8".'
            ) from None
        if rest:
            yield rest

    def too_long(self, line: int) -> InputError:
        return InputError(
            f"{self.path} line {line} is longer than the limit of {LONGEST_LINE:,} characters. "
            "Look for a quotation mark that is never closed, or for lost line breaks."
        )

    def head(self) -> list[str]:
        """Enough lines to find the header in, however long each is."""
        lines, size = [], 0
        for line in islice(self.lines(), HEADER_WITHIN):
            lines.append(line)
            if (size := size + len(line)) > LONGEST_LINE:
                break
        return lines


@dataclass(frozen=True)
class Delimited:
    """A text file whose separator and header are known."""

    text: Text
    separator: str
    titles: int
    """Lines above the header."""
    top: int
    """Lines above the first record."""

    def records(self, *, strict: bool) -> Iterator[tuple[int, list[str]]]:
        """Each record with the line on which it starts."""
        line = self.top + 1

        def lines() -> Iterator[str]:
            start = size = 0
            for text in islice(self.text.lines(), self.top, None):
                start, size = line, len(text) + (size if start == line else 0)
                if size > LONGEST_LINE:
                    raise self.text.too_long(line)
                yield text

        reader = csv.reader(lines(), delimiter=self.separator, skipinitialspace=True, strict=strict)
        try:
            for cells in reader:
                if not is_blank(cells):
                    yield line, cells
                line = self.top + reader.line_num + 1
        except csv.Error:
            raise InputError(
                f"{self.text.path} line {line}: a quoted value is not closed where it should be. "
                'Close it, and write a quotation mark within it twice ("").'
            ) from None

    def find(self, rows: Sequence[int]) -> list[str]:
        asked = set(rows)
        records = enumerate(islice(self.records(strict=False), rows[-1] + 1))
        lines = {row: f"line {line}" for row, (line, _) in records if row in asked}
        return [lines.get(row, f"record {row + 1}") for row in rows]

    def places(self, rows: int, lines: int) -> Places:
        """If every line under the header holds one record, nothing need be read again."""
        clean = self.titles + lines == self.top + rows
        return Numbered("line", ((0, self.top + 1),)) if clean else self


def read_delimited(path: Path, reading: Reading) -> Table:
    text = Text(path, reading.layout.encoding, reading.encoding_setting)
    file, header = _header(text, reading)
    check_width(path, len(header))
    scanned = path
    if file.titles or text.gzipped or text.decoded()[1] != "utf-8":
        scanned = reading.folder() / "text.csv"
        with scanned.open("w", encoding="utf-8", newline="") as copy:
            copy.writelines(islice(text.lines(), file.titles, None))
    table = Table(
        path,
        [Column(name.strip(), f"c{n}") for n, name in enumerate(header)],
        _scan(scanned, file.separator, len(header)),
        places=file.places,
        scanned=scanned,
        usual_decimal="." if file.separator == "," else None,
    )
    return replace(table, tidied=lambda: _tidied(table, file, reading.folder() / "tidy.csv"))


def _header(text: Text, reading: Reading) -> tuple[Delimited, list[str]]:
    """Try each separator on the first lines, and keep the one that shows the best header."""
    head = text.head()
    if is_blank(head) and len(head) < HEADER_WITHIN:
        raise InputError(f"{text.path} is empty. Check that it was delivered whole.")
    found = []
    for separator in reading.layout.separator or SEPARATORS:
        reader = csv.reader(head, delimiter=separator, skipinitialspace=True)
        try:
            rows = [(cells, reader.line_num) for cells in reader]
        except csv.Error:
            raise text.too_long(reader.line_num) from None
        score, at = find_header([cells for cells, _ in rows], reading.expected)
        file = Delimited(text, separator, rows[at - 1][1] if at else 0, rows[at][1])
        found.append((score, file, rows[at][0]))
    score, file, header = max(found, key=lambda candidate: (candidate[0], len(candidate[2])))
    if not score:
        raise no_header(text.path, reading.expected, f"the `separator` and {text.setting}")
    return file, header


def _scan(path: Path, separator: str, width: int, longest: int = LONGEST_LINE) -> str:
    """Everything is read as text: DuckDB's sniffer would choose types from a sample."""
    names = [f"c{n}" for n in range(width)]
    buffer = min(BUFFERS, key=lambda size: abs(size - path.stat().st_size / 8))
    filled = trimmed(f"concat({', '.join(names)})")
    return f"""(
        FROM read_csv(
            {exact_path(path)}, columns = {{{", ".join(f"{c}: 'VARCHAR'" for c in names)}}},
            delim = {literal(separator)}, quote = '"', escape = '"', header = true,
            auto_detect = false, hive_partitioning = false, compression = 'none',
            max_line_size = {longest}, buffer_size = {buffer})
        WHERE CASE WHEN c0 BETWEEN '!' AND '~' THEN true ELSE {filled} IS NOT NULL END)"""


def _tidied(table: Table, file: Delimited, copy: Path) -> Table:
    """Write the records again without mixed line ends and lines of spaces, or name the fault."""
    width = len(table.columns)
    named = max(n for n, column in enumerate(table.columns, 1) if column.name)
    with copy.open("w", encoding="utf-8", newline="") as out:
        writer = csv.writer(out, quoting=csv.QUOTE_ALL)
        writer.writerow(range(width))
        for line, cells in file.records(strict=True):
            if len(cells) != width:
                if len(cells) < named or not is_blank(cells[width:]):
                    raise _ragged(table.path, line, len(cells), named)
                cells = (cells + [""] * width)[:width]
            writer.writerow(cells)
    source = _scan(copy, ",", width, longest=5 * LONGEST_LINE)  # DuckDB counts bytes
    return replace(table, source=source, places=lambda rows, lines: file, tidied=None)


def _ragged(path: Path, line: int, cells: int, width: int) -> InputError:
    advice = (
        "The line is cut short: complete it, or remove it if it is not a record."
        if cells < width
        else "Put quotation marks around any value that holds the separator."
    )
    return InputError(f"{path} line {line} has {cells} of the header's {width} fields. {advice}")
