"""Copies opened files into one stored table, converting each value on the way."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeVar

import duckdb
import pyarrow as pa

from ratiocore.errors import InputError
from ratioflow.intake.config.document import Source
from ratioflow.intake.database import Connection, arrow, create_empty, literal
from ratioflow.intake.database import name as quoted
from ratioflow.intake.load.amounts import Amount, Shows, with_steps
from ratioflow.intake.load.codes import BLOCK
from ratioflow.intake.load.files import Fingerprints, fingerprint, loaded_file
from ratioflow.intake.load.header import Columns
from ratioflow.intake.load.notation import Notation
from ratioflow.intake.load.plain import Blocks, by_block, converted, in_packs, unpacked
from ratioflow.intake.row_groups import read_ahead, streamed
from ratioflow.intake.sources.extract import File
from ratioflow.intake.sources.formats import blaming
from ratioflow.intake.sources.table import Column, NotPlainError, Table, key, trimmed

STORED = "stored_records"
"""Its columns are numbered, so that none can hide DuckDB's rowid, which counts the records."""

UNREAD = (duckdb.InvalidInputException, duckdb.NotImplementedException)

T = TypeVar("T")


def scanning(table: Table, scan: Callable[[Table], T]) -> tuple[Table, T]:
    """Scan a table, or else its tidied form; and say which it was."""
    with blaming(table.path):
        if table.tidied:
            with suppress(*UNREAD):
                return table, scan(table)
            table = table.tidied()
        return table, scan(table)


def _with(columns: Mapping[str, str], query: str) -> str:
    added = "".join(f", {sql} AS {quoted(alias)}" for alias, sql in columns.items())
    return f"SELECT *{added} FROM ({query})"


