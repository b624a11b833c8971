"""An extract's way into DuckDB: the view `records`, and tables `originals` and `domain_names`."""

import glob
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from ratiocore.errors import InputError, suggestion
from ratioflow.intake.config.document import Config, Layout
from ratioflow.intake.database import Connection, connect, digest, literal, name
from ratioflow.intake.load.codes import BLOCK
from ratioflow.intake.load.files import fingerprint
from ratioflow.intake.load.header import aligned, check_names, named_columns
from ratioflow.intake.load.ids import joined_id
from ratioflow.intake.load.labels import check_labels
from ratioflow.intake.load.levels import Classification, classification, level_codes
from ratioflow.intake.load.loader import Loader, scanning
from ratioflow.intake.load.totals import Lines
from ratioflow.intake.sources.extract import Extract
from ratioflow.intake.sources.floats import check_digits
from ratioflow.intake.sources.formats import open_table
from ratioflow.intake.sources.query import read_query
from ratioflow.intake.sources.table import Reading, Table, trimmed

WIDE = 50
"""DuckDB loads on a second thread only if a quarter of its limit holds 4 MB for each column."""


def extract_files(config: Config, path: str | tuple[str, ...]) -> list[Path]:
    """One pattern means its newest match; a list means every match of each of its patterns."""
    if isinstance(path, str):
        return [max(_matches(config, path), key=lambda file: (file.stat().st_mtime_ns, file))]
    files = [file for pattern in path for file in _matches(config, pattern)]
    return list(dict.fromkeys(files))


def _matches(config: Config, pattern: str) -> list[Path]:
    if (exact := config.beside(pattern)).is_file():
        return [exact]
    folder = config.path.parent
    found = glob.glob(str(Path(pattern).expanduser()), root_dir=folder, recursive=True)  # noqa: PTH207
    # Excel keeps a lock file, ~$NAME, beside a workbook that is open.
    files = [folder / f for f in found if (folder / f).is_file() and Path(f).name[:2] != "~$"]
    if not files:
        raise InputError(
            f"{exact}: no such file. Check the path in {config.path.name}, "
            "which is relative to that file."
        )
    return sorted(files)


def ingest(
    config: Config,
    files: list[Path],
    connection: Connection,
    scratch: Path,
    wanted: Sequence[str] | None = None,
    texts: Sequence[str] = (),
    secret: str | None = None,
) -> Extract:
    """Load `files` as one extract; or, with none, the configuration's database.

    With `wanted`, only the id, those amounts and `texts`. A configured column that the files lack
    is left out, and so are the levels made from it. `secret` is a password from Prefect.
    """
    settings, whole = config.settings, wanted is None
    source = settings.extract
    codes = list(dict.fromkeys([*source.id_columns, *(settings.code_columns if whole else texts)]))
    amounts = settings.own_amounts if wanted is None else list(dict.fromkeys(wanted))
    with ExitStack() as cleanup:
        reading = Reading(
            settings.extract, [*codes, *amounts, *settings.texts], connection, scratch, cleanup
        )
        tables = [open_table(file, reading) for file in files]
        if not files:
            tables = [read_query(config, secret, reading)]
        headers = aligned(
            tables, [named_columns(t, reading.expected, others=whole) for t in tables]
        )
        if whole:
            check_names(tables[0], headers[0], settings)
        amounts = [amount for amount in amounts if amount in headers[0]]
        loader = Loader(connection, source, headers, codes, amounts)
        stored = loader.stored
        lookups = read_lookups(config, scratch) if whole else {}
        levels, loader.levels = _levels(config, stored, lookups) if whole else ({}, {})
        loader.classifying = [c for c in settings.level_columns if whole and c in stored]
        loader.derived = joined_id(connection, tables[0], source, stored, cleanup)
        if len(stored) + 2 * len(amounts) > WIDE:
            connection.execute(f"SET memory_limit = '{settings.run.ample_memory}'")
        loaded = loader.load(tables)
    for column in headers[0]:  # what separators at the ends of lines leave
        unnamed, sql = (
            not any(header[column].name for header in headers),
            loader.sql(stored[column]),
        )
        if unnamed and not _any_value(connection, loader.shown_from, sql):
            del stored[column]
    _write_view(connection, loader, stored, levels)
    _write_names(connection, lookups)
    _check_lookups(config, connection, levels)
    check_labels(connection, tables[0].path, settings.extract, headers, amounts)
    rows = 0
    for file, header in zip(loaded, headers, strict=True):
        check_digits(connection, file, rows, {c: header[c] for c in codes if c in stored})
        if {*source.id_columns} <= {*stored}:
            grouping = [*source.period, *settings.level_columns] if whole else texts
            grouping = [code for code in grouping if code in stored]
            lines = Lines(connection, file, rows, source.id, grouping, amounts)
            lines.check(list(stored) if whole else [])
        rows += file.rows
    missing = {c: [code for header in headers for code in header[c].missing] for c in stored}
    return Extract(loaded, rows, list(stored), levels, missing)


