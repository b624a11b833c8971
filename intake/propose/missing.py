"""Finds the symbols and numbers that stand for gaps in amounts."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from ratiocore.arrays import Flags, Floats, Ints
from ratioflow.intake.load.labels import Labelled
from ratioflow.intake.propose.columns import Sampled

NINES = re.compile(r"-9+|-?9{2,}[6-9]|-?8{5,}|-?7{5,}")
DASH = re.compile(r"[-–—−―]")
FEW = 3


@dataclass(frozen=True)
class Marks:
    """The values of one numeric column that may be no amounts."""

    symbols: list[str]
    """Texts such as X or n.a."""
    codes: list[float]
    """Numbers such as -9999."""
    labelled: list[Labelled]

    @property
    def gaps(self) -> list[float]:
        return [*self.codes, *(x.value for x in self.labelled if not x.seems_an_amount)]

    def among(self, column: Sampled) -> Flags:
        return np.isin(column.numbers, self.gaps) | np.isin(column.texts, self.symbols)


def find_marks(columns: Sequence[Sampled]) -> dict[str, Marks]:
    own = {column.name: _codes(column) for column in columns}
    # A long code that is plain in one column is believed in the others, however rare there.
    shared = {code for codes in own.values() for code in codes if code <= -99 or code >= 99999}
    found = {}
    for column in columns:
        present = {_plain(x) for x in column.numbers[np.isin(column.numbers, [*column.labels])]}
        labelled = [Labelled(column.name, x, column.labels[x]) for x in sorted(present)]
        codes = own[column.name] | {code for code in shared if code in column.numbers}
        found[column.name] = Marks(_symbols(column), sorted(codes - present), labelled)
    return found


def _plain(number: float) -> float:
    return int(number) if number % 1 == 0 else float(number)


def _symbols(column: Sampled) -> list[str]:
    """Short or repeated words. Any other text may be a mistyped amount, and must be seen."""
    words = compress(zip(column.texts, column.counts, strict=True), np.isnan(column.numbers))
    return [
        text
        for text, count in words
        if not re.search(r"\d", text) and len(text) <= (20 if count >= FEW else 4)
    ]


def _codes(column: Sampled) -> set[float]:
    """Repeated nines, or a few small negatives, that stand out from the values around them."""
    values, counts = np.unique(column.reported, return_counts=True)
    negative, repeated = values < 0, (counts >= 2) & (values % 1 == 0)
    # An amount that can really be negative has many different negative values.
    seldom_negative = negative.sum() <= 5 and (values > 0).sum() >= 20
    codes = set()
    if seldom_negative and counts[negative].sum() >= max(FEW, 2 * negative.sum()):
        codes |= {x for x in values[negative] if x >= -9 and x % 1 == 0}
    for n in np.flatnonzero(repeated).tolist():
        if NINES.fullmatch(f"{values[n]:.0f}") and (
            (negative[n] and seldom_negative) or _stands_out(values, counts, n)
        ):
            codes.add(values[n])
    return set(map(_plain, codes))


def _stands_out(values: Floats, counts: Ints, n: int) -> bool:
    """Whether the nth value is far commoner, or far larger, than its neighbours."""
    around = [k for k in range(max(n - 10, 0), min(n + 11, len(values))) if k != n]
    size = abs(values[n])
    # Many businesses really have 99 employees, so a short code must lie beyond the amounts.
    if not around or (size < 9990 and (np.abs(values) > size).sum() > FEW):
        return False
    commoner = counts[n] >= 5 * counts[around].mean()
    return bool(commoner or (size >= 9990 and size > 3 * np.median(np.abs(values[around]))))
