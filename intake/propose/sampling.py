"""Draws the records from which an extract is judged. The same files give the same sample."""

import math
import os
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from ratiocore.errors import InputError
from ratioflow.intake.config.document import Config
from ratioflow.intake.database import Connection
from ratioflow.intake.load.amounts import Amount, with_steps
from ratioflow.intake.load.header import Columns, aligned, named_columns
from ratioflow.intake.load.loader import scanning
from ratioflow.intake.propose.columns import Sampled
from ratioflow.intake.propose.excerpt import STRETCHES, excerpt
from ratioflow.intake.sources.formats import READERS, open_table
from ratioflow.intake.sources.table import GAPS, Column, Reading, Table, key, trimmed
from ratioflow.intake.sources.typed import typed_table

MOST_ROWS = 20_000
MOST_CELLS = 400_000
MOST_BYTES = 2_000_000
MOST_FILES = 10
SCANNED_CELLS = 10_000_000
"""A larger table is not scanned, but entered at a few places."""

DIGITS, WORD = re.compile("-?[0-9]{1,18}"), re.compile("[a-zA-Z]{2}")

Row = Sequence[str | None]


@dataclass(frozen=True)
class Sample:
    columns: list[Sampled]
    rows: int | None
    """About how many records the extract has. None if only its start was seen."""
    whole: bool
    """Whether every record is in the sample."""

    @property
    def size(self) -> int:
        return len(self.columns[0].which)


@dataclass(frozen=True)
class _Part:
    """What was drawn from one file."""

    table: Table
    header: Columns
    cells: dict[str, Row]
    """Of each column, by the key of its name."""
    rows: int | None
    whole: bool


def draw(files: Sequence[Path], config: Config, connection: Connection, scratch: Path) -> Sample:
    """From `files`; or, with none, from the configuration's database."""
    source = config.settings.extract
    chosen = files[:: max(math.ceil(len(files) / MOST_FILES), 1)]
    with ExitStack() as cleanup:
        known = [column for column in source.id_columns if column]
        reading = Reading(source, known, connection, scratch, cleanup)
        parts = [_from_file(file, len(chosen), reading) for file in chosen]
        parts = parts or [_from_database(config, reading)]
    header = aligned([part.table for part in parts], [part.header for part in parts])[0]
    cells = {name: [cell for part in parts for cell in part.cells[key(name)]] for name in header}
    numbers = _numbers(connection, set().union(*cells.values()), source.decimal)
    titles = _titles(parts[0].table.path)
    columns = [
        _sampled(name, cells[name], numbers, titles.get(column.name) or "", column.labels)
        for name, column in header.items()
    ]
    counts = [part.rows for part in parts if part.rows]
    scale = max(len(files) / len(parts), 1)
    rows = round(sum(counts) * scale) if len(counts) == len(parts) else None
    return Sample(columns, rows, len(chosen) == len(files) and all(part.whole for part in parts))


