"""One target's gaps, with every operation that made or moved their values."""

from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from ratiocore.arrays import Flags, Floats, Ints
from ratiocore.results.steps import Action, apply

if TYPE_CHECKING:
    from ratiocore.methods.method import Model


class Reason(IntEnum):
    """Why a gap stayed one."""

    FILLED = 0
    NO_PREDICTOR = 1
    TOO_FEW_DONORS = 2
    FIT_FAILED = 3
    UNREADABLE = 4
    EXPECTATION = 5
    GATE = 6
    UNDETERMINED = 7


REASONS = {
    Reason.FILLED: None,
    Reason.NO_PREDICTOR: "no predictor is reported and positive",
    Reason.TOO_FEW_DONORS: "too few donors at every level",
    Reason.FIT_FAILED: "domain failed: a fit failed",
    Reason.UNREADABLE: "domain failed: unreadable amount",
    Reason.EXPECTATION: "domain failed: an expectation was not met",
    Reason.GATE: "domain failed: quality gate",
    Reason.UNDETERMINED: "no balance rule determines an allowed value",
}


class Suspicion(IntEnum):
    NONE = 0
    DISAGREEMENT = 1
    BEYOND_DONORS = 2
    INHERITED = 3
    FORCED = 4
    ONE_DONOR = 5


SUSPICIONS = {
    Suspicion.NONE: None,
    Suspicion.DISAGREEMENT: "another predictor gives a value over 30 times different",
    Suspicion.BEYOND_DONORS: "the predictor is over 10 times the donors', lone giants aside",
    Suspicion.ONE_DONOR: "a single donor more than doubles the ratio above the fence",
    Suspicion.INHERITED: "a balance made it from a suspect value",
    Suspicion.FORCED: "a balance or bound made it over 30 times the model's value",
}


@dataclass(frozen=True)
class Failure:
    """Why a domain failed. The message has no value of any record."""

    reason: Reason
    message: str


@dataclass(frozen=True)
class Step:
    """One operation, on some of a ledger's cells."""

    cells: Ints
    operation: str
    action: Action
    operand: Floats
    factor: Floats
    result: Floats
    note: str  # what the operand is, or why the step was taken

    def where(self, kept: Flags) -> "Step":
        arrays = ("cells", "operand", "factor", "result")
        return replace(self, **{name: getattr(self, name)[kept] for name in arrays})


@dataclass
class Ledger:
    """Arrays with an entry, a *cell*, for each gap.

    Where `ratio` is set, a value starts as ratio × predictor_value; `steps` has all the rest.
    """

    target: str
    positions: Ints  # sorted
    leaves: Ints
    value: Floats
    reason: Ints
    method: Ints  # a place in `methods`, or -1
    methods: list[str]
    predictor: Ints  # a place in the rule's predictors, or -1
    predictor_value: Floats
    ratio: Floats
    domain: Ints  # whose fit was used, or -1
    suspicion: Ints
    settled: Flags  # set before any model, by an analyst or as a correction: nothing moves it
    lower: Floats  # the 90 % interval
    upper: Floats
    own_error: Floats  # a standard deviation: these add up as squares
    shared_error: Floats  # the expected truth less the value: these add up as they are
    steps: list[Step] = field(default_factory=list)
    failures: dict[int, Failure] = field(default_factory=dict)  # by finest domain
    models: list["Model"] = field(default_factory=list)  # kept by `refine` until `assess` is done

    @classmethod
    def blank(cls, target: str, positions: Ints, leaves: Ints) -> "Ledger":
        n = len(positions)
        amounts = ("value", "predictor_value", "ratio", "lower", "upper")
        return cls(
            target=target,
            positions=positions,
            leaves=leaves,
            reason=np.full(n, Reason.NO_PREDICTOR, np.int8),
            method=np.full(n, -1, np.int8),
            methods=[],
            predictor=np.full(n, -1, np.int16),
            domain=np.full(n, -1, np.int32),
            suspicion=np.zeros(n, np.int8),
            settled=np.zeros(n, bool),
            own_error=np.zeros(n),
            shared_error=np.zeros(n),
            **{name: np.full(n, np.nan) for name in amounts},  # type: ignore[arg-type]
        )

    def method_number(self, method: str) -> int:
        if method not in self.methods:
            self.methods.append(method)
        return self.methods.index(method)

    def empty(self, cells: Ints, reason: Reason) -> None:
        """Forget the cells' values and how they came about."""
        for amounts in (self.value, self.predictor_value, self.ratio, self.lower, self.upper):
            amounts[cells] = np.nan
        self.method[cells] = self.predictor[cells] = self.domain[cells] = -1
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
            self.steps.append(Step(cells, operation, action, operands, factors, result, note))

    def fail(self, domains: ArrayLike, failure: Failure) -> None:
        """A domain keeps the first cause of its failure."""
        for domain in np.unique(domains):
            self.failures.setdefault(int(domain), failure)
