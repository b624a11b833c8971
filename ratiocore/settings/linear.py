"""Every kind of rule as a linear equality or inequality among columns."""

import ast
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache

from ratiocore.errors import InputError
from ratiocore.settings.conditions import NUMBER, Condition, parse_condition

SPELLINGS = {"=": "==", "≤": "<=", "≥": ">=", "≠": "!=", "<>": "!=", "×": "*", "−": "-"}
_IN_NAME = r"""[^\s`'"()+\-−*×/<>=!≤≥≠,;%^&|]"""
TOKEN = re.compile(
    rf"""`(?P<quoted>[^`]+)`|(?P<number>{NUMBER})(?!{_IN_NAME})|(?P<name>{_IN_NAME}+)
    |(?P<sign><=|>=|==|!=|<>|[()+\-−*×/<>=≤≥≠])|(?P<other>\S)""",
    re.VERBOSE,
)
EXAMPLE = 'as in "profit = revenue - costs" or "salary <= 500 * employees"'

Sum = dict[str | None, Fraction]
"""The factor of each column, and under None the constant. Fractions keep 0.1 + 0.2 at 0.3."""


@dataclass(frozen=True)
class LinearRule:
    """lower ≤ Σ factor × column ≤ upper."""

    name: str
    factors: Mapping[str, float]
    lower: float
    upper: float
    tolerance: float = 0.0
    when: Condition | None = None

    @property
    def amounts(self) -> list[str]:
        """The amounts that it reads, its condition's included."""
        return [*self.factors, *(self.when.amounts if self.when else [])]


class _Unreadable(Exception):
    """What is wrong with a rule, as the end of a sentence about it."""


def _as_python(holds: str) -> tuple[str, dict[str, Sum]]:
    """The rule with a plain name in place of each column and number, and what those stand for.

    Python would refuse columns such as `import` or `q.1`, and would rewrite full-width letters.
    """
    words: list[str] = []
    meanings: dict[str, Sum] = {}
    for token in TOKEN.finditer(holds):
        if token["other"]:
            raise _Unreadable(f"has a stray {token['other']}. Put a name that has one in backticks")
        if token["sign"]:
            words.append(SPELLINGS.get(token["sign"], token["sign"]))
            continue
        if words and words[-1] in meanings:
            raise _Unreadable(
                f"has no sign before '{token[0]}'. Multiply with *, and put a name that has spaces "
                "in backticks"
            )
        words.append(f"term{len(words)}")
        if token["number"]:  # through float, as Fraction would work out 1e999999999
            meanings[words[-1]] = {None: Fraction(repr(_finite(token["number"])))}
        elif token["name"] and token["name"][0] in "0123456789":
            raise _Unreadable(
                f"has '{token[0]}', which is no number. Multiply with *, and put a name that "
                "starts with a digit in backticks"
            )
        else:
            meanings[words[-1]] = {token["quoted"] or token["name"]: Fraction(1)}
    return " ".join(words), meanings


def _finite(number: str | Fraction) -> float:
    if math.isinf(value := float(number)):
        raise OverflowError
    return value


def _added(first: Sum, second: Sum, factor: Fraction | int) -> Sum:
    return first | {key: first.get(key, 0) + factor * value for key, value in second.items()}


def _sum(node: ast.expr, meanings: dict[str, Sum]) -> Sum:
    match node:
        case ast.Name(id=name):
            return meanings[name]
        case ast.UnaryOp(op=ast.UAdd() | ast.USub() as sign):
            return _added({}, _sum(node.operand, meanings), -1 if isinstance(sign, ast.USub) else 1)
        case ast.BinOp(op=sign):
            left, right = _sum(node.left, meanings), _sum(node.right, meanings)
            if isinstance(sign, ast.Add | ast.Sub):
                return _added(left, right, -1 if isinstance(sign, ast.Sub) else 1)
            if isinstance(sign, ast.Mult) and set(left) == {None}:
                return _added({}, right, left[None])
            if set(right) == {None}:
                return _added({}, left, right[None] ** (1 if isinstance(sign, ast.Mult) else -1))
            raise _Unreadable(
                "is not linear: a column can be multiplied or divided only by a number. Write "
                '"salary / employees <= 500" as "salary <= 500 * employees"'
            )
    raise SyntaxError


def _read(holds: str) -> tuple[dict[str, float], float, float]:
    source, meanings = _as_python(holds)
    tree = ast.parse(source, mode="eval").body
    if not isinstance(tree, ast.Compare) or len(tree.ops) > 1:
        raise _Unreadable(f"needs exactly one of =, <= and >=, {EXAMPLE}")
    if not isinstance(test := tree.ops[0], ast.Eq | ast.LtE | ast.GtE):
        raise _Unreadable('must use =, <= or >=. For whole numbers, "a > 0" is "a >= 1"')
    difference = _added(_sum(tree.left, meanings), _sum(tree.comparators[0], meanings), -1)
    limit = _finite(-difference.pop(None, Fraction(0)))
    factors = {
        column: float(factor) for column, factor in difference.items() if column and float(factor)
    }
    if not factors:
        raise _Unreadable("says nothing about any column")
    lower = -math.inf if isinstance(test, ast.LtE) else limit
    return factors, lower, math.inf if isinstance(test, ast.GtE) else limit


@cache
def parse_rule(holds: str, tolerance: float = 0.0, when: str | None = None) -> LinearRule:
    """The rule as its left side less its right."""
    try:
        factors, lower, upper = _read(holds)
    except _Unreadable as error:
        problem = str(error)
    except SyntaxError:
        problem = f"cannot be read. Join columns and numbers with + - * / and brackets, {EXAMPLE}"
    except ZeroDivisionError:
        problem = "divides by 0"
    except OverflowError:
        problem = "has a number that is too large"
    except RecursionError:
        problem = "has too many terms. Split it with subtotals"
    else:
        name = holds.strip() if when is None else f"{holds.strip()} when {when.strip()}"
        condition = None if when is None else parse_condition(when)
        return LinearRule(name, factors, lower, upper, tolerance, condition)
    raise InputError(f'The rule "{holds}" {problem}.')


def balance_rule(parts: Sequence[str], total: str, tolerance: float = 0.0) -> LinearRule:
    """The total less the parts is 0."""
    factors = dict.fromkeys(parts, -1.0) | {total: 1.0}
    return LinearRule(f"{' + '.join(parts)} = {total}", factors, 0.0, 0.0, tolerance)


def bound_rules(
    target: str,
    signed: bool | None = None,
    least: float | str | None = None,
    most: float | str | None = None,
    applies_if: str | None = None,
) -> list[LinearRule]:
    """A target's sign, `min` and `max`. The last two hold unless `applies_if` is false."""
    when = None if applies_if is None else parse_condition(applies_if, if_unknown=True)
    rules = []
    if not signed and (when or least is None or isinstance(least, str) or least < 0):
        rules.append(LinearRule(f"{target} ≥ 0", {target: 1.0}, 0.0, math.inf))
    for bound, sign in ((least, "≥"), (most, "≤")):
        if bound is None or bound == target:
            continue
        if isinstance(bound, str):
            name, factors, limit = f"{target} {sign} {bound}", {target: 1.0, bound: -1.0}, 0.0
        else:
            name, factors, limit = f"{target} {sign} {bound:.15g}", {target: 1.0}, bound
        lower, upper = (limit, math.inf) if sign == "≥" else (-math.inf, limit)
        rules.append(LinearRule(name, factors, lower, upper, when=when))
    return rules
