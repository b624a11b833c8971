"""The input formats. To add one, write a reader and list its file endings in READERS."""

import mmap
import re
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import duckdb

from ratiocore.errors import InputError, some, suggestion
from ratioflow.intake.database import literal, name
from ratioflow.intake.sources.delimited import read_delimited
from ratioflow.intake.sources.floats import as_typed, short_floats
from ratioflow.intake.sources.spreadsheet import read_spreadsheet
from ratioflow.intake.sources.table import (
    Column,
    Reading,
    Table,
    check_size,
    check_width,
    exact_path,
    key,
)

CELLS_AT_ONCE = 10_000_000
PACKED = (".zip", ".bz2", ".xz", ".zst", ".7z", ".rar", ".tar", ".tgz", ".lz4", ".z")


def open_table(path: Path, reading: Reading) -> Table:
    """Open a file by its ending; any that is not listed is delimited text."""
    try:
        path.open("rb").close()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from None
    if not (size := path.stat().st_size):
        raise InputError(f"{path} is empty. Check that it was delivered whole.")
    check_size(path, size)
    if path.suffix.lower() not in READERS:
        _check_unpacked(path)
    with blaming(path):
        return READERS.get(path.suffix.lower(), read_delimited)(path, reading)


def _check_unpacked(path: Path) -> None:
    ending = Path(path.name.lower().removesuffix(".gz")).suffix
    if ending in (*PACKED, *READERS) or zipfile.is_zipfile(path):
        raise InputError(
            f"{path} is compressed, and only text in gzip (.csv.gz) is read that way. Unpack it; "
            "or, if it is a workbook, give it a workbook's ending."
        )


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Replace DuckDB's errors in reading `path`, which can quote records."""
    try:
        yield
    except duckdb.OutOfMemoryException:
        raise InputError(
            f"{path} needs more memory to load. Raise `memory_limit` under [run]."
        ) from None
    except (duckdb.InterruptException, duckdb.FatalException, duckdb.TransactionException):
        raise
    except duckdb.Error as error:
        if isinstance(error, duckdb.IOException) and "Could not write" in str(error):
            raise OSError(str(error)) from None
        raise _damaged(path) from None


def _damaged(path: Path) -> InputError:
    return InputError(
        f"{path} cannot be read as a {path.suffix or 'text'} file. Check that it is whole, "
        "that its ending tells its format, and that no other program is writing it."
    )


def _typed(path: Path, source: str, names: Sequence[str], reading: Reading) -> Table:
    check_width(path, len(names))
    source = f"{source} AS file({', '.join(f'c{n}' for n in range(len(names)))})"
    described = reading.connection.execute(f"DESCRIBE FROM {source}").fetchall()
    columns = [
        Column(given.strip(), sql, kind)
        for given, (sql, kind, *_) in zip(names, described, strict=True)
    ]
    return Table(path, columns, source)


def read_parquet(path: Path, reading: Reading) -> Table:
    # The names come from the schema, since the reader renames those that repeat.
    schema = f"SELECT name, num_children FROM parquet_schema({exact_path(path)})"
    names, nested = [], 0
    for given, children in reading.connection.execute(schema).fetchall()[1:]:
        if nested:
            nested -= 1
        else:
            names.append(re.sub(r"^__index_level_\d+__$", "", given))  # pandas' unnamed index
        nested += children or 0
    source = f"read_parquet({exact_path(path)}, hive_partitioning = false)"
    return _typed(path, source, names, reading)


def read_duckdb(path: Path, reading: Reading) -> Table:
    execute = reading.connection.execute
    alias = name(f"source_{reading.folder().name}")
    execute(f"ATTACH {literal(str(path.absolute()))} AS {alias} (TYPE duckdb, READ_ONLY)")
    reading.cleanup.callback(execute, f"DETACH {alias}")
    listed = execute(
        "SELECT schema_name, table_name, list(column_name ORDER BY column_index) "
        f"FROM duckdb_columns() WHERE database_name = {literal(alias[1:-1])} "
        "AND table_oid IN (SELECT table_oid FROM duckdb_tables()) GROUP BY ALL ORDER BY ALL"
    ).fetchall()
    tables = {f"{row[0]}.{row[1]}".removeprefix("main."): row for row in listed}
    stated = reading.layout.table
    chosen = [table for table in tables if stated is None or key(table) == key(stated)]
    if stated and not chosen:
        raise InputError(f"{path} has no table '{stated}'. {suggestion(stated, tables)}")
    if len(chosen) != 1:
        raise InputError(f"{path} has these tables: {some(tables, 30) or 'none'}. Set `table`.")
    schema, table, names = tables[chosen[0]]
    return _typed(path, f"{alias}.{name(schema)}.{name(table)}", names, reading)


def read_statistical(kind: str, path: Path, reading: Reading) -> Table:
    """SAS, Stata and SPSS. The library turns the file's own missing-value codes into gaps."""
    try:
        import pyreadstat
    except ImportError:
        raise InputError(
            f'{path}: SAS, Stata and SPSS need an extra. In the checkout: pip install ".[stats]"'
        ) from None
    layout, folder = reading.layout, reading.folder()
    encoding = layout.encoding if "encoding" in layout.model_fields_set else None
    read = partial(getattr(pyreadstat, f"read_{kind}"), str(path), encoding=encoding)
    parts: list[str] = []
    try:
        about = read(metadataonly=True)[1]
        check_width(path, len(about.column_names))
        if kind == "xport":
            _check_whole_xport(path, sum(about.variable_storage_width.values()))
        short = short_floats(kind, about)
        step = CELLS_AT_ONCE // len(about.column_names)
        while True:
            frame = read(row_offset=step * len(parts), row_limit=step)[0]
            for column in short.keys() & set(frame.select_dtypes(float)):  # dates aside
                frame[column] = as_typed(frame[column].to_numpy(), short[column])
            part = folder / f"{len(parts)}.parquet"
            frame.to_parquet(part, index=False)
            parts.append(exact_path(part))
            if len(frame) < step or step * len(parts) == about.number_rows:
                break
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError):
        advice = f"If its text is the trouble, set {reading.encoding_setting}."
        raise InputError(f"{_damaged(path)} {advice}") from None
    source = f"read_parquet([{', '.join(parts)}], union_by_name = true, hive_partitioning = false)"
    table = _typed(path, source, about.column_names, reading)
    return replace(table, columns=[replace(c, bits=short.get(c.name)) for c in table.columns])


def _check_whole_xport(path: Path, width: int) -> None:
    """Records follow the OBS header, padded with spaces to 80 bytes. Version 8 counts them."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        start = data.find(b"HEADER RECORD*******OBS") + 80
        rows, over = divmod(len(data) - start, width)
        counted = re.match(rb" +(\d+) ", data[start - 32 : start])
        if (
            len(data) % 80
            or data[len(data) - over :].strip()
            or (counted and int(counted[1]) > rows)
        ):
            raise InputError(f"{path} is cut short after row {rows}. Copy or export it again.")


READERS: dict[str, Callable[[Path, Reading], Table]] = {
    **dict.fromkeys([".parquet", ".pq"], read_parquet),
    **dict.fromkeys([".duckdb", ".ddb", ".db"], read_duckdb),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], read_spreadsheet),
    **dict.fromkeys([".sav", ".zsav"], partial(read_statistical, "sav")),
    ".dta": partial(read_statistical, "dta"),
    ".sas7bdat": partial(read_statistical, "sas7bdat"),
    ".xpt": partial(read_statistical, "xport"),
}
