"""What a `row_condition` compares each column with, which tells how to read the column."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date, datetime
from typing import Any

QUOTED = re.compile(r""""[^"]*"|'[^']*'|`([^`]*)`""")


def with_dates_as_text(given: Any) -> Any:
    """Settings with each date, however deep, written as DuckDB writes it."""
    if isinstance(given, dict):
        return {key: with_dates_as_text(value) for key, value in given.items()}
    if isinstance(given, list | tuple):
        return [with_dates_as_text(value) for value in given]
    if isinstance(given, datetime):
        return str(given).removesuffix(" 00:00:00")
    return str(given) if isinstance(given, date) else given


def comparisons(condition: dict[str, Any], columns: Sequence[str]) -> dict[str, list[Any]]:
    """Each of `columns` that a condition of Great Expectations names, with its constants."""
    found: dict[str, list[Any]] = defaultdict(list)
    for column, constants in _of_condition(condition):
        if column in columns:
            found[column] += constants
    return found


def _of_condition(condition: dict[str, Any]) -> Iterator[tuple[str, list[Any]]]:
    for part in condition.get("conditions", ()):
        yield from _of_condition(part)
    if "pass_through_filter" in condition:
        yield from _of_query(condition["pass_through_filter"])
    given = condition.get("parameter", [])
    for side in ("column", "other_column"):
        if side in condition:
            yield condition[side]["name"], given if isinstance(given, list) else [given]


def _of_query(query: str) -> Iterator[tuple[str, list[Any]]]:
    """pandas' queries are Python, but for names in backticks, and & and | for `and` and `or`."""
    names: dict[str, str] = {}

    def renamed(quoted: re.Match[str]) -> str:
        if quoted[1] is None:
            return quoted[0]
        names[alias := f"__{len(names)}"] = quoted[1]
        return alias

    python = QUOTED.sub(renamed, query.strip())
    python = re.sub(
        rf"{QUOTED.pattern}|[&|]", lambda m: " or " if m[0] in ("&", "|") else m[0], python
    )
    for node in ast.walk(ast.parse(python, mode="eval")):
        match node:
            case ast.Name(id):
                yield names.get(id, id), []
            case ast.Attribute(ast.Name(id), "str"):
                yield names.get(id, id), [""]
            case ast.Call(ast.Attribute(ast.Name(id), method), args) if method != "astype":
                yield names.get(id, id), _constants(args)
            case ast.Compare(left, _, right):
                for side in (left, *right):
                    if isinstance(side, ast.Name):
                        yield names.get(side.id, side.id), _constants([left, *right])


def _constants(nodes: Sequence[ast.expr]) -> list[Any]:
    found = []
    for node in nodes:
        match node:
            case ast.Constant(value) | ast.UnaryOp(_, ast.Constant(value)):
                found.append(value)
            case ast.List(items) | ast.Tuple(items) | ast.Set(items):
                found += _constants(items)
    return found
