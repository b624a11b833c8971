"""The audit tables that are views, as a census would have millions of rows in each.

They are stored in the run, where DuckDB 1.x must be able to bind them: write CASE, never if().
"""

from ratiocore.names import (
    ALL,
    AUTOMATIC,
    CHANGING,
    REPLACING,
    VOUCHING,
    code_column,
    earlier_terms,
    status_of,
)
from ratioflow.intake.config.document import Document
from ratioflow.intake.database import Connection, column_types, literal, name
from ratioflow.intake.load.placing import finest_domain
from ratioflow.intake.sources.extract import Extract

REPLACED = f"operation IN {REPLACING}"
CHANGED = f"operation IN {CHANGING}"
DROPPED = "(SELECT row FROM edits WHERE operation = 'drop')"
DECIDED = f"operation NOT IN {AUTOMATIC}"


def _edited(
    connection: Connection, columns: list[str], which: str = CHANGED
) -> tuple[dict[str, str], str]:
    """SQL for each column of `records r` after those edits, and the join that this takes.

    It is one join for all columns, since each join holds megabytes however few its rows.
    """
    query = f'SELECT DISTINCT "column" FROM edits WHERE {which}'
    edited = {column for (column,) in connection.execute(query).fetchall()}
    values, gathered = {}, []
    for n, column in enumerate(columns):
        values[column] = f"r.{name(column)}"
        if column in edited:
            own = f'"column" = {literal(column)}'
            gathered.append(f"bool_or({own}) AS has_{n}")
            gathered.append(f"max(CASE WHEN {own} THEN value END) AS value_{n}")
            values[column] = f"CASE WHEN e.has_{n} THEN e.value_{n} ELSE r.{name(column)} END"
    if not gathered:
        return values, ""
    by_row = f"SELECT row, {', '.join(gathered)} FROM edits WHERE {which} GROUP BY row"
    return values, f" LEFT JOIN ({by_row}) e ON e.row = r.__row"


def _inputs(connection: Connection, settings: Document, extract: Extract) -> str:
    """What the fits saw: each record's place in the classification, and its amounts."""
    values, joins = _edited(connection, settings.amount_columns)
    earlier = list(column_types(connection, "earlier"))[1:]
    if earlier:
        values |= {column: f"p.{name(column)}" for column in earlier}
        joins += " LEFT JOIN earlier p ON p.row = r.__row"
    level, domain = finest_domain(extract.levels)
    codes = [literal(ALL), *map(name, extract.levels.values())]
    placed = f"""SELECT __row, __block, {name(settings.extract.id)} AS __id,
        {level} AS __level, {domain} AS __domain,
        {", ".join(f"{c} AS {code_column(n)}" for n, c in enumerate(codes))},
        {", ".join(map(name, settings.amount_columns))} FROM records"""
    places = ["__row", "__block", "__id", "__level", "__domain"]
    places += map(code_column, range(len(codes)))
    return f"""SELECT {", ".join(f"r.{column}" for column in places)},
        {", ".join(f"{sql} AS {name(column)}" for column, sql in values.items())}
        FROM ({placed}) r{joins}"""


def status(reported: str, gap: str) -> str:
    """SQL for a cell's status. `gap` is the alias of its row in `imputations`, if it has one."""
    return f"""CASE WHEN {gap}.value IS NOT NULL AND {gap}.corrected THEN 'corrected'
        WHEN {gap}.value IS NOT NULL THEN 'imputed'
        WHEN {gap}.row IS NOT NULL THEN 'missing'
        WHEN {reported} IS NULL THEN 'not_applicable' ELSE 'reported' END"""


def _completed(connection: Connection, settings: Document, extract: Extract) -> str:
    targets = list(settings.targets)
    # A target's other edits have their rows in `imputations`.
    unaccounted = f'"column" NOT IN ({", ".join(map(literal, targets))}) AND {REPLACED}'
    values, joins = _edited(connection, extract.columns, f"operation = 'answer' OR {unaccounted}")
    statuses = {}
    for n, target in enumerate(targets):
        joins += f""" LEFT JOIN (FROM imputations WHERE target = {literal(target)}) i{n}
            ON i{n}.row = r.__row"""
        statuses[status_of(target)] = status(values[target], f"i{n}")
        values[target] = f"CASE WHEN i{n}.row IS NULL THEN {values[target]} ELSE i{n}.value END"
    if connection.execute(f"FROM {DROPPED} LIMIT 1").fetchall():
        joins += f" WHERE r.__row NOT IN {DROPPED}"
    shown = {column: values[column] for column in extract.columns} | statuses
    return f"""SELECT {", ".join(f"{sql} AS {name(column)}" for column, sql in shown.items())}
        FROM records r{joins} ORDER BY r.__row"""


