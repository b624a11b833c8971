"""The conditions of `when` and `applies_if`: columns compared with numbers or with quoted text."""

import operator
import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from functools import cache, reduce
from typing import Any

import numpy as np

from ratiocore.arrays import Flags, Floats, Ints
from ratiocore.errors import InputError

TESTS = {
    "<=": operator.le,
    ">=": operator.ge,
    "<": operator.lt,
    ">": operator.gt,
    "=": operator.eq,
    "!=": operator.ne,
}
SPELLINGS = {"==": "=", "≤": "<=", "≥": ">=", "≠": "!=", "<>": "!="}
NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"

# A column's name needs no quotes, whatever is in it, so this is no expression that `ast` can read.
COMPARISON = re.compile(
    rf"""\s*(?:`(?P<quoted>[^`]+)`|(?P<column>.+?))
    \s*(?P<test><=|>=|==|!=|<>|[<>=≤≥≠])
    \s*(?:(?P<number>[-+]?{NUMBER})|'(?P<single>[^']*)'|"(?P<double>[^"]*)")
    (?:\s+(?P<joint>and|or)\s+(?=\S)|\s*$)""",
    re.VERBOSE | re.IGNORECASE,
)


def plain(text: str) -> str:
    """Letter case and the spaces around a text do not count."""
    return text.strip().casefold()


class Truth(IntEnum):
    """In this order `and` is the minimum and `or` the maximum."""

    FALSE = 0
    UNKNOWN = 1
    TRUE = 2


@dataclass(frozen=True)
class Comparison:
    column: str
    test: str
    value: float | str

    def truth(self, amounts: Mapping[str, Floats], texts: Mapping[str, Any]) -> Ints:
        if isinstance(self.value, str):
            text = texts[self.column]
            blank = text.codes < 0
            true = np.asarray(text == plain(self.value)) == (self.test == "=")
        else:
            blank = np.isnan(amounts[self.column])
            true = TESTS[self.test](amounts[self.column], self.value)
        return np.where(blank, np.int8(Truth.UNKNOWN), true * np.int8(Truth.TRUE))

    def implies(self, other: "Comparison") -> bool:
        """Tried at both values, and on either side of each."""
        if self.column != other.column or type(self.value) is not type(other.value):
            return False
        trials: list[Any] = [self.value, other.value]
        if isinstance(self.value, str):
            trials.append(f"neither {self.value} nor {other.value}")
        else:
            trials += [np.nextafter(value, end) for value in trials for end in (-np.inf, np.inf)]
        true = [trial for trial in trials if TESTS[self.test](trial, self.value)]
        return all(TESTS[other.test](trial, other.value) for trial in true)


@dataclass(frozen=True)
class Condition:
    text: str
    alternatives: tuple[tuple[Comparison, ...], ...]
    """Joined by `or`; the comparisons of each are joined by `and`."""
    if_unknown: bool = False
    """Whether it counts as met where a blank leaves it open."""

    @property
    def comparisons(self) -> list[Comparison]:
        return [each for alternative in self.alternatives for each in alternative]

    def _columns(self, kind: type) -> list[str]:
        return list(dict.fromkeys(c.column for c in self.comparisons if isinstance(c.value, kind)))

    @property
    def amounts(self) -> list[str]:
        """The columns that it compares with numbers."""
        return self._columns(float)

    @property
    def texts(self) -> list[str]:
        """The columns that it compares with text."""
        return self._columns(str)

    def truth(self, amounts: Mapping[str, Floats], texts: Mapping[str, Any]) -> Ints:
        """A `Truth` for each record. A text column is a pandas Categorical of `plain` texts."""
        alternatives = (
            reduce(np.minimum, (comparison.truth(amounts, texts) for comparison in alternative))
            for alternative in self.alternatives
        )
        return reduce(np.maximum, alternatives)

    def met(self, amounts: Mapping[str, Floats], texts: Mapping[str, Any]) -> Flags:
        return self.truth(amounts, texts) >= (Truth.UNKNOWN if self.if_unknown else Truth.TRUE)

    def follows_from(self, facts: tuple[Comparison, ...]) -> bool:
        return any(
            all(any(fact.implies(comparison) for fact in facts) for comparison in alternative)
            for alternative in self.alternatives
        )


@cache
def parse_condition(text: str, if_unknown: bool = False) -> Condition:
    """Comparisons joined by `and` and `or`, of which `and` binds more tightly."""
    alternatives: list[list[Comparison]] = [[]]
    position, joint = 0, "and"
    while joint:
        found = COMPARISON.match(text, position)
        column = found and (found["quoted"] or found["column"].strip())
        if not found or not column:
            raise InputError(
                f'The condition "{text}" cannot be read. Compare a column with a number or with '
                """quoted text, as in "employees > 0 and status = 'live'"."""
            )
        position, joint = found.end(), (found["joint"] or "").lower()
        if joint and not found["quoted"] and column.count("(") > column.count(")"):
            raise InputError(
                f'The condition "{text}" has brackets, which are not read. `and` binds more '
                'tightly than `or`, so write "(a or b) and c" as "a and c or b and c".'
            )
        test = SPELLINGS.get(found["test"], found["test"])
        value = (
            float(found["number"]) if found["number"] else found["single"] or found["double"] or ""
        )
        if isinstance(value, str) and test not in ("=", "!="):
            raise InputError(f'The condition "{text}" uses {test} on text. Use = or !=.')
        alternatives[-1].append(Comparison(column, test, value))
        if joint == "or":
            alternatives.append([])
    return Condition(text.strip(), tuple(map(tuple, alternatives)), if_unknown)
