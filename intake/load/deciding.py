"""Decisions and the loaded records: what each decided cell holds, and the new codes."""

from collections.abc import Iterable, Mapping
from math import nan
from pathlib import Path

from ratiocore.census.decisions import Cell
from ratiocore.census.edits import Decision
from ratioflow.intake.config.document import Config
from ratioflow.intake.database import Connection, column_types, digest, literal, name
from ratioflow.intake.load.codes import BLOCK
from ratioflow.intake.load.ingest import read_lookups
from ratioflow.intake.load.levels import level_codes
from ratioflow.intake.sources.extract import Extract


def cells_found(
    connection: Connection, id: str, decisions: Mapping[str, Decision], among: str = "true"
) -> dict[str, Cell]:
    """By the decisions' keys. One is left out if the records lack its id, or its column.

    `among` is SQL for the records to look in.
    """
    kinds = column_types(connection, "records")
    readable = {
        place: decision
        for place, decision in decisions.items()
        if decision.action == "drop"
        or kinds.get(decision.column) == ("VARCHAR" if decision.action == "recode" else "DOUBLE")
    }
    if not readable:
        return {}
    columns = [*dict.fromkeys([id, *(d.column for d in readable.values() if d.action != "drop")])]
    wanted = ", ".join(map(literal, {decision.id for decision in readable.values()}))
    query = f"""SELECT {", ".join(map(name, columns))} FROM records
        WHERE {name(id)} IN ({wanted}) AND {among}"""
    records = {
        row[0]: dict(zip(columns, row, strict=True)) for row in connection.execute(query).fetchall()
    }
    cells = {place: records[d.id].get(d.column) for place, d in readable.items() if d.id in records}
    return {place: nan if cell is None else cell for place, cell in cells.items()}


def recoded_columns(
    config: Config, extract: Extract, decisions: Iterable[Decision], scratch: Path
) -> dict[str, str]:
    """SQL over `records` for the columns that get new codes, and for the levels that follow."""
    id, new = name(config.settings.extract.id), dict[str, dict[str, str]]()
    for decision in decisions:
        if decision.action == "recode":
            new.setdefault(decision.column, {})[decision.id] = str(decision.value)
    if not new:
        return {}
    columns = {}
    for column, codes in new.items():
        # A cast to ENUM is a hash lookup that, unlike a join, keeps the records in order.
        ids, texts = (", ".join(map(literal, each)) for each in (codes, codes.values()))
        found = f"[{texts}][enum_code(try_cast({id} AS ENUM({ids})))::BIGINT + 1]"
        columns[column] = f"coalesce({found}, {name(column)})"
    sources = {column: columns.get(column, name(column)) for column in extract.columns}
    lookups = read_lookups(config, scratch)
    for level in config.settings.level:
        for title, sql in level_codes(level, sources, lookups.get(level.name)).items():
            if not new.keys().isdisjoint([level.column, *level.cross]):
                columns[extract.levels[title]] = sql
    recoded = ", ".join(map(literal, sorted(set().union(*new.values()))))
    block = digest(columns.get(c, name(c)) for c in extract.levels.values())
    columns[BLOCK] = f"""CASE WHEN try_cast({id} AS ENUM({recoded})) IS NULL
        THEN {BLOCK}::UBIGINT ELSE {block} END"""
    return columns


def recode(
    connection: Connection,
    config: Config,
    extract: Extract,
    decisions: list[Decision],
    scratch: Path,
) -> None:
    """Show the new codes in `records`."""
    if not (columns := recoded_columns(config, extract, decisions, scratch)):
        return
    changed = ", ".join(f"{sql} AS {name(column)}" for column, sql in columns.items())
    connection.execute("ALTER VIEW records RENAME TO records_before_recoding")
    connection.execute(
        f"CREATE VIEW records AS SELECT * REPLACE ({changed}) FROM records_before_recoding"
    )
