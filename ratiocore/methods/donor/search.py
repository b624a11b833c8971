"""The compiled search for donors, among records that stand in order of domain and size."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ratiocore.arrays import Flags, Ints
from ratiocore.compiled import kernel

Amounts = NDArray[np.float32]
"""Records × columns. NaN is unknown, and `ABSENT` is an item that does not apply."""

ABSENT = np.inf

CANDIDATES = 50
"""The donors nearest in size, among which the most alike is taken."""

MOST_PASSED = 2000
"""The records that one search may look at, so that time stays in proportion to the gaps."""

SHAPE = 3.0
"""How much a difference in shape counts, beside one in size."""

FOR_EACH_USE = 0.05
"""Added to a donor's distance, so that of two that are about as near the less used one serves."""


class Need(IntEnum):
    """What a recipient asks of one column of its donor."""

    NOTHING = 0
    VALUE = 1
    VALUE_OR_ABSENT = 2  # the recipient's own gaps leave open whether the item applies
    POSITIVE = 3  # a gap is scaled by it


class Pool(NamedTuple):
    """By position."""

    amounts: Amounts  # as the run believes them to be
    sound: Flags  # records × columns: which may be donated
    uses: Ints


class Recipients(NamedTuple):
    positions: Ints
    needs: NDArray[np.int8]  # recipients × columns
    min_donors: Ints
    max_uses: Ints


@kernel
def _can_serve(pool: Pool, donor: int, needs: NDArray[np.int8]) -> bool:
    for column, need in enumerate(needs):
        if need != Need.NOTHING.value:
            amount = pool.amounts[donor, column]
            if not pool.sound[donor, column]:
                return False
            if amount == ABSENT and need != Need.VALUE_OR_ABSENT.value:
                return False
            if amount <= 0 and need == Need.POSITIVE.value:
                return False
    return True


@kernel
def _distance(own: Amounts, theirs: Amounts, needs: NDArray[np.int8], size: int) -> float:
    """The mean |log ratio| of the predictors that scale, plus `SHAPE` × the mean in shape.

    That is |a − b| / (|a| + |b|) for each other known amount, with the donor's brought to the
    recipient's size. Neither depends on any column's unit.
    """
    factor = np.float64(own[size]) / theirs[size]
    in_size, predictors, in_shape, others = 0.0, 0, 0.0, 0
    for column, need in enumerate(needs):
        a, b = np.float64(own[column]), np.float64(theirs[column])
        if need == Need.POSITIVE.value:
            in_size, predictors = in_size + abs(np.log(a / b)), predictors + 1
        elif np.isfinite(a):
            others += 1
            if not np.isfinite(b):
                in_shape += 1
            elif a != 0 or b != 0:
                in_shape += abs(a - factor * b) / (abs(a) + abs(factor * b))
    return float(in_size / predictors + SHAPE * in_shape / max(others, 1))


@kernel
def _nearest(
    pool: Pool, line: Ints, place: int, recipients: Recipients, recipient: int, size: int
) -> tuple[int, int]:
    """Look outward from a place in a line. Gives the donor or -1, and how many could serve."""
    own, needs = pool.amounts[recipients.positions[recipient]], recipients.needs[recipient]
    best, least, able, free = -1, np.inf, 0, 0
    below, above = place - 1, place + 1
    for _ in range(min(MOST_PASSED, len(line) - 1)):
        if below < 0 or above >= len(line):
            downward = below >= 0
        else:
            x = np.float64(own[size])
            down, up = x / pool.amounts[line[below], size], pool.amounts[line[above], size] / x
            downward = down < up or (down == up and place - below <= above - place)
        donor = line[below if downward else above]
        below, above = below - downward, above + (not downward)
        if not _can_serve(pool, donor, needs):
            continue
        able += 1
        if pool.uses[donor] < recipients.max_uses[recipient]:
            free += 1
            distance = _distance(own, pool.amounts[donor], needs, size)
            distance += FOR_EACH_USE * pool.uses[donor]
            if distance < least:
                best, least = donor, distance
        if free >= CANDIDATES and able >= recipients.min_donors[recipient]:
            break
    return best, able


@kernel
def match_in_lines(
    pool: Pool,
    lines: Ints,
    bounds: Ints,
    waiting: Ints,
    recipients: Recipients,
    size: int,
    donors: Ints,
) -> None:
    """Give each waiting recipient, largest first, a donor of its own line if that has enough.

    Domain k's line is `lines[bounds[k] : bounds[k + 1]]`: its positions, in order of the column
    `size`. `waiting` has, for each entry of `lines`, its number among the recipients, or -1.
    """
    for k in range(len(bounds) - 1):
        line = lines[bounds[k] : bounds[k + 1]]
        for place in range(len(line) - 1, -1, -1):
            recipient = waiting[bounds[k] + place]
            if recipient >= 0:
                donor, able = _nearest(pool, line, place, recipients, recipient, size)
                if donor >= 0 and able >= recipients.min_donors[recipient]:
                    donors[recipient] = donor
                    pool.uses[donor] += 1
