"""Refuses lines that plainly are no businesses: notes, headers, and totals that are marked as such.

A line is marked by a word for an id, or by the lack of a code. Any other total is loaded, and
ratiocore.doubts.lines doubts it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ratiocore.arrays import Flags
from ratiocore.errors import InputError, some
from ratioflow.intake.database import Connection, arrow, digest, literal, name
from ratioflow.intake.sources.extract import File
from ratioflow.intake.sources.table import key, trimmed

ROUGHLY, NEAR = 0.05, 1e-3
"""A suppressed cell may put a sum off by the first share, and rounding by the second."""
MANY = 10
"""A business seldom equals so many others, none of them 0, by chance."""
NOTE = r"[:：]|^[^\pL\pN]|(\s+\S+){7}"
"""What tells a note from an id where the ids are names."""
ID = r"[\w./+-]*\d[\w./+-]*"
WORD = "[A-Za-z]{3}|[^ -~]"
FIRST = 1000
"""The records that show what the file's ids are like."""


@dataclass(frozen=True)
class Lines:
    """One file's records, which stand in `records` from `start` on."""

    connection: Connection
    file: File
    start: int
    id: str
    codes: Sequence[str]
    amounts: Sequence[str]

    def check(self, columns: Sequence[str]) -> None:
        """Notes are looked for only if `columns` has all the file's, which show one to be bare."""
        if self._starts_with_units():
            raise InputError(
                f"{self.file.path} {self.file.places.find([0])[0]} has no id and no amounts, as a "
                "row of units or labels under the header has. Remove it."
            )
        unusual, header = self._unusual(), self._header(columns)
        word = f"coalesce(regexp_matches({name(self.id)}, '{WORD}'), true)"
        label = f"CASE WHEN {unusual} THEN {word} ELSE false END"
        named = self._named(unusual)
        bare = self._bare(unusual, NOTE if named and not self.codes else ".")
        counts = ", ".join(f"count(*) FILTER ({kind})" for kind in (word, header, bare))
        [(labels, headers, bare_lines)] = self._rows(counts, unusual)
        self._refuse(
            self._where(header) if headers else [],
            "repeats the header. Remove it; or keep the parts in files of their own, and list "
            "those in `path`.",
        )
        marks = [label] * (0 < labels <= self.file.rows / 2) + self._uncoded()
        self._refuse(
            sorted({row for mark in marks for row in self._totals(mark)}),
            "holds the totals of other records, and is not a business. Remove every line of "
            "totals and subtotals.",
        )
        self._refuse(
            self._notes(bare, columns, named) if columns and bare_lines else [],
            "has words for an id and no amounts, as a note or a heading has. Remove it; or, if it "
            "is a business, fill in its code or another of its cells.",
        )

    def _refuse(self, rows: Sequence[int], cause: str) -> None:
        if rows:
            raise InputError(f"{self.file.path} {some(self.file.places.find(rows))} {cause}")

    def _query(self, select: str, where: str = "true") -> str:
        own = f"__row >= {self.start} AND __row < {self.start + self.file.rows}"
        return f"SELECT {select} FROM records WHERE {own} AND ({where})"

    def _rows(self, select: str, where: str) -> list[tuple[Any, ...]]:
        return self.connection.execute(self._query(select, where)).fetchall()

    def _where(self, condition: str) -> list[int]:
        return sorted(row - self.start for (row,) in self._rows("__row", condition))

    def _array(self, select: str) -> NDArray[Any]:
        return np.asarray(arrow(self.connection, self._query(select))[0])

    def _starts_with_units(self) -> bool:
        bare = " AND ".join(f"{name(column)} IS NULL" for column in (self.id, *self.amounts))
        return bool(self._rows("1", f"__row = {self.start} AND {bare}"))

    def _unusual(self) -> str:
        """SQL for an id that is absent, or is not one word with a digit where most have theirs."""
        id = name(self.id)
        [(stem,)] = self._rows(
            rf"coalesce(mode(regexp_extract({id}, '^(\D*)\d', 1) ORDER BY __row), '')",
            f"__row < {self.start + FIRST}",
        )
        usual = f"{id} >= {literal(stem + '0')} AND {id} < {literal(stem + ':')}"
        return f"CASE WHEN {usual} AND NOT contains({id}, ' ') THEN false ELSE true END"

    def _header(self, columns: Sequence[str]) -> str:
        """SQL for a line with the names of columns for its id, and its first code or amount."""
        known = {self.id, *self.codes, *self.amounts, *columns}
        spelled = {spelling for column in known for spelling in (key(column), column.lower())}
        # Files that were joined keep their byte-order marks.
        names = ", ".join(
            literal(mark + text) for text in sorted(spelled) for mark in ("", "\ufeff")
        )
        tests = [f"lower({name(column)}) IN ({names})" for column in (*self.codes[:1], self.id)]
        if self.amounts and not self.codes:  # a business may be called ID or COST
            first = self.amounts[0]
            worded = f"SELECT row FROM originals WHERE lower(trim(text)) IN ({names})"
            tests.append(
                f"__row IN ({worded}) OR {name(first)} = try_cast({literal(first)} AS DOUBLE)"
            )
        return f"CASE WHEN {tests[0]} THEN {tests[-1]} END"  # codes are the quicker to test

    def _worded(self, unusual: str) -> str:
        """SQL for an id with a word or without a digit, other than a code such as NEW001."""
        id = name(self.id)
        worded = rf"regexp_matches({id}, '{WORD}|^\D*$')"
        return f"{unusual} AND {worded} AND NOT regexp_full_match({id}, {literal(ID)})"

    def _named(self, unusual: str) -> bool:
        """Whether most ids are names."""
        share = f"avg(({self._worded(unusual)})::INT)"
        return bool(self._rows(f"{share} > 0.5", f"__row < {self.start + FIRST}")[0][0])

    def _bare(self, unusual: str, pattern: str) -> str:
        """SQL for a line that may be a note, going by its id, codes and amounts."""
        id = name(self.id)
        empty = " AND ".join(f"{name(c)} IS NULL" for c in (*self.codes, *self.amounts)) or "true"
        return f"""CASE WHEN ({empty}) OR {id} LIKE '%:' OR {id} LIKE '%：'
            THEN {self._worded(unusual)} AND regexp_matches({id}, {literal(pattern)}) END"""

    def _uncoded(self) -> list[str]:
        """SQL for a line that lacks a code, if such lines hold as much as totals would."""
        lacking = " OR ".join(f"{name(code)} IS NULL" for code in self.codes)
        sums = ", ".join(f"sum(abs({name(amount)}))" for amount in self.amounts)
        if not (lacking and sums and any(theirs := self._rows(sums, lacking)[0])):
            return []
        whole = self._rows(sums, "true")[0]
        return [lacking] * any(x and x > y / 3 for x, y in zip(theirs, whole, strict=True))

    def _groupings(self, marked: Flags) -> Iterator[NDArray[np.int32]]:
        """What a total may add up: the file, a stretch between marked lines, or a domain."""
        yield np.zeros(self.file.rows, np.int32)
        yield (headed := marked.cumsum(dtype=np.int32))
        yield headed - marked
        for depth in range(len(self.codes)):
            hashes = self._query(digest(map(name, self.codes[: depth + 1])))
            domains = arrow(self.connection, hashes)[0].combine_chunks().dictionary_encode()
            yield np.asarray(domains.indices)

    def _totals(self, mark: str) -> list[int]:
        """The marked lines that equal the unmarked ones of a group, if half of them do."""
        marked = self._array(mark)
        rows = np.flatnonzero(marked)
        columns = [self._array(f"coalesce({name(amount)}, 0)") for amount in self.amounts]
        given = sum((x[rows] != 0 for x in columns), np.zeros(len(rows), np.int16))
        totals = np.zeros(len(rows), bool)
        for group in self._groupings(marked) if given.any() else ():
            near, rough, most_parts = np.zeros((3, len(rows)), np.int32)
            for x in columns:
                others = np.where(marked, 0, x)
                off = abs(np.bincount(group, others)[group[rows]] - x[rows])
                parts = np.bincount(group, others != 0)[group[rows]].astype(np.int32)
                near += (agrees := off < NEAR * abs(x[rows]))
                rough += off < ROUGHLY * abs(x[rows])
                most_parts = np.maximum(most_parts, parts * agrees)
            totals |= (rough > given / 2) & (most_parts >= np.where(near > 1, 2, MANY))
        # Among thousands of marked lines a few are totals by chance, but never half of them.
        return rows[totals].tolist() if totals.sum() >= np.count_nonzero(given) / 2 else []

    def _notes(self, bare: str, columns: Sequence[str], named: bool) -> list[int]:
        """Lines of words alone. Where the ids are names, such a line may be a business."""
        id = name(self.id)
        cells = ", ".join(trimmed(f"{name(column)}::VARCHAR") for column in columns)
        # The text after "Source:" may stand in the next cell.
        alone = f"list_count([{cells}]) <= 1 + regexp_matches({id}, '[:：]$')::INT"
        notes = f"CASE WHEN {bare} THEN {alone} END"
        if not named:
            return self._where(notes)
        signs = [f"regexp_matches({id}, {literal(NOTE)})"]
        for code in map(name, self.codes):  # a heading stands above the first record of a code
            above = self._query("min(__row) - 1", f"{code} IS NOT NULL")
            signs.append(f"__row IN ({above} GROUP BY {code})")
        return self._where(f"{notes} AND ({' OR '.join(signs)})")
