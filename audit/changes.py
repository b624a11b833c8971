"""Which records differ between two audit databases."""

from pathlib import Path

from ..intake.database import Connection, column_types, literal, name


def attach(connection: Connection, database: Path) -> None:
    """Make another run's tables available as `old.<table>`."""
    connection.execute(f"ATTACH IF NOT EXISTS {literal(str(database))} AS old (READ_ONLY)")


def _side(connection: Connection, prefix: str, other: str) -> tuple[str, int]:
    """A query for each record's id, domain and a hash of all that both databases hold of it.

    A column that only one of them read as an amount is set beside the hash, as `amount_<n>`.
    """
    hashed: list[str] = []
    amounts: list[str] = []
    for alias, table in (("r", "records"), ("i", "inputs")):
        own, theirs = (column_types(connection, p + table) for p in (prefix, other))
        for column in sorted((own.keys() & theirs.keys()) - {"__row"}):
            sql = f"{alias}.{name(column)}"
            if own[column] == theirs[column]:
                hashed.append(sql)
            elif "DOUBLE" not in (own[column], theirs[column]):
                hashed.append(f"lower({sql}::VARCHAR)")  # True in CSV is true in Parquet
            else:
                text = own[column] == "VARCHAR"  # with another decimal mark it cannot be compared
                plain = (
                    f"if(regexp_full_match({sql}, '.*[.,]\\d{{3}}'), NULL, {sql})" if text else sql
                )
                amounts.append(f", try_cast({plain} AS DOUBLE) AS amount_{len(amounts)}")
    query = f"""
        SELECT i.__id AS id, i.__level || ':' || i.__domain AS label,
            hash({", ".join(hashed)}, e.edits, o.texts) AS hash{"".join(amounts)}
        FROM {prefix}records r JOIN {prefix}inputs i USING (__row)
        LEFT JOIN (SELECT row, list_sort(list(("column", operation, reason))) AS edits
            FROM {prefix}edits GROUP BY row) e ON e.row = r.__row
        LEFT JOIN (SELECT row, list(("column", text) ORDER BY "column") AS texts
            FROM {prefix}originals GROUP BY row) o ON o.row = r.__row"""
    return query, len(amounts)


def changed_records(connection: Connection) -> str:
    """A query for each record that differs: id, `old_label` and `new_label`, as LEVEL:CODE.

    A label is null where the record is absent. The order of the records does not matter.
    """
    (new, amounts), (old, _) = _side(connection, "", "old."), _side(connection, "old.", "")
    differ = "".join(f" OR n.amount_{k} <> o.amount_{k}" for k in range(amounts))
    return f"""
        SELECT coalesce(n.id, o.id) AS id, o.label AS old_label, n.label AS new_label
        FROM ({new}) n FULL JOIN ({old}) o ON n.id = o.id
        WHERE n.hash IS DISTINCT FROM o.hash{differ}"""
