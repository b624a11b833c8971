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
    floats="unit log_unit zero zero_again alarm log_total round",
    ints="part earlier rank in_order first_factor last_factor by_register",
    flags="target signed on_form count register linked summed result",
)
"""What is known of a column.

unit                the last decimal place in use
zero, zero_again    the log chance of a 0: in general, and after a 0 last period
alarm               the misfit from which a cell is looked at
log_total           of its weighted absolute amounts; infinite while the model is being learnt
round               the share of its largest amounts that end in 000
earlier             the same item's column for last period, or 0
rank, in_order      its place in the order of the factors; and the column that has this place
by_register         its factor that has a register's column for predictor, or 0
on_form             it is a target, in this period or the last
count, register     it seems to be no money; and it is also no target, and seldom 0
linked, summed      a rule ties it to other columns; an equality does
result              it may be worked out from the others of a sum, as a total or a profit is
"""
FACTOR = fields(ints="column parent plus minus")
"""One conditional density of `column`. Its predictor is parent × plus / minus."""
CURVE = fields(floats="shift sharpness log_sharpness zero positive negative peak", ints="shape")
"""A factor at one size of its predictor: the median log ratio, 1 / its spread, the log chance of
each sign, and the row of `shapes` with that row's highest log density."""
DOMAIN = np.dtype([(name, "f4") for name in ("shift", "sharpness", "log_sharpness")])
"""What a domain adds to a curve's shift, and multiplies its sharpness by."""
RULE = fields(floats="constant tolerance", ints="first_term last_term source", flags="equality")
TERM = fields(floats="coefficient", ints="column")

ROW = fields(
    floats="tolerance value allowance before noise", ints="role first last", flags="failed"
)
"""A rule on the reported cells. `value` is a·x in the reading last weighed, and `before` in the one
being extended. `allowance` is the tolerance plus floating-point noise."""
CELL = fields(floats="value log spread", ints="slip", flags="guessed settled")
"""A cell's true value in a reading. If it is `guessed`, `spread` is its mean absolute error."""
READING = fields(
    floats="prior reporting truth weight promise share power",
    ints="failing key cells",
    flags="open rescaled unwitnessed",
)
"""One account of a record.

prior, reporting, truth  log P(these slips), log P(reported | true) and log P(true)
weight, share            their sum, and the posterior probability
promise                  the weight that it may have once its `failing` rows are mended too
power, rescaled          the factor between the form's unit and the true one; if a target has it
open                     it has not been extended yet
unwitnessed              it rescales every amount, so that only the record's size speaks for it
"""
NOTE = fields(
    floats="trust misfit sharpest centre spread echo echo_spread excess placeholder leeway",
    ints="repeats densities",
    flags="locked gap checked held deduces member repeats_odd",
)
"""What the search notes of a cell of the record in hand.

centre, spread      its logarithm as its predictor suggests it
echo, echo_spread   the same, as suggested by the cell that it predicts most closely
misfit              how far the log densities that involve it lie below ordinary ones
densities, sharpest the number of those densities, and the highest peak among them
trust               its weight as a predictor, which falls with its misfit
leeway              how much less likely, in logarithms, a slip in it may be and still matter
repeats             the cell that it all but equals through a sum, or -1
locked              a person has decided on it
checked, held       an equality ties it to reported cells alone
deduces             a gap is deduced from it
member              it is in the set of cells that is being rescaled, or given up
"""
STATE = fields(floats="best best_of_targets jump volume weight leeway", ints="block rows readings")
"""`best` is the highest weight so far, `jump` the largest log residual of an odd cell, and `volume`
the sum of log |x| over the cells that have a factor: the Jacobian that a change of unit alters.
`weight` is the record's design weight, and `leeway` the most that any of its cells has."""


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


class Workspace(NamedTuple):
    """One thread's scratch arrays for the record in hand."""

    rows: Floats  # the rules on the reported cells, once the gaps are eliminated
    row_notes: Rows  # ROW
    applies: Flags  # by rule
    cells: Rows  # CELL, readings × columns; reading 0 is the record as it stands
    readings: Rows  # READING
    notes: Rows  # NOTE, by column
    state: Rows  # one STATE
    knots: Floats


def new_workspace(model: Model) -> Workspace:
    width, rows = len(model.columns), 4 * len(model.rules) + 200
    return Workspace(
        np.zeros((rows, 1 + np.count_nonzero(model.columns["part"] == NOW))),
        np.zeros(rows, ROW),
        np.zeros(len(model.rules), bool),
        np.zeros((READINGS + 1, width), CELL),
        np.zeros(READINGS + 1, READING),
        np.zeros(width, NOTE),
        np.zeros(1, STATE),
        np.zeros((3, 40)),
    )
