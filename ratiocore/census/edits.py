"""What happens to reported values before any fit: analysts' decisions and corrections.

An edited value predicts, as the best that is known of the business, but it never donates.
"""

import operator
from collections import ChainMap
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ratiocore.arrays import Flags, Floats, Ints
from ratiocore.census.previous import own_ratio, own_ratios
from ratiocore.census.records import Census
from ratiocore.doubts.thousands import UnitErrors
from ratiocore.errors import InputError
from ratiocore.results.ledger import Ledger
from ratiocore.results.steps import Action
from ratiocore.settings import REPLACING, Plan, Rule, earlier_terms

TESTS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}


@dataclass(frozen=True)
class Decision:
    """An analyst's decision on one cell: `set` its value, `impute` it again, or `bar` it."""

    id: str
    column: str
    action: Literal["set", "impute", "bar"]
    reason: str
    value: float | None = None


@dataclass(frozen=True)
class Edit:
    """One operation on some cells of a column."""

    column: str
    operation: str  # a decision's action, "thousands" or "not applicable"
    positions: Ints
    original: Floats
    value: Floats
    reason: str

    @property
    def replaces(self) -> bool:
        """Whether the reported value is gone from the result, or only barred from donating."""
        return self.operation in REPLACING


def fails(condition: tuple[str, str, float], values: Floats) -> Flags:
    _, test, number = condition
    return np.asarray(~TESTS[test](values, number) & ~np.isnan(values))


def not_applicable(census: Census, rule: Rule) -> Flags:
    """Where the rule's condition is known to be false."""
    if rule.condition is None:
        return np.zeros(len(census), bool)
    return fails(rule.condition, census.amounts[rule.condition[0]])


def _applied(census: Census, edits: list[Edit]) -> Census:
    changed: dict[str, Floats] = {}
    barred = dict(census.barred)
    for edit in edits:
        if not np.array_equal(edit.original, edit.value, equal_nan=True):
            if edit.column not in changed:
                changed[edit.column] = census.amounts[edit.column].copy()
            changed[edit.column][edit.positions] = edit.value
        barred[edit.column] = np.union1d(barred.get(edit.column, edit.positions), edit.positions)
    return replace(census, amounts=ChainMap(changed, census.amounts), barred=barred)  # type: ignore[arg-type]


def _decided(census: Census, decisions: Sequence[Decision], rows: Ints) -> list[Edit]:
    edits = []
    for decision, position in zip(
        decisions, census.positions_of(rows).astype(int)[:, None], strict=True
    ):
        original = census.amounts[decision.column][position]
        value = original if decision.action == "bar" else np.array([decision.value], float)
        edits.append(
            Edit(decision.column, decision.action, position, original, value, decision.reason)
        )
    return edits


def _corrected(census: Census, errors: list[UnitErrors]) -> list[Edit]:
    edits = []
    for found in errors:
        positions = found.positions[found.correctable]
        original = census.amounts[found.column][positions]
        reason = "keyed a thousand times too large"
        edits.append(Edit(found.column, "thousands", positions, original, original / 1000, reason))
    return edits


def _inapplicable(census: Census, rule: Rule) -> Edit:
    y = census.amounts[rule.target]
    positions = np.flatnonzero(not_applicable(census, rule) & ~np.isnan(y))
    reason = f"{rule.applies_if} is false"
    return Edit(rule.target, "not applicable", positions, y[positions], y[positions], reason)


def decide(census: Census, decisions: Sequence[Decision], rows: Ints) -> tuple[Census, list[Edit]]:
    """Carry out the decisions, which stand on those rows of the extract."""
    edits = _decided(census, decisions, rows) if decisions else []
    return _applied(census, edits), edits


def prepare(
    census: Census, plan: Plan, errors: list[UnitErrors], weight: str | None = None
) -> tuple[Census, list[Edit]]:
    """Correct unit errors if asked, bar what does not apply, and derive `previous.y/x`.

    `weight` names the design weights, which may be a predictor too, and so have been edited.
    """
    corrections = _corrected(census, errors) if plan.thousands.correct else []
    census = _applied(census, corrections)
    if weight in census.barred:
        census = replace(census, weight=census.amounts[weight])
        if not (census.amounts[weight] > 0).all():
            raise InputError(f"'{weight}' is the design weight: a decision must leave it above 0.")
    bars = [_inapplicable(census, rule) for rule in plan.impute if rule.applies_if]
    census = _applied(census, bars)
    derived = {name: own_ratio(name, census.amounts.__getitem__) for name in own_ratios(plan)}
    barred = census.barred | {
        name: census.barred[x] for name in derived if (x := earlier_terms(name)[1]) in census.barred
    }
    census = replace(census, amounts=ChainMap(derived, census.amounts), barred=barred)  # type: ignore[arg-type]
    return census, [edit for edit in corrections + bars if len(edit.positions)]


def open_cells(census: Census, rule: Rule, edits: list[Edit]) -> Ints:
    """The positions that get a row in `imputations`: gaps, and values that were replaced."""
    cells = np.isnan(census.amounts[rule.target])
    if rule.applies_if:
        cells &= ~not_applicable(census, rule)
    for edit in edits:
        if edit.column == rule.target and edit.replaces:
            cells[edit.positions] = True
    return np.flatnonzero(cells)


def enter_edits(ledger: Ledger, edits: list[Edit]) -> None:
    """Put the values that analysts set, and the corrected ones, in place of the model's."""
    own = [e for e in edits if e.column == ledger.target and e.operation in {"set", "thousands"}]
    for operation, method in {"set": "decision", "thousands": "thousands"}.items():
        if chosen := [edit.positions for edit in own if edit.operation == operation]:
            cells = np.searchsorted(ledger.positions, np.concatenate(chosen))
            ledger.restart(cells, method)
            ledger.settled[cells] = True
    for edit in own:
        cells = np.searchsorted(ledger.positions, edit.positions)
        if edit.operation == "set":
            ledger.step(cells, "decision", Action.SET, edit.value, note=edit.reason)
        else:
            ledger.step(cells, "thousands", Action.DIVIDE, edit.original, 1000.0, edit.reason)
