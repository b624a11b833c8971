"""The audit tables that are views, as a census would have millions of rows in each."""

from collections.abc import Iterator

from ratiocore.settings import ALL, REPLACING, Rule, earlier_terms, status_of
from ratioflow.intake.config.document import Document
from ratioflow.intake.database import Connection, column_types, literal, name
from ratioflow.intake.load.placing import finest_domain
from ratioflow.intake.sources.extract import Extract

REPLACED = f"operation IN {REPLACING}"

UNCORRECTED = """(FROM unit_errors
    ANTI JOIN (FROM edits WHERE operation <> 'not applicable') USING (row, "column"))"""
"""The suspected thousandfold errors that no decision or correction has dealt with."""


def code_column(place: int) -> str:
    """The column of `inputs` with the code at the level of that place; 0 is `all`."""
    return f"__code_{place}"


def _edited(connection: Connection, columns: list[str]) -> tuple[dict[str, str], str]:
    """SQL for each column of `records r` after edits, and the joins that this takes."""
    query = f'SELECT DISTINCT "column" FROM edits WHERE {REPLACED}'
    edited = {column for (column,) in connection.execute(query).fetchall()}
    values, joins = {}, ""
    for n, column in enumerate(columns):
        values[column] = f"r.{name(column)}"
        if column in edited:
            values[column] = f"if(e{n}.row IS NULL, r.{name(column)}, e{n}.value)"
            joins += f""" LEFT JOIN (FROM edits WHERE "column" = {literal(column)} AND {REPLACED})
                e{n} ON e{n}.row = r.__row"""
    return values, joins


def _inputs(connection: Connection, settings: Document, extract: Extract) -> str:
    """What the fits saw: each record's place in the classification, and its amounts."""
    values, joins = _edited(connection, settings.amount_columns)
    earlier = list(column_types(connection, "earlier"))[1:]
    if earlier:
        values |= {column: f"p.{name(column)}" for column in earlier}
        joins += " LEFT JOIN earlier p ON p.row = r.__row"
    level, domain = finest_domain(extract.levels)
    codes = [literal(ALL), *map(name, extract.levels.values())]
    placed = f"""SELECT __row, {name(settings.extract.id)} AS __id, {level} AS __level,
        {domain} AS __domain, {", ".join(f"{c} AS {code_column(n)}" for n, c in enumerate(codes))},
        {", ".join(map(name, settings.amount_columns))} FROM records"""
    places = ["__row", "__id", "__level", "__domain", *map(code_column, range(len(codes)))]
    return f"""SELECT {", ".join(f"r.{column}" for column in places)},
        {", ".join(f"{sql} AS {name(column)}" for column, sql in values.items())}
        FROM ({placed}) r{joins}"""


def status(reported: str, gap: str) -> str:
    """SQL for a cell's status. `gap` is the alias of its row in `imputations`, if it has one."""
    return f"""CASE WHEN {gap}.value IS NOT NULL THEN 'imputed'
        WHEN {gap}.row IS NOT NULL THEN 'missing'
        WHEN {reported} IS NULL THEN 'not_applicable' ELSE 'reported' END"""


def _completed(connection: Connection, settings: Document, extract: Extract) -> str:
    targets = list(settings.rules)
    values, joins = _edited(connection, [c for c in extract.columns if c not in targets])
    statuses = {}
    for n, target in enumerate(targets):
        joins += f""" LEFT JOIN (FROM imputations WHERE target = {literal(target)}) i{n}
            ON i{n}.row = r.__row"""
        values[target] = f"if(i{n}.row IS NULL, r.{name(target)}, i{n}.value)"
        statuses[status_of(target)] = status(f"r.{name(target)}", f"i{n}")
    shown = {column: values[column] for column in extract.columns} | statuses
    return f"""SELECT {", ".join(f"{sql} AS {name(column)}" for column, sql in shown.items())}
        FROM records r{joins} ORDER BY r.__row"""


STEPS = """
    SELECT id, row, target, 1 AS step, 'ratio' AS operation, 'set' AS action,
        predictor_value AS operand, ratio AS factor, ratio * predictor_value AS result,
        predictor AS note, run_id
    FROM imputations WHERE ratio IS NOT NULL
    UNION ALL BY NAME FROM later_steps"""


def _exclusions_of(rule: Rule, predictor: str, levels: list[str]) -> Iterator[str]:
    """The records outside the limits that `fits` holds. ratiocore set those limits."""
    x, y = f"r.{name(predictor)}", f"r.{name(rule.target)}"
    edited = ", ".join(map(literal, [rule.target, predictor, *earlier_terms(predictor)[1:]]))
    for place, level in enumerate(levels):
        yield f"""
            SELECT r.__id AS id, r.__row AS row, f.target, f.predictor, f.level, f.domain, CASE
                WHEN e.operation = 'bar' THEN 'barred by a decision'
                WHEN e.operation = 'not applicable' THEN 'not applicable'
                WHEN e.operation IS NOT NULL THEN 'edited'
                WHEN {y} <> 0 AND (abs({y}) > f.highest_ratio * {x}
                    OR abs({y}) < f.lowest_ratio * {x}) THEN 'gross error'
                WHEN {x} > f.fence_x THEN 'above the fence on x'
                WHEN abs({y}) > f.fence_y THEN 'above the fence on y'
            END AS reason, f.run_id
            FROM inputs r JOIN fits f ON f.domain = r.{code_column(place)}
            LEFT JOIN (SELECT row, min(operation) AS operation FROM edits
                WHERE "column" IN ({edited}) GROUP BY row) e ON e.row = r.__row
            WHERE f.target = {literal(rule.target)} AND f.predictor = {literal(predictor)}
                AND f.level = {literal(level)}
                AND {x} > 0 AND {y} {"IS NOT NULL" if rule.signed else ">= 0"}"""


def _exclusions(settings: Document) -> str:
    """A fit from an earlier run saw the `revised` records otherwise: their rows are stored."""
    levels = [ALL, *settings.level_names]
    parts = [
        part
        for rule in settings.rules.values()
        for predictor in rule.predictors
        for part in _exclusions_of(rule, predictor, levels)
    ]
    if not parts:
        return "FROM revised_exclusions"
    return f"""FROM ({" UNION ALL ".join(parts)}) ANTI JOIN revised USING (run_id, id)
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
