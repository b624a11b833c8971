"""Turns true questionnaires into a delivery with gaps and errors, in one of several mixes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

SILENT_FORMS = 0.08  # on average; the smallest third are twice as likely as the largest
BLANK_CELLS = 0.07
ROUNDED_CELLS = 0.003


def miskeyed(form: np.ndarray, item: int, rng: np.random.Generator) -> None:
    """Another figure, a unit, a wrong digit or a sign."""
    value = form[item]
    digits, kind = list(str(int(abs(value)))), rng.random()
    place = rng.integers(len(digits))
    if kind < 0.35:
        form[item] = np.round(value * rng.lognormal(0, 1))
    elif kind < 0.45:
        form[item] = value * 1000 + rng.integers(-499, 500)
    elif kind >= 0.90 and value < 0:
        form[item] = -value
    else:
        if kind < 0.60:
            digits.insert(place, digits[place])
        elif kind < 0.70 and len(digits) > 1:
            del digits[place]
        elif kind < 0.80 and place > 0:
            digits[place - 1 : place + 1] = digits[place], digits[place - 1]
        else:
            digits[place] = str(rng.integers(10))
        form[item] = np.copysign(int("".join(digits)), value)


def misunderstood(form: np.ndarray, item: int, rng: np.random.Generator) -> None:
    """The wrong box, a month for a year, cents, thousands, nines or 0 for "unknown", or a sign."""
    value, kind = form[item], rng.integers(8)
    if kind < 2:
        other = item - 1 if item else 1
        form[item], form[other] = form[other], value
    else:
        ways = [np.round(value / 12), value * 100, np.round(value / 1000), 999_999_999, 0, -value]
        form[item] = ways[kind - 2]


@dataclass(frozen=True)
class Mix:
    slip: Callable[[np.ndarray, int, np.random.Generator], None]
    wrong_cells: float
    forms_too_large: float
    forms_too_small: float = 0.0


MIXES = {
    "keying": Mix(miskeyed, 0.015, 0.004),
    "misreading": Mix(misunderstood, 0.015, 0.002, 0.005),
    "careless": Mix(miskeyed, 0.05, 0.03),
    "careful": Mix(miskeyed, 0.002, 0.0005),
    "sound": Mix(miskeyed, 0.0, 0.0),
}


def spoil(true: np.ndarray, size: np.ndarray, rng: np.random.Generator, mix: Mix) -> np.ndarray:
    given = true.copy()
    for row, item in np.argwhere((rng.random(true.shape) < mix.wrong_cells) & (true != 0)):
        mix.slip(given[row], item, rng)
    rounded = (rng.random(true.shape) < ROUNDED_CELLS) & (true != 0)
    given[rounded] += rng.choice([-1, 1], rounded.sum())
    luck = rng.random(len(true))
    too_large, too_small = luck < mix.forms_too_large, luck > 1 - mix.forms_too_small
    # Nearly 1000, so that the sums still hold and, as in life, no trailing zeros give it away.
    given[too_large] *= rng.choice([997, 999, 1001, 1003], (too_large.sum(), 1))
    given[too_small] = np.round(given[too_small] / 1000)
    given[rng.random(true.shape) < BLANK_CELLS] = np.nan
    reluctance = (4 - 2 * pd.Series(size).rank(pct=True).to_numpy()) / 3
    given[rng.random(len(true)) < SILENT_FORMS * reluctance] = np.nan
    return given
