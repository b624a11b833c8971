"""One target's gaps, with every operation that made or moved their values."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ratiocore.arrays import Flags, Floats, Ints
from ratiocore.census.edits import Edit
from ratiocore.results.reasons import Failure, Reason
from ratiocore.results.steps import Action, apply

EDIT_METHODS = {"set": "decision", "correction": "correction", "thousands": "thousands"}


@dataclass(frozen=True)
class TakenStep:
    """One operation, on some of a target's cells, with its result."""

    cells: Ints
    operation: str
    action: Action
    operand: Floats
    factor: Floats
    result: Floats
    note: str  # what the operand is, or why the step was taken

    def where(self, kept: Flags) -> "TakenStep":
        arrays = ("cells", "operand", "factor", "result")
        return replace(self, **{name: getattr(self, name)[kept] for name in arrays})


class FirstValues(NamedTuple):
    """The arrays of `Imputations` that a plain ratio sets, in the form that a kernel takes."""

    value: Floats
    reason: Ints
    predictor: Ints
    predictor_value: Floats
    ratio: Floats
    domain: Ints
    suspicion: Ints


@dataclass
class Imputations:
    """Arrays with an entry, a *cell*, for each gap.

    Where `ratio` is set, a value starts as ratio × predictor_value; `steps` has all the rest.
    """

    target: str
    positions: Ints  # sorted
    blocks: Ints
    value: Floats
    reason: Ints
    method: Ints  # a place in `methods`, or -1
    methods: list[str]
    predictor: Ints  # a place in the target's predictors, or -1
    predictor_value: Floats
    ratio: Floats
    domain: Ints  # whose fit was used, or -1
    donor: Ints  # the position of the one record whose value it took, or -1
    suspicion: Ints
    settled: Flags  # set before any model, by an analyst or as a correction: nothing moves it
    lower: Floats  # the 90 % interval
    upper: Floats
    own_error: Floats  # a standard deviation: these add up as squares
    shared_error: Floats  # the expected truth less the value: these add up as they are
    steps: list[TakenStep] = field(default_factory=list)
    failures: dict[int, Failure] = field(default_factory=dict)  # by finest domain

    @classmethod
    def blank(cls, target: str, positions: Ints, blocks: Ints) -> "Imputations":
        n = len(positions)
        amounts = ("value", "predictor_value", "ratio", "lower", "upper")
        return cls(
            target=target,
            positions=positions,
            blocks=blocks,
            reason=np.full(n, Reason.NO_PREDICTOR, np.int8),
            method=np.full(n, -1, np.int8),
            methods=[],
            predictor=np.full(n, -1, np.int16),
            domain=np.full(n, -1, np.int32),
            donor=np.full(n, -1, np.int32),
            suspicion=np.zeros(n, np.int8),
            settled=np.zeros(n, bool),
            own_error=np.zeros(n),
            shared_error=np.zeros(n),
            **{name: np.full(n, np.nan) for name in amounts},  # type: ignore[arg-type]
        )

    def copy_of(self, cells: Ints) -> "Imputations":
        """Some of the cells as they stand, without their steps."""
        arrays: dict[str, Any] = {
            key: a[cells] for key, a in vars(self).items() if isinstance(a, np.ndarray)
        }
        return Imputations(self.target, methods=list(self.methods), **arrays)

    def method_number(self, method: str) -> int:
        if method not in self.methods:
            self.methods.append(method)
        return self.methods.index(method)

    @property
    def first_values(self) -> FirstValues:
        return FirstValues(*(getattr(self, name) for name in FirstValues._fields))

    def empty(self, cells: Ints, reason: Reason) -> None:
        """Forget the cells' values and how they came about."""
        for amounts in (self.value, self.predictor_value, self.ratio, self.lower, self.upper):
            amounts[cells] = np.nan
        self.method[cells] = self.predictor[cells] = self.domain[cells] = self.donor[cells] = -1
        self.suspicion[cells] = self.own_error[cells] = self.shared_error[cells] = 0
        self.reason[cells] = reason
        if len(cells) and self.steps:
            kept = np.ones(len(self.positions), bool)
            kept[cells] = False
            self.steps = [step.where(kept[step.cells]) for step in self.steps]

    def restart(self, cells: Ints, method: str) -> None:
        """Hand the cells to another method, whose first step must set their values."""
        self.empty(cells, Reason.FILLED)
        self.method[cells] = self.method_number(method)

    def step(
        self,
        cells: Ints,
        operation: str,
        action: Action,
        operand: Floats | float = np.nan,
        factor: Floats | float = 1.0,
        note: str = "",
    ) -> None:
        """Move the cells' values, and keep the record of it."""
        if len(cells):
            operands, factors = (np.broadcast_to(a, len(cells)) for a in (operand, factor))
            self.value[cells] = result = apply(action, self.value[cells], operands, factors)
            self.steps.append(TakenStep(cells, operation, action, operands, factors, result, note))

    def fail(self, domains: ArrayLike, failure: Failure) -> None:
        """A domain keeps the first cause of its failure."""
        for domain in np.unique(domains):
            self.failures.setdefault(int(domain), failure)


def power_of_thousand(given: Floats, likely: Floats) -> Floats:
    """The factor by which values in a wrong unit are off. One that rounds to 0 was in units."""
    factor = np.abs(np.divide(given, likely, out=np.full(len(given), 1000.0), where=likely != 0))
    thousands = np.log(factor) / np.log(1000)
    return np.asarray(1000.0 ** np.copysign(np.maximum(np.rint(np.abs(thousands)), 1), thousands))


def enter_edits(imputations: Imputations, edits: list[Edit]) -> None:
    """Put the values that analysts set, and the corrected ones, in place of the model's."""
    for edit in edits:
        if edit.column == imputations.target and edit.operation in EDIT_METHODS:
            method, known = EDIT_METHODS[edit.operation], ~np.isnan(edit.value)
            cells = np.searchsorted(imputations.positions, edit.positions[known])
            imputations.restart(cells, method)
            imputations.settled[cells] = True
            if edit.operation == "thousands":
                factor = power_of_thousand(edit.original, edit.value)
                imputations.step(cells, method, Action.DIVIDE, edit.original, factor, edit.reason)
            else:
                imputations.step(cells, method, Action.SET, edit.value[known], note=edit.reason)
