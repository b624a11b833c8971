"""The arrays that the compiled search reads and writes.

A record is a vector of cells: the constant 1, this period's amounts, last period's, and the design
weight. With the constant first, a rule is a row `a` with `a·x = 0` or `a·x ≥ 0`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from numba.extending import register_jitable

from ratiocore.arrays import Flags, Floats, Rows

Function = TypeVar("Function", bound=Callable[..., Any])

ONE = 0
"""The constant's cell. Its logarithm is 0, so as a predictor it stands for none."""
CONSTANT, NOW, EARLIER, WEIGHT = range(4)
"""The parts of a record."""
READINGS = 600
"""The most readings kept of one record."""


def step(function: Function) -> Function:
    """A part of a kernel. It may not allocate, and so need not count references to its arrays."""
    options = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
    return cast(Function, register_jitable(**options)(function))


def fields(floats: str = "", ints: str = "", flags: str = "") -> np.dtype[np.void]:
    typed = (floats, "f8"), (ints, "i8"), (flags, "?")
    return np.dtype([(name, type) for names, type in typed for name in names.split()], align=True)


COLUMN = fields(
    # `unit` is the last decimal place in use; `zero` and `zero_again` are the chances of a 0, in
    # general and after a 0 last period; `alarm` is the misfit from which a cell is looked at.
    floats="unit log_unit zero zero_again alarm",
    ints="part earlier rank in_order first_factor last_factor by_register",
    flags="target signed on_form count register linked summed result",
)
FACTOR = fields(ints="column parent plus minus")
CURVE = fields(floats="shift sharpness log_sharpness zero positive negative peak", ints="shape")
DOMAIN = np.dtype([(name, "f4") for name in ("shift", "sharpness", "log_sharpness")])
RULE = fields(floats="constant tolerance", ints="first_term last_term source", flags="equality")
TERM = fields(floats="coefficient", ints="column")

ROW = fields(
    floats="tolerance value allowance before noise", ints="role first last", flags="failed"
)
CELL = fields(floats="value log spread", ints="slip", flags="guessed settled")
READING = fields(
    floats="prior reporting truth weight promise share power",
    ints="failing key cells",
    flags="open rescaled unwitnessed carried",
)
NOTE = fields(
    floats="trust misfit sharpest centre spread echo echo_spread excess placeholder",
    ints="repeats",
    flags="locked gap checked held deduces member",
)
STATE = fields(floats="best best_of_targets jump volume", ints="block rows readings")


class Model(NamedTuple):
    """What is known before a record is seen. Chances are logarithms, except in `rates`."""

    columns: Rows  # COLUMN
    factors: Rows  # FACTOR; a column's factors stand together, best first
    curves: Rows  # CURVE, factors × sizes of the predictor
    domains: Rows  # DOMAIN, blocks × factors
    shapes: Floats  # a few for each factor × standardised residuals
    rates: Floats  # columns × slips
    placeholders: Floats  # columns × digits: the probability that so many nines are no amount
    rules: Rows  # RULE
    terms: Rows  # TERM


class Desk(NamedTuple):
    """One thread's room for the record in hand."""

    rows: Floats  # the rules on the reported cells, once the gaps are eliminated
    row_notes: Rows  # ROW
    applies: Flags  # by rule
    cells: Rows  # CELL, readings × columns; reading 0 is the record as it stands
    readings: Rows  # READING
    notes: Rows  # NOTE, by column
    state: Rows  # one STATE
    knots: Floats


def new_desk(model: Model) -> Desk:
    width, rows = len(model.columns), 4 * len(model.rules) + 200
    return Desk(
        np.zeros((rows, 1 + np.count_nonzero(model.columns["part"] == NOW))),
        np.zeros(rows, ROW),
        np.zeros(len(model.rules), bool),
        np.zeros((READINGS + 1, width), CELL),
        np.zeros(READINGS + 1, READING),
        np.zeros(width, NOTE),
        np.zeros(1, STATE),
        np.zeros((3, 40)),
    )
