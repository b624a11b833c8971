"""Copies opened files into one stored table, converting each value on the way."""

import hashlib
import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

import duckdb
import numpy as np

from ratiocore.errors import InputError
from ratioflow.intake.config.document import Source
from ratioflow.intake.database import Connection, create_empty, literal
from ratioflow.intake.database import name as quoted
from ratioflow.intake.load.amounts import Amount, PlainAmount, Shows, decimal_mark, with_steps
from ratioflow.intake.load.header import Columns
from ratioflow.intake.sources.extract import File
from ratioflow.intake.sources.formats import blaming
from ratioflow.intake.sources.table import Column, Table, key, trimmed

STORED = "stored_records"
"""Its columns are numbered, so that none can hide DuckDB's rowid, which counts the records."""

UNREAD = (duckdb.InvalidInputException, duckdb.NotImplementedException)

T = TypeVar("T")
Fingerprints = Mapping[Path, Future[tuple[str, int, int]]]


def fingerprint(path: Path) -> tuple[str, int, int]:
    """A file's SHA-256, size and lines, those that are empty at its end aside."""
    digest, size, breaks, last = hashlib.sha256(), 0, 0, b""
    with path.open("rb") as file:
        while chunk := file.read(2**20):
            digest.update(chunk)
            size += len(chunk)
            breaks += int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord("\n")))
            last = chunk
    return (
        digest.hexdigest(),
        size,
        breaks + 1 - last[len(last.rstrip(b"\r\n")) :].count(b"\n"),
    )


def _ends_in_a_digit(text: Path | None) -> bool:
    if text is None:
        return False
    with text.open("rb") as file:
        file.seek(-1, os.SEEK_END)
        return file.read().isdigit()


def scanning(table: Table, scan: Callable[[Table], T]) -> tuple[Table, T]:
    """Scan a table, or else its tidied form; and say which it was."""
    with blaming(table.path):
        if table.tidied:
            with suppress(*UNREAD):
                return table, scan(table)
            table = table.tidied()
        return table, scan(table)


@dataclass
class Loader:
    """Makes the table STORED, and `originals`: the amounts that are not stored as written."""

    connection: Connection
    source: Source
    headers: Sequence[Columns]
    codes: Sequence[str]
    amounts: Sequence[str]
    derived: Mapping[str, str] = field(default_factory=dict)
    """More columns to store, as SQL over the others."""

    @property
    def stored(self) -> dict[str, str]:
        return {name: f"v{n}" for n, name in enumerate(self.headers[0])}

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
                untidied = [replace(table, tidied=None) for table in tables]
                with suppress(InputError):  # the full way meets any real fault again, and names it
                    return self._fill(untidied, marks, prints, PlainAmount)
            files = self._fill(tables, marks, prints, Amount)
            shown, start = [], 0
            for table, file, mark in zip(tables, files, marks, strict=True):
                shown.append(self.source.decimal or self._mark(table, file, start) or mark)
                start += file.rows
            if shown != marks:
                files = self._fill(tables, shown, prints, Amount)
        self._set_originals_aside()
        return files

    def _may_be_plain(self, tables: Sequence[Table], marks: Sequence[str]) -> bool:
        settled = all(t.scanned and t.usual_decimal == "." for t in tables) and {*marks} == {"."}
        return bool(settled and self.amounts and not any(map(self._missing, self.amounts)))

    def _fill(
        self, tables: list[Table], marks: Sequence[str], prints: Fingerprints, kind: type[Amount]
    ) -> list[File]:
        files = []
        for n, mark in enumerate(marks):
            table, rows = scanning(tables[n], partial(self._insert, n, mark, kind))
            if not rows:
                raise InputError(
                    f"{table.path} has a header but no records. Check that it was delivered whole."
                )
            tables[n] = table
            sha256, size, lines = table.fingerprint or prints[table.path].result()
            lines = prints[table.scanned].result()[2] if table.scanned else lines
            places, cut = table.places(rows, lines), _ends_in_a_digit(table.scanned)
            files.append(File(table.path, sha256, size, rows, places, mark, cut))
        return files

    def _insert(self, n: int, mark: str, kind: type[Amount], table: Table) -> int:
        query = self._query(table, self.headers[n], mark, kind)
        if n == 0:
            create_empty(self.connection, STORED, query, self._compressions())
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
            for working in ("original", "shows"):
                self.connection.execute(f"ALTER TABLE {STORED} DROP COLUMN {alias}_{working}")

    def _guess(self, header: Columns, table: Table) -> str:
        """The mark to try first."""
        first = replace(table, source=f"(FROM {table.source} LIMIT 2000)")
        shows = ", ".join(f"{self.stored[name]}_shows" for name in self.amounts)
        query = f"SELECT [{shows}] FROM ({self._query(first, header, '.', Amount)})"
        seen = [flag for (row,) in self.connection.execute(query).fetchall() for flag in row]
        return "," if seen.count(Shows.COMMA) > seen.count(Shows.POINT) else "."

    def _missing(self, name: str) -> list[str]:
        own = [
            c for given, cs in self.source.missing_in.items() if key(given) == key(name) for c in cs
        ]
        return [code.strip() for code in (*own, *(self.source.missing * (name in self.amounts)))]

    def _query(self, table: Table, header: Columns, mark: str, kind: type[Amount]) -> str:
        values, amounts = [], []
        for name, alias in self.stored.items():
            column = header[name]
            if name in self.amounts:
                amounts.append(amount := kind(column, alias, mark, self._missing(name)))
                values += amount.stored(with_shows=not self.source.decimal)
            elif name in self.codes:
                code = trimmed(column.text)
                if missing := ", ".join(map(literal, self._missing(name))):
                    code = f"CASE WHEN {code} NOT IN ({missing}) THEN {code} END"
                values.append(f"{code} AS {alias}")
            else:
                values.append(f"{self._passed_through(name, column)} AS {alias}")
        source = with_steps(table.source, amounts)
        derived = "".join(f", {sql} AS {quoted(alias)}" for alias, sql in self.derived.items())
        return f"SELECT *{derived} FROM (SELECT {', '.join(values)} FROM {source})"

    def _passed_through(self, name: str, column: Column) -> str:
        """A column as the file has it; as text, if the files do not agree on its type."""
        own = [header[name] for header in self.headers]
        if len({(other.type, bool(other.with_missing)) for other in own}) == 1:
            return column.with_missing or column.sql
        return replace(column, sql=column.with_missing or column.sql).text

    def _mark(self, table: Table, file: File, start: int) -> str | None:
        """The decimal mark that all of one file's amounts show."""
        counts = dict.fromkeys(Shows, 0)
        firsts: dict[Shows, tuple[int, str]] = {}
        for name in self.amounts:
            shows = f"{self.stored[name]}_shows"
            for flag, count, row in self.connection.execute(
                f"SELECT {shows}, count(*), min(rowid) FROM {STORED} WHERE {shows} > 0 "
                f"AND rowid >= {start} AND rowid < {start + file.rows} GROUP BY ALL"
            ).fetchall():
                counts[Shows(flag)] += count
                firsts.setdefault(Shows(flag), (row - start, name))

        def first(flag: Shows) -> str:
            row, name = firsts[flag]
            return f"{file.path} {file.places.find([row])[0]}, column '{name}',"

        return decimal_mark(counts, table.usual_decimal, first)
