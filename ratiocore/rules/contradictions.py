"""Rules that no record could meet together."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp

from ratiocore.rules.system import RuleSystem
from ratiocore.settings.conditions import Comparison

INFEASIBLE = 2  # scipy's status


@dataclass(frozen=True)
class Contradiction:
    """Without any one of these rules, the others could hold."""

    rules: tuple[str, ...]
    where: str | None
    """The condition under which they all apply, if any has one."""

    def __str__(self) -> str:
        records = f"No record with {self.where}" if self.where else "No record"
        return f"{records} can meet all of these rules: {'; '.join(self.rules)}."


def _possible(system: RuleSystem, rules: list[int], facts: tuple[Comparison, ...]) -> bool:
    """A fact such as x > 0 is taken as x ≥ 0, which can hide a contradiction but not make one."""
    if not rules:
        return True
    low, high = np.full((2, len(system.columns)), [[-np.inf], [np.inf]])
    for fact in facts:
        if fact.column in system.columns and isinstance(fact.value, float):
            column = system.columns.index(fact.column)
            if fact.test in (">", ">=", "="):
                low[column] = max(low[column], fact.value)
            if fact.test in ("<", "<=", "="):
                high[column] = min(high[column], fact.value)
    spare = system.tolerance[rules]
    limits = LinearConstraint(
        system.coefficients[rules], system.lower[rules] - spare, system.upper[rules] + spare
    )
    found = milp(np.zeros(len(low)), constraints=limits, bounds=Bounds(low, high))
    return bool(found.status != INFEASIBLE)


def _smallest(system: RuleSystem, rules: list[int], facts: tuple[Comparison, ...]) -> list[int]:
    """Leave out runs of rules, ever shorter, as long as the rest still contradict each other."""
    run = len(rules)
    while run > 1:
        run = (run + 1) // 2
        for dropped in [rules[start : start + run] for start in range(0, len(rules), run)]:
            if not _possible(system, rest := [r for r in rules if r not in dropped], facts):
                rules = rest
    return rules


def _worded(fact: Comparison) -> str:
    value = f"'{fact.value}'" if isinstance(fact.value, str) else f"{fact.value:.15g}"
    return f"{fact.column} {fact.test} {value}"


def find_contradiction(system: RuleSystem) -> Contradiction | None:
    """One contradiction among the rules that always apply, or among those under one condition.

    Rules under unrelated conditions are not held against each other: no record need meet both.
    """
    conditions = [system.condition_of(rule) for rule in range(len(system.names))]
    always = [rule for rule, when in enumerate(conditions) if when is None]
    cases = [facts for when in conditions if when for facts in when.alternatives]
    for facts in dict.fromkeys([(), *cases]):
        rules = [r for r, when in enumerate(conditions) if when is None or when.follows_from(facts)]
        # A condition that no record can meet does no harm.
        if not _possible(system, rules, facts) and (not facts or _possible(system, always, facts)):
            names = tuple(system.names[rule] for rule in _smallest(system, rules, facts))
            return Contradiction(names, " and ".join(map(_worded, facts)) or None)
    return None
