"""What the page holds of its lists: their rows, and the amounts of the records that they name."""

import math
from dataclasses import asdict, dataclass
from itertools import zip_longest
from typing import Any

import pyarrow as pa
from markupsafe import Markup

from ratiocore.explaining.account import Row
from ratioflow.audit.report.lists import LISTS, Listing
from ratioflow.audit.report.packing import as_shown, packed
from ratioflow.audit.report.subject import Subject
from ratioflow.audit.store.views import CHANGED, DECIDED
from ratioflow.intake.database import name

MOST_AMOUNTS = 100_000
LONGEST_TEXT = 1000


@dataclass(frozen=True)
class Listed:
    lists: dict[str, Listing]
    data: Markup


def _records(subject: Subject, rows: list[int]) -> dict[int, Row]:
    """Each record's id, finest domain and completed amounts, in one pass over `inputs`."""
    subject.connection.register("named", pa.table({"row": pa.array(rows, pa.int64())}))
    amounts = ", ".join(as_shown(name(column)) for column in subject.columns)
    found = subject.rows(f"""
        SELECT __row AS row, __id AS id, __level AS level, __domain AS domain,
            [{amounts}] AS amounts
        FROM inputs SEMI JOIN named ON named.row = __row""")
    return {record["row"]: record | {"notes": {}} for record in found}


def _note_cells(subject: Subject, records: dict[int, Row]) -> None:
    """Adds each cell that is not simply as reported. A later query knows more than an earlier."""
    queries = [
        f"""SELECT row, target AS "column", if(value IS NULL, 'unfilled', 'imputed') AS status,
            {as_shown("value")} AS value, if(suspect, suspicion, reason) AS remark
            FROM imputations""",
        f"""SELECT row, "column", 'decided: ' || operation AS status, reason AS remark,
            if({CHANGED}, {as_shown("original")}, NULL) AS reported FROM edits WHERE {DECIDED}""",
        f"""SELECT row, "column", 'corrected' AS status, {as_shown("value")} AS reported,
            probability, kind AS remark FROM doubts WHERE corrected""",
        f"""SELECT row, "column", 'doubted' AS status, {as_shown("likely")} AS likely,
            probability, kind AS remark FROM doubts WHERE NOT corrected""",
    ]
    places = {column: place for place, column in enumerate(subject.columns)}
    for query in queries:
        for cell in subject.rows(f"FROM ({query}) SEMI JOIN named USING (row) ORDER BY ALL"):
            record, place = records[cell.pop("row")], places.get(cell.pop("column"))
            if place is not None:
                record["amounts"][place] = cell.pop("value", record["amounts"][place])
                record["notes"].setdefault(place, {}).update(
                    {key: _for_json(value) for key, value in cell.items()}
                )


def _parents(subject: Subject) -> dict[str, str]:
    query = """SELECT DISTINCT level || ':' || domain, parent_level || ':' || parent_domain
        FROM domains WHERE parent_level <> 'all'"""
    return dict(subject.connection.execute(query).fetchall())


def _for_json(value: Any) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if isinstance(value, float):
        return round(value) if abs(value) >= 1000 else float(f"{value:.4g}")
    return value[:LONGEST_TEXT] if isinstance(value, str) else value


def _page_rows(listing: Listing, records: dict[int, Row], parents: dict[str, str]) -> list[Row]:
    """`within` is a row's domain and those above it, finest first."""
    keys = [*(column.key for column in listing.columns), *listing.filters]
    keys += ["row", "target", "predictor"]
    shown = []
    for row in listing.rows:
        row = row if row.get("row") is None else row | records[row["row"]]
        within = [f"{row['level']}:{row['domain']}"]
        while within[-1] in parents:
            within.append(parents[within[-1]])
        row = row | {"domain": within[0], "within": within}
        shown.append({key: _for_json(row[key]) for key in keys if row.get(key) is not None})
    return shown


def gather_lists(subject: Subject) -> Listed:
    """Where the records' amounts do not all fit, those at the head of each list are kept."""
    lists = {key: gather(subject) for key, gather in LISTS.items()}
    in_turn = zip_longest(*(listing.rows for listing in lists.values()), fillvalue={})
    named = (row.get("row") for turn in in_turn for row in turn)
    rows = [row for row in dict.fromkeys(named) if row is not None]
    records, parents = _records(subject, rows), _parents(subject)
    _note_cells(subject, records)
    data = {
        "lists": {
            key: {
                "columns": [asdict(column) for column in listing.columns],
                "filters": listing.filters,
                "rows": _page_rows(listing, records, parents),
            }
            for key, listing in lists.items()
            if listing.rows
        },
        "columns": subject.columns,
        "records": {row: records[row] for row in rows[: MOST_AMOUNTS // len(subject.columns)]},
    }
    return Listed(lists, packed(data))