@dataclass
class Loader:
    """Makes the table STORED, and `originals`: the amounts that are not stored as written."""

    connection: Connection
    source: Source
    headers: Sequence[Columns]
    codes: Sequence[str]
    amounts: Sequence[str]
    classifying: Sequence[str] = ()
    """The codes that the levels are made from."""
    levels: Mapping[str, str] = field(default_factory=dict)
    """More columns, as SQL over those codes."""
    derived: Mapping[str, str] = field(default_factory=dict)
    """More columns, as SQL over the others."""
    decoded: dict[str, str] = field(default_factory=dict)
    """Filled in loading: SQL over `shown_from` for any column that STORED lacks as such."""
    shown_from: str = STORED

    @property
    def stored(self) -> dict[str, str]:
        return {name: f"v{n}" for n, name in enumerate(self.headers[0])}

    def sql(self, alias: str) -> str:
        """For a column, over `shown_from`."""
        return self.decoded.get(alias, quoted(alias))

    def load(self, tables: Sequence[Table]) -> list[File]:
        """One pass, unless a file's first records gave the wrong idea of its decimal mark."""
        tables = list(tables)
        marks = []
        for n, header in enumerate(self.headers):
            mark = self.source.decimal or tables[n].usual_decimal
            if mark is None:
                tables[n], mark = scanning(tables[n], partial(self._guess, header))
            marks.append(mark)
        self.connection.execute(
            'CREATE TABLE originals (row BIGINT, "column" VARCHAR, text VARCHAR, problem VARCHAR)'
        )
        with ThreadPoolExecutor(1) as pool:
            on_disk = [table for table in tables if not table.fingerprint]
            paths = dict.fromkeys(p for table in on_disk for p in (table.path, table.scanned) if p)
            prints = {path: pool.submit(fingerprint, path) for path in paths}
            if self._may_be_plain(tables, marks):
                # The full way meets any real fault again, and names it.
                with suppress(NotPlainError, pa.ArrowInvalid, InputError, *UNREAD):
                    return self._fill_plain(tables, prints)
            files = self._fill(tables, marks, prints)
            amounts = {column: self.stored[column] for column in self.amounts}
            notation = Notation(self.connection, STORED, amounts, files)
            shown = [
                self.source.decimal or notation.mark(n, table.usual_decimal) or marks[n]
                for n, table in enumerate(tables)
            ]
            if shown != marks:
                files = self._fill(tables, shown, prints)
            notation.check_currencies()
        self._set_originals_aside()
        return files

    def _may_be_plain(self, tables: Sequence[Table], marks: Sequence[str]) -> bool:
        settled = all(t.plain and t.usual_decimal == "." for t in tables) and {*marks} == {"."}
        ids = {*self.source.id_columns}
        known = ids <= self.stored.keys() and ids.isdisjoint(self.classifying)
        return bool(
            settled and known and self.amounts and not any(map(self._missing, self.amounts))
        )

    def _fill_plain(self, tables: Sequence[Table], prints: Fingerprints) -> list[File]:
        stored, files, blocks = self.stored, [], Blocks()
        packs = in_packs([a for c, a in stored.items() if c not in (*self.codes, *self.amounts)])
        amounts, classifying = (
            [stored[c] for c in own] for own in (self.amounts, self.classifying)
        )

        def convert(header: Columns, texts: pa.Table) -> pa.Table:
            named = {alias: texts[header[name].sql] for name, alias in stored.items()}
            return converted(named, amounts, packs, classifying, blocks)

        for n, (table, header) in enumerate(zip(tables, self.headers, strict=True)):
            assert table.plain is not None
            slices = map(partial(convert, header), read_ahead(table.plain()))
            with blaming(table.path), streamed(self.connection, "plain", read_ahead(slices)):
                rows = self._insert(self._plain_query(), is_first=n == 0, packs=packs)
            files.append(loaded_file(table, rows, ".", prints))
        codes = self._codes_by_block(blocks.table(classifying)) if classifying else {}
        self.shown_from, members = unpacked(STORED, packs)
        self.decoded = codes | members | ({BLOCK: BLOCK} if codes else {})
        return files

    def _tidied(self, name: str) -> str:
        """SQL for a code of a plain file."""
        alias = self.stored[name]
        code = self._code(name, Column(name, alias))
        if name == self.source.id_columns[0]:  # the line may be blank, and no record
            code = f"coalesce({code}, error('no id'))"
        return f"{code} AS {alias}"

    def _plain_query(self) -> str:
        codes = [c for c in self.codes if c in self.stored and c not in self.classifying]
        return _with(
            self.derived, f"SELECT * REPLACE ({', '.join(map(self._tidied, codes))}) FROM plain"
        )

    def _codes_by_block(self, blocks: pa.Table) -> dict[str, str]:
        """Tidy the codes and derive the levels once for each block."""
        self.connection.register("blocks", blocks)
        codes = f"SELECT {', '.join(map(self._tidied, self.classifying))} FROM blocks"
        found = arrow(self.connection, _with(self.levels, codes))
        self.connection.unregister("blocks")
        return {alias: by_block(codes) for alias, codes in found.to_pydict().items()}

    def _fill(self, tables: list[Table], marks: Sequence[str], prints: Fingerprints) -> list[File]:
        def insert(n: int, table: Table) -> int:
            return self._insert(self._query(table, self.headers[n], marks[n]), is_first=n == 0)

        files = []
        for n, mark in enumerate(marks):
            tables[n], rows = scanning(tables[n], partial(insert, n))
            files.append(loaded_file(tables[n], rows, mark, prints))
        return files

    def _insert(self, query: str, is_first: bool, packs: Iterable[str] = ()) -> int:
        if is_first:
            compressions = self._compressions() | dict.fromkeys(packs, "fsst")
            create_empty(self.connection, STORED, query, compressions)
        return int(self.connection.execute(f"INSERT INTO {STORED} {query}").fetchall()[0][0])

    def _compressions(self) -> dict[str, str]:
        known = dict.fromkeys(self.codes, "dictionary") | dict.fromkeys(self.amounts, "alp")
        known[self.source.id] = "fsst"
        return {alias: known[name] for name, alias in self.stored.items() if name in known}

    def _set_originals_aside(self) -> None:
        for column in self.amounts:
            alias = self.stored[column]
            self.connection.execute(f"""
                INSERT INTO originals SELECT rowid, {literal(column)}, {alias}_original,
                    if({alias} IS NULL, 'unreadable', 'rounded')
                FROM {STORED} WHERE {alias}_original IS NOT NULL""")
            for working in ("original", "shows", "currency"):
                self.connection.execute(f"ALTER TABLE {STORED} DROP COLUMN {alias}_{working}")

    def _guess(self, header: Columns, table: Table) -> str:
        """The mark to try first."""
        first = replace(table, source=f"(FROM {table.source} LIMIT 2000)")
        shows = ", ".join(f"{self.stored[name]}_shows" for name in self.amounts)
        query = f"SELECT [{shows}] FROM ({self._query(first, header, '.')})"
        seen = [flag for (row,) in self.connection.execute(query).fetchall() for flag in row]
        return "," if seen.count(Shows.COMMA) > seen.count(Shows.POINT) else "."

    def _missing(self, name: str) -> list[str]:
        own = [
            c for given, cs in self.source.missing_in.items() if key(given) == key(name) for c in cs
        ]
        return [code.strip() for code in (*own, *(self.source.missing * (name in self.amounts)))]

    def _query(self, table: Table, header: Columns, mark: str) -> str:
        values, amounts = [], []
        for name, alias in self.stored.items():
            column = header[name]
            if name in self.amounts:
                amounts.append(amount := Amount(column, alias, mark, self._missing(name)))
                values += amount.stored(with_shows=not self.source.decimal)
            elif name in self.codes:
                values.append(f"{self._code(name, column)} AS {alias}")
            else:
                values.append(f"{self._passed_through(name, column)} AS {alias}")
        source = with_steps(table.source, amounts)
        return _with({**self.levels, **self.derived}, f"SELECT {', '.join(values)} FROM {source}")

    def _code(self, name: str, column: Column) -> str:
        code = trimmed(column.text)
        missing = ", ".join(map(literal, self._missing(name)))
        return f"CASE WHEN {code} NOT IN ({missing}) THEN {code} END" if missing else code

    def _passed_through(self, name: str, column: Column) -> str:
        """A column as the file has it; as text, if the files do not agree on its type."""
        own = [header[name] for header in self.headers]
        if len({(other.type, bool(other.with_missing)) for other in own}) == 1:
            return column.with_missing or column.sql
        return replace(column, sql=column.with_missing or column.sql).text
