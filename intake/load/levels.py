"""The code of each level: a column, its prefix, or what a lookup table makes of either."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ratiocore.errors import InputError
from ratioflow.intake.config.document import CROSS, Level, Lookup
from ratioflow.intake.database import literal

Rows = Sequence[tuple[str, Mapping[str, str | None]]]


@dataclass(frozen=True)
class Classification:
    """What a lookup table says: the code of each key, and the name of each code."""

    codes: dict[str, str]
    names: dict[str, str]


def classification(lookup: Lookup, path: Path, rows: Rows) -> Classification:
    codes: dict[str, str] = {}
    names: dict[str, str] = {}
    places: dict[str, str] = {}
    for place, row in rows:
        key, code = row[lookup.key], row[lookup.code or lookup.key]
        if key is None or code is None:
            continue
        places.setdefault(key, place)
        if codes.setdefault(key, code) != code:
            raise InputError(
                f"{path} {places[key]} and {place} give one '{lookup.key}' two values of "
                f"'{lookup.code}'. Keep one."
            )
        if lookup.label and (label := row[lookup.label]):
            names.setdefault(code, label)
    if not codes:
        raise InputError(f"{path} has no codes under its header. Fill in the lookup table.")
    return Classification(codes, names)


def level_codes(
    level: Level, columns: Mapping[str, str], table: Classification | None
) -> dict[str, str]:
    """SQL for the code of a level and of its crossings, so far as `columns` has their parts."""
    if level.column not in columns:
        return {}
    code = columns[level.column]
    if level.prefix:
        # A shorter code was classified only as far as a coarser level.
        code = f"CASE WHEN length({code}) >= {level.prefix} THEN left({code}, {level.prefix}) END"
    if table and level.lookup and level.lookup.code:
        # A cast to ENUM is a hash lookup that, unlike a join, keeps the records in order.
        keys, codes = (", ".join(map(literal, c)) for c in (table.codes, table.codes.values()))
        code = f"[{codes}][enum_code(try_cast({code} AS ENUM({keys})))::BIGINT + 1]"
    found = {level.name: code}
    for crossed, column in zip(level.names[1:], level.cross, strict=True):
        if column not in columns:
            break
        found[crossed] = code = f"({code} || {literal(CROSS)} || {columns[column]})"
    return found
