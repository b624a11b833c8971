"""Which records break each rule, and by how much."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ratiocore.arrays import Flags, Floats, Ints
from ratiocore.rules.system import NOISE, RuleSystem


@dataclass(frozen=True)
class RuleCheck:
    rule: str
    passed: int
    failed: Ints
    difference: Floats
    """Of each that failed: the left side less the right, or a balance's total less its parts."""
    unchecked: Ints
    """The records to which it applies, but in which one of its columns is blank."""


def excess(
    system: RuleSystem, rule: int, values: Floats | Sequence[Floats]
) -> tuple[Floats, Floats]:
    """How far each record is above or below the rule's limits, and how much of it can be noise."""
    total, size = np.zeros((2, len(values[0])))
    for column in system.columns_of(rule):  # in a fixed order, unlike a product of matrices
        term = system.coefficients[rule, column] * values[column]
        total += term
        size += np.abs(term)
    return total - np.clip(total, system.lower[rule], system.upper[rule]), NOISE * size


def _without_noise(difference: Floats, noise: Floats) -> Floats:
    """The fewest decimals that are as near as the noise lets one tell."""
    shortest = difference
    for decimals in range(12, -1, -1):
        short = np.round(difference, decimals)
        shortest = np.where(np.abs(short - difference) <= noise / 10, short, shortest)
    return shortest


def check(
    system: RuleSystem, values: Floats | Sequence[Floats], applies: Flags | None
) -> list[RuleCheck]:
    """One for each rule, in the system's order."""
    checks = []
    for rule, name in enumerate(system.names):
        difference, noise = excess(system, rule, values)
        if applies is not None:
            difference[~applies[rule]] = 0
        failed = np.flatnonzero(np.abs(difference) > system.tolerance[rule] + noise)
        unchecked = np.flatnonzero(np.isnan(difference))
        applied = len(difference) if applies is None else int(applies[rule].sum())
        passed = applied - len(failed) - len(unchecked)
        shown = _without_noise(difference[failed], noise[failed])
        checks.append(RuleCheck(name, passed, failed, shown, unchecked))
    return checks
