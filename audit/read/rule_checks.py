"""The rules in SQL, so that `verify` judges the records apart from the code that made them."""

from collections.abc import Iterator
from math import isinf

from ratiocore.settings.conditions import Comparison, Condition
from ratiocore.settings.linear import LinearRule
from ratiocore.settings.plan import Plan
from ratioflow.intake.database import Connection, literal, name

NOISE = 1e-12


def _comparison(each: Comparison) -> str:
    if isinstance(each.value, str):
        texts = f"{name(each.column)}::VARCHAR", literal(each.value)
        return f" {each.test} ".join(f"lower(trim({text}))" for text in texts)
    return f"{name(each.column)} {each.test} {each.value!r}::DOUBLE"


def met(condition: Condition | None) -> str:
    """SQL for whether a record meets the condition."""
    if condition is None:
        return "true"
    alternatives = (" AND ".join(map(_comparison, each)) for each in condition.alternatives)
    return f"coalesce({' OR '.join(alternatives)}, {condition.if_unknown})"


def _fails(rule: LinearRule, plan: Plan) -> str:
    terms = []
    for column, factor in rule.factors.items():
        value, target = name(column), plan.targets.get(column)
        if target and target.condition:
            value = f"if({met(target.condition)}, {value}, coalesce({value}, 0))"
        terms.append(f"{factor!r}::DOUBLE * {value}")
    total, size = " + ".join(terms), " + ".join(f"abs({term})" for term in terms)
    slack = f"({rule.tolerance!r} + {NOISE} * ({size}))"
    limits = ((rule.lower, "<", "-"), (rule.upper, ">", "+"))
    tests = [
        f"{total} {test} {limit!r} {side} {slack}"
        for limit, test, side in limits
        if not isinf(limit)
    ]
    return f"{met(rule.when)} AND ({' OR '.join(tests)})"


def unlisted_failures(connection: Connection, plan: Plan) -> Iterator[str]:
    """The rules that more completed records break than `inconsistencies` lists."""
    rules = {rule.name: rule for rule in reversed(plan.rules)}  # the first of a name holds
    if not rules:
        return
    counts = ", ".join(f"count(*) FILTER ({_fails(rule, plan)})" for rule in rules.values())
    [failing] = connection.execute(f"SELECT {counts} FROM completed").fetchall()
    listed = dict(
        connection.execute(
            "SELECT rule, count(difference) FROM inconsistencies GROUP BY 1"
        ).fetchall()
    )
    for rule, found in zip(rules, failing, strict=True):
        if (unlisted := found - listed.get(rule, 0)) > 0:
            yield f"{rule}: {unlisted:,} records break it, and are not in `inconsistencies`."