def _any_value(connection: Connection, table: str, column: str) -> bool:
    found = f"SELECT 1 FROM {table} WHERE {trimmed(f'{column}::VARCHAR')} IS NOT NULL LIMIT 1"
    return bool(connection.execute(found).fetchall())


def read_lookups(config: Config, scratch: Path) -> dict[str, Classification]:
    found = {}
    for level in config.settings.level:
        if lookup := level.lookup:
            path = config.beside(lookup.path)
            required = [column for column in (lookup.key, lookup.code, lookup.label) if column]
            setting = f"`encoding` in the `lookup` of level '{level.name}'"
            rows = read_table(path, required, scratch, setting, lookup.encoding, lookup.sheet)
            found[level.name] = classification(lookup, path, rows)
    return found


def _levels(
    config: Config, stored: Mapping[str, str], lookups: Mapping[str, Classification]
) -> tuple[dict[str, str], dict[str, str]]:
    """The column of each level's code, and the SQL of those columns that are derived."""
    own = {alias: column for column, alias in stored.items()}
    levels: dict[str, str] = {}
    derived = {}
    for level in config.settings.level:
        for title, sql in level_codes(level, stored, lookups.get(level.name)).items():
            levels[title] = own.get(sql, f"__level_{config.settings.level_names.index(title)}")
            if sql not in own:
                derived[levels[title]] = sql
    return levels, derived


def _check_lookups(config: Config, connection: Connection, levels: Mapping[str, str]) -> None:
    for level in config.settings.level:
        if not (level.lookup and level.lookup.code and level.name in levels):
            continue
        if not _any_value(connection, "records", name(levels[level.name])):
            raise InputError(
                f"No code in the column '{level.column}' is among the '{level.lookup.key}' of "
                f"{config.beside(level.lookup.path)}. Codes are text: look for lost leading zeros."
            )


def _write_view(
    connection: Connection, loader: Loader, stored: Mapping[str, str], levels: Mapping[str, str]
) -> None:
    aliases = {**stored, **{column: column for column in (*loader.levels, *loader.derived)}}
    columns = {c: loader.sql(alias) for c, alias in aliases.items()}
    columns[BLOCK] = loader.decoded.get(BLOCK) or digest(columns[c] for c in levels.values())
    shown = ", ".join(f"{sql} AS {name(column)}" for column, sql in columns.items())
    connection.execute(
        f"CREATE VIEW records AS SELECT rowid AS __row, {shown} FROM {loader.shown_from}"
    )


def _write_names(connection: Connection, lookups: Mapping[str, Classification]) -> None:
    connection.execute("CREATE TABLE domain_names (level VARCHAR, domain VARCHAR, name VARCHAR)")
    rows = [(level, *named) for level, found in lookups.items() for named in found.names.items()]
    if rows:
        values = ", ".join(f"({', '.join(map(literal, row))})" for row in rows)
        connection.execute(f"INSERT INTO domain_names VALUES {values}")


def read_table(
    path: Path,
    required: Sequence[str],
    scratch: Path,
    setting: str,
    encoding: str | None = None,
    sheet: str | None = None,
) -> list[tuple[str, dict[str, str | None]]]:
    """A small table as trimmed text: each row with its place.

    A row's keys are the names in `required`, and the other columns' names in lower case.
    `setting` tells the user where `encoding` is stated.
    """
    with connect(spill=scratch) as connection, ExitStack() as cleanup:
        layout = Layout(encoding=encoding, sheet=sheet) if encoding else Layout(sheet=sheet)
        table = open_table(path, Reading(layout, required, connection, scratch, cleanup, setting))
        columns = named_columns(table, required)
        for column in required:
            if column not in columns:
                raise InputError(f"{path} has no column '{column}'. {suggestion(column, columns)}")
        texts = ", ".join(trimmed(column.text) for column in columns.values())

        def fetch(table: Table) -> list[tuple[str | None, ...]]:
            return connection.execute(f"SELECT {texts} FROM {table.source}").fetchall()

        table, rows = scanning(table, fetch)
        places = table.places(len(rows), fingerprint(table.scanned or path)[2])
    names = [column if column in required else column.lower() for column in columns]
    found = places.find(range(len(rows))) if rows else []
    return [(at, dict(zip(names, row, strict=True))) for at, row in zip(found, rows, strict=True)]
