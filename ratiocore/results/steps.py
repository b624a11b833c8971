"""The arithmetic of a step. Imputing and verifying both go through `apply`."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from ratiocore.arrays import Flags, Floats


class Action(StrEnum):
    SET = "set"  # factor × operand
    ADD = "add"  # the value so far + factor × operand
    MULTIPLY = "multiply"  # the value so far × factor
    DIVIDE = "divide"  # operand / factor
    AT_LEAST = "at least"
    AT_MOST = "at most"
    ROUND = "round"  # to `operand` decimals, halves away from zero


def apply(action: Action, value: Floats, operand: Floats, factor: Floats) -> Floats:
    match action:
        case Action.SET:
            return factor * operand
        case Action.ADD:
            return value + factor * operand
        case Action.MULTIPLY:
            return value * factor
        case Action.DIVIDE:
            return operand / factor
        case Action.AT_LEAST:
            return np.maximum(value, operand)
        case Action.AT_MOST:
            return np.minimum(value, operand)
        case Action.ROUND:
            up, down = 10.0 ** np.maximum(operand, 0), 10.0 ** np.maximum(-operand, 0)
            return np.copysign(np.floor(np.abs(value) * up / down + 0.5), value) * down / up + 0.0


@dataclass(frozen=True)
class Step:
    """One operation of a prediction, which the audit keeps and `verify` replays."""

    operation: str  # why it is taken, in a word or two
    action: Action
    operand: Floats | float = np.nan
    factor: Floats | float = 1.0
    note: str = ""  # what the operand is
    where: Flags | None = None  # the records that take it, if not all; arrays are for those alone


def values_after(steps: Iterable[Step], records: int) -> Floats:
    values = np.full(records, np.nan)
    for step in steps:
        at = slice(None) if step.where is None else step.where
        values[at] = apply(
            step.action, values[at], np.asarray(step.operand), np.asarray(step.factor)
        )
    return values
