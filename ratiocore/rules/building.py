"""Balances, bounds, signs and stated rules, as one system."""

from collections.abc import Iterable, Sequence

import numpy as np

from ratiocore.errors import InputError, some
from ratiocore.rules.system import RuleSystem
from ratiocore.settings.linear import LinearRule
from ratiocore.settings.plan import Plan

MOST_COLUMNS = 300
"""In one group that rules tie together."""
MOST_RULES = 1200
"""In one such group, with signs and bounds."""


def build_system(targets: Sequence[str], rules: Iterable[LinearRule]) -> RuleSystem:
    """Any other column that a rule names is read, and never filled.

    Where a record cannot meet two rules of one kind, it meets the earlier.
    """
    by_name: dict[str, LinearRule] = {}
    for rule in rules:
        by_name.setdefault(rule.name, rule)
    kept = list(by_name.values())
    columns = tuple(dict.fromkeys([*targets, *(name for rule in kept for name in rule.factors)]))
    coefficients = [[rule.factors.get(name, 0.0) for name in columns] for rule in kept]
    return RuleSystem(
        columns=columns,
        names=tuple(by_name),
        coefficients=np.array(coefficients, float).reshape(len(kept), len(columns)),
        lower=np.array([rule.lower for rule in kept], float),
        upper=np.array([rule.upper for rule in kept], float),
        tolerance=np.array([rule.tolerance for rule in kept], float),
        read_only=frozenset(columns) - set(targets),
        conditions=tuple(rule.when for rule in kept),
    )


def system_of(plan: Plan, group: list[str]) -> RuleSystem:
    """The rules of one of `plan.groups`."""
    system = build_system(group, plan.rules_of(group))
    if len(system.columns) > MOST_COLUMNS or len(system.names) > MOST_RULES:
        raise InputError(
            f"{len(system.names):,} rules, signs and bounds tie {len(system.columns):,} columns "
            f"together ({some(system.columns)}). The limits are {MOST_RULES:,} and "
            f"{MOST_COLUMNS:,}. Leave out the rules that join the form's sections."
        )
    return system
