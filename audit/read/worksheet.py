"""The calls as a clerk's worksheet. Once it is filled in, it is a file of decisions."""

from typing import Any

from ratiocore.names import status_of
from ratioflow.audit.store.runs import Run
from ratioflow.intake.database import Connection, column_types, literal, name

TO_FILL = {"action": "VARCHAR", "value": "DOUBLE", "by": "VARCHAR", "at": "VARCHAR"}
ACTIONS = ["answer", "confirm", "set", "impute", "bar", "drop"]
HELP = {
    "action": "answer: the business gave its figure. confirm: the reported value is right. "
    "drop: the line is no business. Leave it empty if there is no answer yet.",
    "value": "The business's own figure, in the extract's unit. With no action, it is an answer.",
}


def worksheet_query(connection: Connection, run: Run) -> str:
    """A row for each value in question, with its business's whole line of the extract."""
    settings = run.settings
    own = {
        "rank": "c.rank",
        "id": "c.id",
        **({"period": literal(run.manifest.period)} if run.manifest.period else {}),
        "column": 'q."column"',
        "was": "coalesce(printf('%.15g', q.value), 'blank')",
        "likely": "if(q.kind = 'gap' AND abs(q.likely) >= 100, round(q.likely), q.likely)",
        **{column: f"NULL::{kind}" for column, kind in TO_FILL.items()},
        "reason": "c.reason",
        "error_left": "c.error_left",
    }
    others = [
        column
        for column in column_types(connection, "completed")
        if column != settings.extract.id and column not in map(status_of, settings.targets)
    ]
    taken = {*own, "period"}
    own |= {
        f"{c} (extract)" if c.strip().casefold() in taken else c: f"r.{name(c)}" for c in others
    }
    return f"""SELECT {", ".join(f"{sql} AS {name(column)}" for column, sql in own.items())}
        FROM calls c JOIN call_cells q USING (row) JOIN records r ON r.__row = c.row
        WHERE q."column" IN ({", ".join(map(literal, settings.amount_columns))})
        ORDER BY c.rank, q."column" = c."column" DESC, q.effect DESC, q."column" """


def dress(book: Any, sheet: Any, columns: list[str], rows: int) -> None:
    """Mark the columns to fill in, and offer the actions."""
    to_fill = book.add_format({"bg_color": "#FFF8DC", "border": 4})
    for place, column in enumerate(columns):
        width = 70 if column == "reason" else max(len(column) + 2, 8 if column == "rank" else 14)
        sheet.set_column(place, place, width, to_fill if column in TO_FILL else None)
        if column in HELP:
            allowed = (
                {"validate": "list", "source": ACTIONS}
                if column == "action"
                else {"validate": "any"}
            )
            sheet.data_validation(
                1, place, max(rows, 1), place, allowed | {"input_message": HELP[column]}
            )
    sheet.freeze_panes(1, 2)
