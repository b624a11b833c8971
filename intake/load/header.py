"""Matches the columns of files with the names that the configuration uses."""

from collections.abc import Sequence

from ratiocore.errors import InputError, some, suggestion
from ratiocore.names import NEXT, carried_for, status_of
from ratioflow.intake.config.document import Document
from ratioflow.intake.sources.headers import no_header
from ratioflow.intake.sources.table import Column, Table, key

Columns = dict[str, Column]


def named_columns(table: Table, spellings: Sequence[str], *, others: bool = True) -> Columns:
    """The columns in file order, under `spellings` where they match; the rest only if `others`."""
    spelled: dict[str, str] = {}
    for spelling in spellings:
        if spelled.setdefault(key(spelling), spelling) != spelling:
            raise InputError(
                f"'{spelled[key(spelling)]}' and '{spelling}' name the same column of "
                f"{table.path}. Spell it one way in the configuration."
            )
    taken = {key(column.name) for column in table.columns}
    if spelled and not taken & spelled.keys():
        raise no_header(table.path, spellings, "that this is the right file")
    columns: Columns = {}
    seen: dict[str, int] = {}
    for n, column in enumerate(table.columns, 1):
        name = column.name or f"column_{n}"
        while not column.name and name in taken:
            name += "_"
        if not others and key(name) not in spelled:
            continue
        if seen.setdefault(key(name), n) != n:
            raise InputError(
                f"{table.path}: the header names '{name}' twice, as columns {seen[key(name)]} "
                f"and {n}. Rename or remove one."
            )
        columns[spelled.get(key(name), name)] = column
    return columns


def check_names(table: Table, columns: Columns, settings: Document) -> None:
    """Refuse a name that the results need, and missing-value codes for no column."""
    added = {key(status_of(target)): target for target in settings.targets}
    for column in settings.later_columns:
        added |= dict.fromkeys(map(key, (NEXT + column, carried_for(NEXT + column))), column)
    for name in columns:
        if key(name) in added:
            raise InputError(
                f"{table.path}: the column '{name}' clashes with the one that the results add "
                f"for '{added[key(name)]}'. Rename or remove it."
            )
        if name.startswith("__"):
            raise InputError(
                f"{table.path}: the column '{name}' starts with '__', which is kept for "
                "ratioflow's own columns. Rename it."
            )
    for name in settings.extract.missing_in:
        if key(name) not in map(key, columns):
            raise InputError(
                f"`missing_in` names '{name}', which is not a column of {table.path}. "
                f"{suggestion(name, columns)}"
            )


def aligned(tables: Sequence[Table], headers: Sequence[Columns]) -> list[Columns]:
    """Each file's columns in the first file's order and spelling."""
    names = {key(name): name for name in headers[0]}
    found = []
    for table, header in zip(tables, headers, strict=True):
        own = {key(name): column for name, column in header.items()}
        if odd := [name for name in (*headers[0], *header) if key(name) in own.keys() ^ names]:
            raise InputError(
                f"{table.path} and {tables[0].path} do not have the same columns: only one has "
                f"{some(map(repr, odd))}. The files of an extract need the same columns."
            )
        found.append({name: own[known] for known, name in names.items()})
    return found
