"""What happens to reported values before any fit: decisions, corrections and doubts.

An edited value predicts, as the best that is known of the business. It donates only if the
business has vouched for it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ratiocore.arrays import Flags, Floats, Ints
from ratiocore.census.beliefs import believed
from ratiocore.census.previous import own_ratio, own_ratios
from ratiocore.census.records import Census
from ratiocore.census.stand_ins import StandIns
from ratiocore.errors import InputError
from ratiocore.names import REPLACING, VOUCHING, earlier_terms
from ratiocore.settings.plan import Plan
from ratiocore.settings.target import Target

Action = Literal["answer", "confirm", "set", "impute", "bar", "drop", "recode"]


@dataclass(frozen=True)
class Decision:
    """A person's decision on one cell; or, to `drop` it, on a whole line."""

    id: str
    column: str
    action: Action
    reason: str
    value: float | str | None = None  # text for a code
    by: str | None = None
    at: str | None = None
    was: float | str | None = None  # what the cell held when it was decided on; NaN for a gap


@dataclass(frozen=True)
class Edit:
    """One operation on some cells of a column."""

    column: str
    operation: str  # a decision's action, "correction", "thousands", "doubt" or "not applicable"
    positions: Ints
    original: Floats
    value: Floats
    reason: str

    @property
    def replaces(self) -> bool:
        """Whether the cell gets a row in `imputations` in place of its reported value."""
        return self.operation in REPLACING

    def where(self, kept: Flags) -> "Edit":
        arrays = ("positions", "original", "value")
        return replace(self, **{name: getattr(self, name)[kept] for name in arrays})


def not_applicable(census: Census, target: Target) -> Flags:
    """Where the target's condition is known to be false."""
    if target.condition is None:
        return np.zeros(len(census), bool)
    return ~target.condition.met(census.amounts, census.texts)


def _applied(census: Census, edits: list[Edit]) -> Census:
    changed: dict[str, Floats] = {}
    barred, trusted = dict(census.barred), dict(census.trusted)
    for edit in edits:
        if not np.array_equal(edit.original, edit.value, equal_nan=True):
            if edit.column not in changed:
                changed[edit.column] = census.amounts[edit.column].copy()
            changed[edit.column][edit.positions] = edit.value
        marked = trusted if edit.operation in VOUCHING else barred
        marked[edit.column] = np.union1d(marked.get(edit.column, edit.positions), edit.positions)
    census = replace(census.with_amounts(changed), barred=barred, trusted=trusted)
    if census.weight_name in changed:  # the design weights may be a predictor too
        census = replace(census, weight=changed[census.weight_name])
        if not (changed[census.weight_name] > 0).all():
            raise InputError(
                f"'{census.weight_name}' is the design weight: a decision must leave it above 0."
            )
    return census


def _decided(census: Census, decision: Decision, position: Ints, columns: list[str]) -> list[Edit]:
    """`columns` are those that a dropped line loses. A code is changed before there is a census."""
    action, reason = decision.action, decision.reason
    if action == "recode":
        return []
    if action == "drop":
        gone = np.array([np.nan])
        return [
            Edit(c, action, position, census.amounts[c][position], gone, reason) for c in columns
        ]
    original = census.amounts[decision.column][position]
    value = original if action in ("bar", "confirm") else np.array([decision.value], float)
    return [Edit(decision.column, action, position, original, value, reason)]


def _inapplicable(census: Census, target: Target) -> Edit:
    y = census.amounts[target.name]
    positions = np.flatnonzero(not_applicable(census, target) & ~np.isnan(y))
    reason = f"{target.applies_if} is false"
    return Edit(target.name, "not applicable", positions, y[positions], y[positions], reason)


def decide(
    census: Census, plan: Plan, decisions: Sequence[Decision], rows: Ints
) -> tuple[Census, list[Edit]]:
    """Carry out the decisions, which stand on those rows of the extract."""
    if not decisions:
        return census, []
    positions = census.positions_of(rows).astype(int)
    dropped = np.unique(positions[[decision.action == "drop" for decision in decisions]])
    columns = [column for column in plan.columns if column != census.weight_name]
    edits = [
        edit
        for decision, position in zip(decisions, positions[:, None], strict=True)
        if decision.action == "drop" or position not in dropped
        for edit in _decided(census, decision, position, columns)
    ]
    return replace(_applied(census, edits), dropped=dropped), edits


def _stand_ins(doubts: list[Edit]) -> dict[str, StandIns]:
    return {
        column: StandIns(
            np.concatenate([edit.positions for edit in doubts if edit.column == column]),
            np.concatenate([edit.value for edit in doubts if edit.column == column]),
        )
        for column in dict.fromkeys(edit.column for edit in doubts)
    }


def _doubted_ratio(census: Census, name: str) -> Edit:
    """`previous.y/x` where one of its terms is doubted."""
    given, likely = census.amounts[name], own_ratio(name, believed(census).amounts.__getitem__)
    at = np.flatnonzero((given != likely) & ~(np.isnan(given) & np.isnan(likely)))
    return Edit(name, "doubt", at, given[at], likely[at], "one of its terms is doubted")


def apply_edits(census: Census, plan: Plan, edits: list[Edit]) -> tuple[Census, list[Edit]]:
    """Make the corrections, bar what does not apply, derive `previous.y/x`, and note the doubts."""
    corrections = [edit for edit in edits if edit.replaces]
    doubts = [edit for edit in edits if not edit.replaces]
    census = _applied(census, corrections)
    bars = [_inapplicable(census, target) for target in plan.impute if target.applies_if]
    census = _applied(census, bars)
    derived = {name: own_ratio(name, census.amounts.__getitem__) for name in own_ratios(plan)}
    barred = census.barred | {
        name: census.barred[x] for name in derived if (x := earlier_terms(name)[1]) in census.barred
    }
    census = replace(census.with_amounts(derived), barred=barred, likely=_stand_ins(doubts))
    doubts += [_doubted_ratio(census, name) for name in derived if doubts]
    made = [edit for edit in corrections + doubts + bars if len(edit.positions)]
    return replace(census, likely=_stand_ins(doubts)), made


def open_cells(census: Census, target: Target, edits: list[Edit]) -> Ints:
    """The positions that get a row in `imputations`: gaps, and values that were replaced."""
    cells = np.isnan(census.amounts[target.name])
    if target.applies_if:
        cells &= ~not_applicable(census, target)
    cells[census.dropped] = False
    for edit in edits:
        if edit.column == target.name and edit.replaces:
            cells[edit.positions] = True
    return np.flatnonzero(cells)
