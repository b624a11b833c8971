"""Gives `records` the codes that tell apart the domains of different parents."""

from dataclasses import replace

from ratiocore.census.nesting import nested_codes
from ratioflow.intake.database import Connection, literal, name
from ratioflow.intake.load.codes import per_block
from ratioflow.intake.sources.extract import Extract

NESTED = "__nested_"
BETWEEN_CODES = "\x1f"


def nest_levels(connection: Connection, extract: Extract) -> Extract:
    """A level whose codes change gets a column of its own, so the extract's stay as they are."""
    if len(extract.levels) < 2:
        return extract
    columns = [name(column) for column in extract.levels.values()]
    numbered = [f"code_{n}" for n in range(len(columns))]
    blocks = per_block("records", map("{} AS {}".format, columns, numbered))
    combinations = connection.execute(f"""SELECT {", ".join(numbered)}, sum(__records)::BIGINT
        FROM ({blocks}) GROUP BY ALL ORDER BY ALL""").df()
    codes = combinations.iloc[:, :-1].set_axis(list(extract.levels), axis=1).astype("str")
    nested = nested_codes(codes, combinations.iloc[:, -1].to_numpy())
    levels, added = dict(extract.levels), []
    for place, level in enumerate(extract.levels):
        changed = codes[level].notna() & (nested[level] != codes[level])
        if not changed.any():
            continue
        paths = codes.loc[changed].iloc[:, : place + 1].fillna("").agg(BETWEEN_CODES.join, axis=1)
        renamed = dict(zip(paths, nested.loc[changed, level], strict=True))
        old, new = (", ".join(map(literal, texts)) for texts in (renamed, renamed.values()))
        own = ", ".join(f"coalesce({column}, '')" for column in columns[: place + 1])
        path = f"concat_ws({literal(BETWEEN_CODES)}, {own})"
        # A cast to ENUM is a hash lookup that, unlike a join, keeps the records in order.
        found = f"[{new}][enum_code(try_cast({path} AS ENUM({old})))::BIGINT + 1]"
        levels[level] = f"{NESTED}{place}"
        added.append(f"coalesce({found}, {columns[place]}) AS {levels[level]}")
    if added:
        connection.execute("ALTER VIEW records RENAME TO records_as_coded")
        connection.execute(
            f"CREATE VIEW records AS SELECT *, {', '.join(added)} FROM records_as_coded"
        )
    return replace(extract, levels=levels)