def _from_file(path: Path, files: int, reading: Reading) -> _Part:
    """One file's share of the sample."""
    is_text = path.suffix.lower() not in READERS and path.is_file()
    # A fault in the excerpt is met again in the file itself, where its line can be named.
    with suppress(InputError):
        if is_text and (found := excerpt(path, reading.layout, MOST_BYTES // files)):
            copy = reading.folder() / "excerpt.csv"
            copy.write_bytes(b"".join(found.lines))
            layout = reading.layout.model_copy(update={"encoding": found.encoding})
            table = open_table(copy, replace(reading, layout=layout))
            part = _from_table(table, files, reading.connection)
            return replace(part, table=replace(table, path=path), rows=found.rows, whole=False)
    return _from_table(open_table(path, reading), files, reading.connection)


def _from_database(config: Config, reading: Reading) -> _Part:
    """The first records of the result. SQL has no quick way to sample that all databases know."""
    from ratioflow.intake.sources.drivers import Database

    source = config.settings.extract
    password = os.environ.get(source.password_env) if source.password_env else None
    if source.password_env and not password:
        raise InputError("The environment variable that --password-env names is not set.")
    with closing(Database(config, source.url or "", password).batches()) as batches:
        taken = [next(batches)]
        while (more := next(batches, None)) is not None and sum(map(len, taken)) < MOST_ROWS:
            taken.append(more)
    names = taken[0].schema.names
    result = pa.Table.from_batches(taken).rename_columns([f"c{n}" for n in range(len(names))])
    reading.connection.register("result", result)
    table = typed_table(Path("The query's result"), "result", names, reading)
    part = _from_table(table, 1, reading.connection)
    return part if more is None else replace(part, rows=None, whole=False)


def _from_table(table: Table, files: int, connection: Connection) -> _Part:
    header = named_columns(table, [])
    wanted = max(min(MOST_ROWS, MOST_CELLS // len(header)) // files, 1)
    texts = ", ".join(column.text for column in header.values())
    cells = f"list_transform([{texts}], lambda cell: {trimmed('cell')})"

    def fetch(table: Table) -> tuple[int, list[Row]]:
        [(rows,)] = connection.execute(f"SELECT count(*) FROM {table.source}").fetchall()
        drawn = connection.execute(f"SELECT {cells} FROM {_stretches(table, rows, wanted)}")
        return rows, [record for (record,) in drawn.fetchall()]

    table, (rows, records) = scanning(table, fetch)
    if not rows:
        raise InputError(
            f"{table.path} has a header but no records. Check that it was delivered whole."
        )
    columns: dict[str, Row] = dict(zip(map(key, header), zip(*records, strict=True), strict=True))
    return _Part(table, header, columns, rows, rows <= wanted)


def _stretches(table: Table, rows: int, wanted: int) -> str:
    """SQL for about `wanted` records, in evenly spaced stretches of neighbours."""
    if rows <= wanted:
        return table.source
    if table.scanned or rows * len(table.columns) <= SCANNED_CELLS:
        step = rows // min(STRETCHES, wanted // 20 + 1)
        taken = f"(row_number() OVER () - 1) % {step} < {step * wanted // rows}"
        return f"(FROM {table.source} QUALIFY {taken})"
    count = min(max(300 // len(table.columns), 3), 40)  # each costs a row group's decoding
    stretches = (
        f"(FROM {table.source} LIMIT {wanted // count + 1} OFFSET {rows * n // count})"
        for n in range(count)
    )
    return f"({' UNION ALL '.join(stretches)})"


def _numbers(
    connection: Connection, texts: Collection[str | None], decimal: str | None
) -> dict[str, float]:
    """Each text that a run would read as an amount, under the mark that fits most of them."""
    # Most cells are bare digits, which are alike under both marks.
    plain = {text: float(text) for text in texts if text and DIGITS.fullmatch(text)}
    others = [text for text in texts if text and text not in plain and not WORD.search(text)]
    connection.register("cells", pa.table({"cell": pa.array(others, pa.string())}))
    point, comma = (Amount(Column("", "cell"), alias, mark, ()) for alias, mark in ("p.", "c,"))
    read = connection.execute(
        f"SELECT cell, {point.value}, {comma.value} FROM {with_steps('cells', [point, comma])}"
    ).fetchall()
    by_point = {cell: number for cell, number, _ in read if number is not None}
    by_comma = {cell: number for cell, _, number in read if number is not None}
    commas = decimal == "," if decimal else len(by_comma) > len(by_point)
    return plain | (by_point | by_comma if commas else by_comma | by_point)


def _sampled(
    name: str, cells: Row, numbers: Mapping[str, float], title: str, labels: Mapping[float, str]
) -> Sampled:
    texts = [cell for cell in dict.fromkeys(cells) if cell and cell.upper() not in GAPS]
    places: dict[str | None, int] = {text: n for n, text in enumerate(texts)}
    which = np.array([places.get(cell, -1) for cell in cells])
    return Sampled(
        name, texts, np.array([numbers.get(text, np.nan) for text in texts]), which, title, labels
    )


def _titles(path: Path) -> Mapping[str, str | None]:
    """The labels that SPSS, Stata and SAS give to columns."""
    reader = READERS.get(path.suffix.lower())
    if not isinstance(reader, partial):
        return {}
    import pyreadstat

    read = getattr(pyreadstat, f"read_{reader.args[0]}")
    with suppress(UnicodeError, pyreadstat.ReadstatError):  # they are only hints
        return dict(read(str(path), metadataonly=True)[1].column_names_to_labels)
    return {}
