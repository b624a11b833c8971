"""Any audit table as CSV, Parquet or an Excel workbook."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime, time
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from ratiocore.errors import InputError, suggestion
from ratiocore.names import status_of
from ratioflow.audit.read.worksheet import dress, worksheet_query
from ratioflow.audit.store.output import writing
from ratioflow.audit.store.runs import Run, rows
from ratioflow.audit.store.views import CHANGED
from ratioflow.intake.database import Connection, column_types, literal, name

OBSERVATION_STATUS = {
    "reported": "A",
    "imputed": "E",
    "corrected": "E",
    "missing": "O",
    "not_applicable": "M",
}
"""SDMX's CL_OBS_STATUS."""

SHEET_ROWS = 1_048_576
SHEET_COLUMNS = 16_384
SHEET_DIGITS = 15
CELL_CHARACTERS = 32_767

EXACT_NUMBER = re.compile(r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|DECIMAL\(\d+, ?\d+\)")
MOMENT = re.compile(r"DATE|TIMESTAMP(_[MN]?S)?")  # a sheet has no time zones
MOMENT_FORMATS = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm:ss", time: "hh:mm:ss"}

FORMULA = r"(?s)\s*([=@].*|[+-].*[^\d\s.,()eE+-].*)"
"""Text that a spreadsheet would run when it opens a CSV file. Signed numbers are not."""


@dataclass(frozen=True)
class Export:
    connection: Connection
    table: str
    query: str
    verbatim: bool
    id_columns: tuple[str, ...] = ()

    @cached_property
    def types(self) -> dict[str, str]:
        return column_types(self.connection, f"({self.query})")

    def scalar(self, expression: str) -> int:
        return int(
            self.connection.execute(f"SELECT {expression} FROM ({self.query})").fetchall()[0][0]
            or 0
        )


def _written_forms(export: Export) -> dict[str, str]:
    """For each column with amounts that a DOUBLE cannot hold, SQL for their text in the row `t`."""
    if export.table != "completed":
        return {}
    id = ", ".join(map(name, export.id_columns))
    cells = f"""(FROM originals JOIN (SELECT __row, row({id}) AS __id FROM records) ON __row = row
        ANTI JOIN (FROM edits WHERE {CHANGED}) USING (row, "column") WHERE problem = 'rounded')"""
    columns = export.connection.execute(f'SELECT DISTINCT "column" FROM {cells}').fetchall()
    its_id = ", ".join(f"t.{name(column)}" for column in export.id_columns)
    own = f"SELECT o.text FROM {cells} o WHERE o.__id = row({its_id})"
    return {column: f'({own} AND o."column" = {literal(column)})' for (column,) in columns}


def _csv(export: Export, path: Path) -> str | None:
    columns, formulas, written = [], [], _written_forms(export)
    for column, kind in export.types.items():
        sql = name(column)
        if kind == "DOUBLE":
            whole = f"{sql} = round({sql}) AND abs({sql}) < 1e18"
            sql = f"if({whole}, {sql}::BIGINT::VARCHAR, {sql}::VARCHAR)"
            sql = f"coalesce({written[column]}, {sql})" if column in written else sql
        elif kind == "VARCHAR" and not export.verbatim:
            formulas.append(test := f"({sql} < 'A' AND regexp_full_match({sql}, '{FORMULA}'))")
            sql = f"if({test}, '''' || {sql}, {sql})"
        marked = f"'{column}" if column.startswith(("=", "@")) and not export.verbatim else column
        columns.append(f"{sql} AS {name(marked)}")
    source = f"({export.query}) t"
    if written:  # their subqueries may reorder the rows
        source = f"(SELECT *, row_number() OVER () AS __n FROM ({export.query})) t ORDER BY __n"
    query = f"SELECT {', '.join(columns)} FROM {source}"
    export.connection.execute(f"COPY ({query}) TO {literal(str(path))} (FORMAT csv)")
    if marked_cells := formulas and export.scalar(" + ".join(f"count_if({f})" for f in formulas)):
        return (
            f"{marked_cells:,} texts that a spreadsheet would run as formulas got a leading '. "
            "Parquet, Excel and --verbatim keep them as they are."
        )
    return None


def _parquet(export: Export, path: Path) -> None:
    export.connection.execute(f"COPY ({export.query}) TO {literal(str(path))} (FORMAT parquet)")


def _sheet_cell(export: Export, column: str, kind: str) -> str:
    """SQL for a column as a sheet's numbers, dates or truth values; as text if they would lose."""
    sql = name(column)
    if kind in ("DOUBLE", "FLOAT", "BOOLEAN", "TIME"):
        return sql
    if EXACT_NUMBER.fullmatch(kind):
        digits = f"length(trim(regexp_replace({sql}::VARCHAR, '[-.]', '', 'g'), '0'))"
        fits = f"{digits} <= {SHEET_DIGITS} AND abs({sql}::DOUBLE) < 1e{SHEET_DIGITS}"
        cell = f"{sql}::DOUBLE"
    elif MOMENT.fullmatch(kind):  # a sheet's calendar is wrong before March 1900
        fits, cell = f"{sql}::DATE BETWEEN '1900-03-01' AND '9999-12-31'", f"{sql}::TIMESTAMP"
        cell = sql if kind == "DATE" else cell
    else:
        return f"{sql}::VARCHAR"
    return f"{sql}::VARCHAR" if export.scalar(f"count_if(NOT ({fits}))") else cell


def _write_moment(style: Any, sheet: Any, row: int, column: int, moment: Any, *_: Any) -> Any:
    return sheet.write_datetime(row, column, moment, style)


def _excel(export: Export, path: Path) -> None:
    import xlsxwriter

    cells = {column: _sheet_cell(export, column, kind) for column, kind in export.types.items()}
    count = export.scalar("count(*)")
    longest = ", ".join(f"max(length({sql}::VARCHAR))" for sql in cells.values())
    for what, size, most in (
        ("rows", count, SHEET_ROWS - 1),
        ("columns", len(cells), SHEET_COLUMNS),
        ("characters in a cell", export.scalar(f"greatest({longest})"), CELL_CHARACTERS),
    ):
        if size > most:
            raise InputError(
                f"`{export.table}` has {size:,} {what}, and a sheet holds {most:,}. "
                "Export it as CSV or Parquet."
            )
    result = export.connection.execute(f"SELECT {', '.join(cells.values())} FROM ({export.query})")
    options = {"constant_memory": True, "tmpdir": str(path.parent), "nan_inf_to_errors": True}
    with xlsxwriter.Workbook(path, options | {"use_zip64": True}) as book:  # for over 2 GB of XML
        sheet = book.add_worksheet(export.table[:31])
        sheet.add_write_handler(str, lambda own, *cell: own.write_string(*cell))
        for moment, pattern in MOMENT_FORMATS.items():
            style = book.add_format({"num_format": pattern})
            sheet.add_write_handler(moment, partial(_write_moment, style))
        for place, kind in enumerate(export.types.values()):
            if MOMENT.fullmatch(kind):
                sheet.set_column(place, place, 19)  # a date that does not fit shows as ####
        sheet.freeze_panes(1, 0)
        if export.table == "calls":
            dress(book, sheet, list(cells), count)
        sheet.write_row(0, 0, list(cells), book.add_format({"bold": True}))
        for number, row in enumerate(iter(result.fetchone, None), 1):
            sheet.write_row(number, 0, row)


WRITERS: dict[str, Callable[[Export, Path], str | None]] = {
    ".csv": _csv,
    ".parquet": _parquet,
    ".xlsx": _excel,
}


def _with_sdmx_codes(connection: Connection, table: str) -> str:
    if table == "imputations":
        return "SELECT *, if(value IS NULL, 'O', 'E') AS obs_status FROM imputations"
    if table != "completed":
        raise InputError("--sdmx is for the tables `completed` and `imputations`.")
    cases = " ".join(f"WHEN '{word}' THEN '{code}'" for word, code in OBSERVATION_STATUS.items())
    statuses = [name(status_of(t)) for t in rows(connection, "FROM run")[0]["targets"]]
    coded = ", ".join(f"CASE {status} {cases} END AS {status}" for status in statuses)
    return f"SELECT * REPLACE ({coded}) FROM completed"


def refuse_partial(run: Run) -> None:
    if run.manifest.status != "complete":
        raise InputError(
            f"Run {run.id} is {run.manifest.status}: the gaps of its failed domains are unfilled, "
            "so its totals are too low. Rerun it, or add --allow-partial."
        )


def writer_of(destination: Path) -> Callable[[Export, Path], str | None]:
    if (writer := WRITERS.get(destination.suffix.lower())) is None:
        raise InputError(f"{destination}: the name must end in {', '.join(WRITERS)}.")
    return writer


def export_table(
    run: Run, table: str, destination: Path, sdmx: bool, allow_partial: bool, verbatim: bool
) -> str | None:
    """Gives a remark for the user, if there is one."""
    if not allow_partial and table != "calls":
        refuse_partial(run)
    writer = writer_of(destination)
    with writing(run, destination) as draft, run.connect(spill=draft.parent) as connection:
        connection.execute(f"SET memory_limit = '{run.settings.run.export_memory}'")
        tables = [row["name"] for row in rows(connection, "SHOW TABLES")]
        if table not in tables:
            raise InputError(f"The run has no table '{table}'. {suggestion(table, tables)}")
        query = _with_sdmx_codes(connection, table) if sdmx else f"FROM {name(table)}"
        if table == "calls" and writer is _excel:
            query = worksheet_query(connection, run)
        export = Export(connection, table, query, verbatim, run.settings.extract.id_columns)
        return writer(export, draft)
