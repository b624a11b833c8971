"""What the loaded amounts show by the way that they are written: a decimal mark, and a currency."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ratiocore.errors import InputError
from ratioflow.intake.database import Connection
from ratioflow.intake.load.amounts import Shows, decimal_mark
from ratioflow.intake.sources.extract import File


@dataclass(frozen=True)
class Notation:
    connection: Connection
    table: str  # with the columns of `Amount.stored`
    aliases: Mapping[str, str]  # by amount
    files: list[File]

    def _seen(self, column: str, rows: range) -> Sequence[tuple[int, int, int]]:
        """Each number other than 0 in a column, with its count and its first row."""
        query = f"""SELECT {column}, count(*), min(rowid) FROM {self.table} WHERE {column} > 0
            AND rowid >= {rows.start} AND rowid < {rows.stop} GROUP BY ALL ORDER BY 3"""
        return self.connection.execute(query).fetchall()

    def _place(self, row: int, name: str) -> str:
        for file in self.files:
            if row < file.rows:
                break
            row -= file.rows
        return f"{file.path} {file.places.find([row])[0]}, column '{name}',"

    def mark(self, file: int, usual: str | None) -> str | None:
        """The decimal mark that all of one file's amounts show."""
        start = sum(earlier.rows for earlier in self.files[:file])
        counts, firsts = dict.fromkeys(Shows, 0), dict[Shows, tuple[int, str]]()
        for name, alias in self.aliases.items():
            for flag, count, row in self._seen(
                f"{alias}_shows", range(start, start + self.files[file].rows)
            ):
                counts[Shows(flag)] += count
                firsts.setdefault(Shows(flag), (row, name))
        return decimal_mark(counts, usual, lambda flag: self._place(*firsts[flag]))

    def check_currencies(self) -> None:
        rows = range(sum(file.rows for file in self.files))
        for name, alias in self.aliases.items():
            if len(seen := self._seen(f"{alias}_currency", rows)) > 1:
                first, other = (self._place(row, name) for *_, row in seen[:2])
                raise InputError(
                    f"{other} has the sign of another currency than {first} has. Convert the "
                    "amounts to one currency."
                )
