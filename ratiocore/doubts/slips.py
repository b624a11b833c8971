"""How a true amount comes to be reported wrongly: P(reported | true) for each kind of slip."""

import numpy as np

from ratiocore.arrays import Floats
from ratiocore.doubts.layout import step

# Each slip has its words, and its rate where the table says nothing else.
SLIPS = (
    ("", 0.0),
    ("unit too large", 2e-3),  # these four are by record: a whole form, or some of its cells
    ("unit too small", 1e-4),
    ("unit too large", 1e-4),
    ("unit too small", 1e-5),
    ("unit too large", 5e-4),  # the rest are by cell
    ("unit too small", 1e-4),
    ("digit", 5e-4),
    ("digit", 2e-4),
    ("swap", 2e-4),
    ("sign", 2e-4),
    ("sign", 1e-2),  # of the negative amounts
    ("digit", 3e-4),  # from here on, only a sum that fails shows how common a slip is
    ("digit", 3e-4),
    ("digit", 5e-4),
    ("digit", 3e-4),
    ("rounding", 3e-3),
    ("other", 5e-4),
    ("other", 5e-4),
    ("other", 2e-3),
    ("placeholder", 0.0),  # these three are not found by the search, and have no rate
    ("line of totals", 0.0),
    ("line of means", 0.0),
)
(
    SOUND,
    FORM_LARGE,
    FORM_SMALL,
    SOME_LARGE,
    SOME_SMALL,
    UNIT_LARGE,
    UNIT_SMALL,
    TENFOLD_LARGE,
    TENFOLD_SMALL,
    SWAP,
    MINUS_ADDED,
    MINUS_LOST,
    DIGIT_ADDED,
    DIGIT_DROPPED,
    DIGIT_CHANGED,
    DIGITS_TURNED,
    ROUNDING,
    LEFT_OUT,
    NEARLY,
    OTHER,
    PLACEHOLDER,
    TOTAL,
    MEAN,
) = range(len(SLIPS))

POWERS = (
    # reported / true, the slip, and this power's share of it
    (1e3, UNIT_LARGE, 0.95),
    (1e6, UNIT_LARGE, 0.05),
    (1e-3, UNIT_SMALL, 0.95),
    (1e-6, UNIT_SMALL, 0.05),
    (1e1, TENFOLD_LARGE, 0.8),
    (1e2, TENFOLD_LARGE, 0.2),
    (1e-1, TENFOLD_SMALL, 0.8),
    (1e-2, TENFOLD_SMALL, 0.2),
)
LEADING = 0.25
"""The share of wrong digits that stand far enough to the left to make another figure."""
DOUBLED = 0.7
"""The share of added digits that repeat their neighbour."""


@step
def another_figure(reported: float, true: float, unit: float) -> float:
    """P(reported | true) for a figure of another period or concept: log(reported / true) ~ t₄."""
    if true == 0:
        return 0.01 * unit / abs(reported)
    spread = 1 + np.log(abs(reported / true)) ** 2 / 4
    density = 0.375 / (spread * spread * np.sqrt(spread))
    return float(density * unit / abs(reported) * (1.0 if reported * true > 0 else 0.03))


@step
def _length(number: int) -> int:
    digits = 1
    while number >= 10:
        number, digits = number // 10, digits + 1
    return digits


@step
def _keying(keyed: int, meant: int) -> tuple[int, float]:
    """The one wrong keystroke that turns `meant` into `keyed`, and its chance among its kind."""
    digits, extra = _length(meant), _length(keyed) - _length(meant)
    if extra == 0:
        while keyed % 10 == meant % 10 and keyed > 0:
            keyed, meant = keyed // 10, meant // 10
        if keyed // 10 == meant // 10:
            return DIGIT_CHANGED, 1 / (9 * digits)
        turned = meant // 100 * 100 + meant % 10 * 10 + meant // 10 % 10
        return DIGITS_TURNED, 1 / max(digits - 1, 1) if keyed == turned else 0.0
    longer, shorter = max(keyed, meant), min(keyed, meant)
    ways, place = 0, 1
    while place <= longer:
        ways += longer // (10 * place) * place + longer % place == shorter
        place *= 10
    if extra < 0:
        return DIGIT_DROPPED, ways / digits
    # A digit that can be taken out in two ways repeats its neighbour.
    return DIGIT_ADDED, (DOUBLED * max(ways - 1, 0) + (1 - DOUBLED) * ways / 10) / digits


@step
def explain(reported: float, true: float, unit: float, rates: Floats) -> tuple[int, float]:
    """The likeliest slip, and Σ rate × P(reported | true, slip) over all slips."""
    apart = abs(reported - true) / unit
    rounding = rates[ROUNDING] * 0.4 / max(apart, 1.0) ** 3 if apart < 5.5 else 0.0
    if reported == 0:
        return ROUNDING if rounding > rates[LEFT_OUT] else LEFT_OUT, rounding + rates[LEFT_OUT]
    slip, most = OTHER, rates[OTHER] * another_figure(reported, true, unit)
    total = most
    for way in range(len(POWERS) + 4):
        kind, chance = ROUNDING, 0.0
        if way < len(POWERS):
            # Whichever of the two is the coarser figure is rounded.
            power, kind, share = POWERS[way]
            if true != 0 and abs(reported - power * true) <= max(power, 1.0) * unit:
                chance = rates[kind] * share / max(power, 1.0)
            elif abs(reported - power * true) < 0.01 * abs(reported):
                chance = rates[kind] * share * 0.1 * unit / (0.02 * abs(reported))
        elif way == len(POWERS):
            chance = rounding
        elif way == len(POWERS) + 1:
            kind = MINUS_ADDED if reported < 0 else MINUS_LOST
            chance = rates[kind] if abs(reported + true) < unit / 2 else 0.0
        elif way == len(POWERS) + 2:
            # A small amount forgotten or counted twice: any share from 0.01 % to 30 % is as likely.
            kind, size = NEARLY, abs(reported) / unit
            chance = rates[kind] / (16 * max(apart, 1e-4 * size, 5.0)) * (apart < 0.3 * size)
        elif reported * true > 0 and max(abs(reported), abs(true)) < 1e16 * unit:
            kind, chance = _keying(int(abs(reported) / unit + 0.5), int(abs(true) / unit + 0.5))
            chance *= rates[kind]
        total += chance
        if chance > most:
            slip, most = kind, chance
    return slip, total
