"""The steps that take each gap from its prediction to its value, such that they replay exactly."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ratiocore.arrays import Flags, Floats, Ints, Rows
from ratiocore.results.steps import Action, apply
from ratiocore.rules.layout import NO_RULE
from ratiocore.rules.ranges import MOST_DECIMALS
from ratiocore.rules.system import NOISE, RuleSystem


@dataclass(frozen=True)
class RuleStep:
    """One operation on some of a column's gaps, given as places among them."""

    cells: Ints
    operation: str
    action: Action
    operand: Floats | float
    factor: float
    note: str


def _run(action: Action, value: Floats, operand: Floats | float, factor: float = 1.0) -> Floats:
    operands, factors = (np.broadcast_to(a, len(value)) for a in (operand, factor))
    return apply(action, value, operands, factors)


def _by_rule(rules: Ints, where: Flags) -> list[tuple[int, Ints]]:
    cells = np.flatnonzero(where)
    own = rules[cells]
    return [(int(rule), cells[own == rule]) for rule in np.unique(own)]


def _terms(
    system: RuleSystem, rule: int, column: int, cells: Ints, final: Callable[[int, Ints], Floats]
) -> list[RuleStep]:
    """The rule, solved for the column: first what adds to it, then what is taken off."""
    own = system.coefficients[rule, column]
    factors = -system.coefficients[rule] / own
    others = sorted(set(system.columns_of(rule)) - {column}, key=lambda c: (factors[c] < 0, c))
    terms = [(final(c, cells), factors[c], system.columns[c]) for c in others]
    if system.lower[rule] or not terms:
        terms.insert(0, (np.full(len(cells), system.lower[rule]), 1 / own, system.names[rule]))
    return [
        RuleStep(cells, "deduction", Action.ADD if place else Action.SET, amounts, factor, note)
        for place, (amounts, factor, note) in enumerate(terms)
    ]


def _same(first: Floats, second: Floats) -> Flags:
    return np.asarray((first == second) & (np.signbit(first) == np.signbit(second)))


def made_by_rules(
    system: RuleSystem, column: int, gaps: Rows, made: Flags, final: Callable[[int, Ints], Floats]
) -> list[RuleStep]:
    """Steps for values that owe nothing to a prediction of their own.

    `final` gives another column's completed values, in the records of some of these gaps.
    """
    steps, left = [], made.copy()
    for rule, cells in _by_rule(gaps["set_by"], made & gaps["solved"]):
        terms, value = _terms(system, rule, column, cells, final), gaps["value"][cells]
        summed, size = np.zeros(len(cells)), np.zeros(len(cells))
        for term in terms:
            summed = _run(term.action, summed, term.operand, term.factor)
            size += np.abs(term.factor * term.operand)
        shown, roundings = _same(summed, value), []
        noisy = np.flatnonzero(~shown & (np.abs(summed - value) <= NOISE * size))
        for decimals in map(float, range(MOST_DECIMALS + 1)):
            mended = _same(_run(Action.ROUND, summed[noisy], decimals), value[noisy])
            roundings.append(
                RuleStep(cells[noisy[mended]], "rounding", Action.ROUND, decimals, 1.0, "")
            )
            shown[noisy[mended]], noisy = True, noisy[~mended]
        for term in terms:
            amounts = np.asarray(term.operand)[shown]
            steps.append(
                RuleStep(cells[shown], "deduction", term.action, amounts, term.factor, term.note)
            )
        steps += roundings
        left[cells[shown]] = False
    for rule, cells in _by_rule(
        np.where(gaps["set_by"] == NO_RULE, gaps["moved_by"], gaps["set_by"]), left
    ):
        note = f"what {_name(system, rule)} leaves, given the other rules"
        steps.append(RuleStep(cells, "deduction", Action.SET, gaps["value"][cells], 1.0, note))
    return steps


def _name(system: RuleSystem, rule: int) -> str:
    return "a rule" if rule == NO_RULE else system.names[rule]


def _moves(
    system: RuleSystem, start: Floats, end: Floats, rules: Ints, where: Flags
) -> list[RuleStep]:
    steps = []
    for rule, cells in _by_rule(rules, where & ~_same(start, end)):
        before, after = start[cells], end[cells]
        if rule == NO_RULE or system.equalities[rule]:
            adds = _same(before + (after - before), after)  # far apart, binary addition may miss
            kinds = [
                (adds, "prorating", Action.ADD, after - before),
                (~adds, "prorating", Action.SET, after),
            ]
        else:
            rises = after > before
            kinds = [
                (rises, "bound", Action.AT_LEAST, after),
                (~rises, "bound", Action.AT_MOST, after),
            ]
        for own, operation, action, operand in kinds:
            steps.append(
                RuleStep(cells[own], operation, action, operand[own], 1.0, _name(system, rule))
            )
    return steps


def from_predictions(
    system: RuleSystem, gaps: Rows, predicted: Flags, decimals: int | None
) -> list[RuleStep]:
    """Steps for values that start as predictions: the rules' move, rounding, and its remainder."""
    value, so_far = gaps["value"], gaps["unrounded"]
    steps = _moves(system, gaps["prediction"], so_far, gaps["moved_by"], predicted)
    if decimals is not None:
        rounded = _run(Action.ROUND, so_far, decimals)
        rounds = (
            predicted & ~_same(rounded, so_far) & (_run(Action.ROUND, value, decimals) == value)
        )
        steps.append(
            RuleStep(np.flatnonzero(rounds), "rounding", Action.ROUND, float(decimals), 1.0, "")
        )
        so_far = np.where(rounds, rounded, so_far)
    return steps + _moves(system, so_far, value, gaps["set_by"], predicted)
