"""Which records differ between two audit databases."""

from collections.abc import Mapping
from itertools import chain
from pathlib import Path

from ratiocore.names import earlier_terms
from ratioflow.audit.store.views import DECIDED
from ratioflow.intake.database import Connection, column_types, digest, literal, name

BUCKETS = 2**17
"""Records are compared one by one only in the buckets of ids where a checksum shows a change."""
LABEL = "__level || ':' || __domain"
NUMBERS = {"DOUBLE", "BIGINT", "INTEGER"}


def attach(connection: Connection, database: Path) -> None:
    """Make another run's tables available as `old.<table>`."""
    connection.execute(f"ATTACH IF NOT EXISTS {literal(str(database))} AS old (READ_ONLY)")


def _is_last_periods(column: str) -> bool:
    return len(earlier_terms(column)) == 1


def _comparable(connection: Connection, table: str, prefix: str) -> tuple[list[str], list[str]]:
    """SQL for the columns that both databases have: those to hash, and those to compare as numbers,
    because only one of them read the column as an amount."""
    other = "" if prefix else "old."
    own, theirs = (column_types(connection, p + table) for p in (prefix, other))
    hashed, amounts = [], []
    for column in sorted((own.keys() & theirs.keys()) - {"__row", "__block"}):
        if table == "inputs" and not (column.startswith("__code_") or _is_last_periods(column)):
            continue  # it follows from those, the record and its edits
        sql = f"{table}.{name(column)}"
        if own[column] == theirs[column]:
            hashed.append(sql if own[column] in NUMBERS else digest([sql]))
        elif "DOUBLE" not in (own[column], theirs[column]):
            hashed.append(digest([f"lower({sql}::VARCHAR)"]))  # True in CSV is true in Parquet
        else:
            text = own[column] == "VARCHAR"  # with another decimal mark it cannot be compared
            plain = f"if(regexp_full_match({sql}, '.*[.,]\\d{{3}}'), NULL, {sql})" if text else sql
            amounts.append(f"try_cast({plain} AS DOUBLE)")
    return hashed, amounts


def _bucket(id: str) -> str:
    return f"hash({name(id)}) % {BUCKETS}"


def _doubtful_buckets(connection: Connection, ids: Mapping[str, str]) -> str:
    """A query for the buckets whose checksums differ, or that have a decision or an original."""
    parts = []
    for prefix, id in ids.items():
        for table, key in (("records", id), ("inputs", "__id")):
            own = chain([digest([f"{table}.{name(key)}"])], *_comparable(connection, table, prefix))
            columns = ", ".join(dict.fromkeys(own))
            checksum = f"hash(hash('{table}', {columns}))"  # once is too linear
            parts.append(f"SELECT {_bucket(key)}, {checksum} FROM {prefix}{table}")
    noted = "".join(
        f""" UNION SELECT {_bucket(id)} FROM {prefix}records
        WHERE __row IN (SELECT row FROM {prefix}edits WHERE {DECIDED}
            UNION SELECT row FROM {prefix}originals)"""
        for prefix, id in ids.items()
    )
    return f"""SELECT bucket FROM ({" UNION ALL ".join(parts)}) hashes(bucket, hash)
        GROUP BY bucket HAVING bit_xor(hash) <> 0{noted}"""


def _side(connection: Connection, prefix: str, id: str) -> str:
    """A query for each doubtful record's id, domain, and all that both databases hold of it."""
    hashed, amounts = [], []
    for table in ("records", "inputs"):
        to_hash, as_numbers = _comparable(connection, table, prefix)
        hashed += to_hash
        amounts += as_numbers
    return f"""
        SELECT __id AS id, {LABEL} AS label,
            hash({", ".join(hashed)}, {digest(["e.edits", "o.texts"])}) AS hash,
            [{", ".join(amounts)}]::DOUBLE[] AS amounts
        FROM (FROM {prefix}records WHERE {_bucket(id)} IN (FROM doubtful)) records
        JOIN (FROM {prefix}inputs WHERE {_bucket("__id")} IN (FROM doubtful)) inputs USING (__row)
        LEFT JOIN (SELECT row, list_sort(list(("column", operation, value, reason))) AS edits
            FROM {prefix}edits WHERE {DECIDED} GROUP BY row) e ON e.row = __row
        LEFT JOIN (SELECT row, list(("column", text) ORDER BY "column") AS texts
            FROM {prefix}originals GROUP BY row) o ON o.row = __row"""


def _either_lacks(columns: str, table: str) -> str:
    """A query for the rows that only one of the databases gives. `table` may end in a WHERE."""
    new, old = (f"SELECT {columns} FROM {prefix}{table}" for prefix in ("", "old."))
    return f"({new} EXCEPT {old}) UNION ({old} EXCEPT {new})"


def _same_but_for_edits(connection: Connection) -> bool:
    """Of two databases that loaded the same records: whether codes and last period agree too."""
    new, old = (column_types(connection, prefix + "earlier") for prefix in ("", "old."))
    shared = map(name, ["row", *filter(_is_last_periods, sorted(new.keys() & old.keys()))])
    earlier = _either_lacks(f"bit_xor(hash(hash({', '.join(shared)})))", "earlier")
    recodes = _either_lacks('id, "column", value, status', "decisions WHERE action = 'recode'")
    return not any(connection.execute(query).fetchone() for query in (earlier, recodes))


def changed_records(connection: Connection, id: str, same_rows: bool) -> str:
    """A query for each record that differs: id, `old_label` and `new_label`, as LEVEL:CODE.

    A label is null where the record is absent. The order of the records does not matter.
    `same_rows` says that both databases read the same files in the same way.
    """
    if same_rows and _same_but_for_edits(connection):
        edits = _either_lacks('row, "column", operation, value, reason', f"edits WHERE {DECIDED}")
        return f"""SELECT __id AS id, {LABEL} AS old_label, {LABEL} AS new_label
            FROM inputs WHERE __row IN (SELECT row FROM ({edits}))"""
    ids = {"": id, "old.": connection.execute("SELECT id_column FROM old.run").fetchall()[0][0]}
    new, old = (_side(connection, prefix, id) for prefix, id in ids.items())
    return f"""
        WITH doubtful AS MATERIALIZED ({_doubtful_buckets(connection, ids)})
        SELECT coalesce(n.id, o.id) AS id, o.label AS old_label, n.label AS new_label
        FROM ({new}) n FULL JOIN ({old}) o ON n.id = o.id
        WHERE n.hash IS DISTINCT FROM o.hash
            OR list_bool_or([pair[1] <> pair[2] FOR pair IN list_zip(n.amounts, o.amounts)])"""