STEPS = """
    SELECT id, row, target, 1 AS step, 'ratio' AS operation, 'set' AS action,
        predictor_value AS operand, ratio AS factor, ratio * predictor_value AS result,
        predictor AS note, run_id
    FROM imputations WHERE ratio IS NOT NULL
    UNION ALL BY NAME FROM later_steps"""


def _exclusions(settings: Document) -> str:
    """The records outside the limits that `fits` holds. ratiocore set those limits.

    Each record is spread over the pairs of a target and a predictor, and over the levels, so that
    the number of joins does not grow with the form. A fit from an earlier run saw the `revised`
    records otherwise: their rows are stored.
    """
    pairs = [
        (target, predictor)
        for target in settings.targets.values()
        for predictor in target.predictors
    ]
    if not pairs:
        return "FROM revised_exclusions"
    fitted = ", ".join(
        f"({n}, {literal(target.name)}, {literal(x)}, {int(bool(target.signed))})"
        for n, (target, x) in enumerate(pairs)
    )
    rests_on = ", ".join(
        f"({n}, {literal(column)})"
        for n, (target, x) in enumerate(pairs)
        for column in (target.name, x, *earlier_terms(x)[1:])
    )
    levels = [ALL, *settings.level_names]
    placed = f"""SELECT __id, __row, {", ".join(map(code_column, range(len(levels))))},
        unnest({list(range(len(pairs)))}) AS __pair,
        unnest([{", ".join(name(x) for _, x in pairs)}]) AS __x,
        unnest([{", ".join(name(target.name) for target, _ in pairs)}]) AS __y FROM inputs"""
    donors = f"""SELECT __id AS id, __row AS row, __pair AS pair, __x AS x, __y AS y,
            operation, doubted, unnest({list(range(len(levels)))}) AS depth,
            unnest([{", ".join(map(code_column, range(len(levels))))}]) AS domain
        FROM ({placed}) LEFT JOIN (SELECT row, pair, bool_or(operation = 'doubt') AS doubted,
                min(nullif(operation, 'doubt')) AS operation FROM edits
            JOIN (VALUES {rests_on}) rests_on(pair, "column") USING ("column")
            WHERE operation NOT IN {VOUCHING} GROUP BY row, pair) e
            ON e.row = __row AND e.pair = __pair
        WHERE __x > 0 AND __y IS NOT NULL"""
    depths = ", ".join(f"({n}, {literal(level)})" for n, level in enumerate(levels))
    limits = f"""SELECT * FROM fits
        JOIN (VALUES {fitted}) fitted(pair, target, predictor, signed) USING (target, predictor)
        JOIN (VALUES {depths}) depths(depth, level) USING (level)"""
    judged = f"""
        SELECT id, row, target, predictor, level, domain, CASE
            WHEN operation = 'bar' THEN 'barred by a decision'
            WHEN operation = 'not applicable' THEN 'not applicable'
            WHEN operation IS NOT NULL THEN 'edited'
            WHEN doubted AND guarded THEN 'probably wrong'
            WHEN y <> 0 AND (abs(y) > highest_ratio * x OR abs(y) < lowest_ratio * x)
                THEN 'gross error'
            WHEN x > fence_x THEN 'above the fence on x'
            WHEN abs(y) > fence_y THEN 'above the fence on y'
        END AS reason, run_id
        FROM ({donors}) JOIN ({limits}) USING (pair, depth, domain) WHERE y >= 0 OR signed = 1"""
    return f"""FROM ({judged}) ANTI JOIN revised USING (run_id, id)
        WHERE reason IS NOT NULL UNION ALL BY NAME FROM revised_exclusions"""


def create_inputs(connection: Connection, settings: Document, extract: Extract) -> None:
    connection.execute(f"CREATE OR REPLACE VIEW inputs AS {_inputs(connection, settings, extract)}")


def create_views(connection: Connection, settings: Document, extract: Extract) -> None:
    connection.execute("""
        CREATE TABLE IF NOT EXISTS revised (run_id VARCHAR, id VARCHAR);
        CREATE TABLE IF NOT EXISTS revised_exclusions (id VARCHAR, row BIGINT, target VARCHAR,
            predictor VARCHAR, level VARCHAR, domain VARCHAR, reason VARCHAR, run_id VARCHAR)""")
    views = {
        "completed": _completed(connection, settings, extract),
        "steps": STEPS,
        "exclusions": _exclusions(settings),
    }
    for view, query in views.items():
        connection.execute(f"CREATE OR REPLACE VIEW {view} AS {query}")
