"""Finds a sample's design: its weights, and the strata within which they are equal."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ratiocore.arrays import Floats
from ratioflow.intake.propose import hints
from ratioflow.intake.propose.amounts import correlations
from ratioflow.intake.propose.columns import Sampled, combined, in_commonest, ranks

FALLS, FALLS_STEEPLY = -0.2, -0.5
"""Large businesses are sampled more often, so a weight's correlation with size is negative."""
ASK, USE = 2, 4
"""The evidence at which a column is asked about, and used."""
MOST_CODES = 12


@dataclass(frozen=True)
class Weights:
    chosen: Sampled | None
    doubtful: list[Sampled]
    """Other columns that may be the weight."""
    probabilities: list[Sampled]


def find_weights(others: Sequence[Sampled], size: Floats) -> Weights:
    """`others` are the columns that do not grow with the amounts."""
    evidence, probabilities = {}, []
    for column in others:
        if not column.numeric or column.is_time or column.labels or column.filled < 0.5:
            continue
        values = column.reported
        growth = correlations(ranks(column.values)[None], size[None])[0, 0]
        if values.min() > 0 and values.max() <= 1 and not column.whole:
            if column.called(hints.PROBABILITY) or (growth > -FALLS and column.repeats >= 5):
                probabilities.append(column)
        elif values.min() >= 0:
            named = _from_name(column, growth, others)
            found = ASK if named == ASK else named + _from_values(column, growth, others)
            if found >= ASK:
                evidence[column] = found
    ranked = sorted(evidence, key=lambda column: -evidence[column])
    chosen = ranked[0] if ranked and evidence[ranked[0]] >= USE else None
    rivals = [c for c in ranked if c is not chosen and (not chosen or evidence[c] >= USE)]
    return Weights(chosen, rivals, probabilities)


def _from_name(column: Sampled, growth: float, others: Sequence[Sampled]) -> int:
    """A parcel has a weight too, so that word needs a sign of a design beside it."""
    if column.called(hints.DESIGN_WEIGHT):
        return USE
    if not column.called(hints.WEIGHT):
        return 0
    designed = growth < FALLS or column.distinct == 1 or find_strata(column, others)
    return USE if designed else ASK


def _from_values(column: Sampled, growth: float, others: Sequence[Sampled]) -> int:
    """A weight is at least 1, falls with size, is shared by a stratum, and is 1 for the largest."""
    values = column.reported
    if values.min() < 1 or column.gaps or np.median(values) > 1000 or growth > -FALLS:
        return 0
    # Codes are numbers from 1 up as well, but they lie close together.
    if values.max() < 2 * (column.distinct if column.whole else values.min()):
        return 0
    falls = int(growth < FALLS) + int(growth < FALLS_STEEPLY)
    if not falls and (column.whole or column.repeats < 5):
        return 0
    shared = int(column.repeats >= 5)
    take_all = int(np.mean(values == 1) > 0.02)
    # Prices and rates fall with size too, and have neither of these signs.
    designed = take_all or (falls and shared and find_strata(column, others))
    measured = int(falls > 0 and not column.whole)
    return min(falls + shared + take_all + measured, USE if designed else ASK)


def find_strata(weight: Sampled, codes: Sequence[Sampled]) -> list[Sampled]:
    """The fewest codes that settle the weight."""
    records = len(weight.which)
    codes = [
        code for code in codes if code is not weight and code.filled == 1 and code.repeats >= 3
    ]
    codes = sorted(codes, key=lambda code: -in_commonest(code.which, weight.which + 1))[:MOST_CODES]
    for count in (1, 2, 3) if weight.distinct > 1 else ():
        fitting = {}
        for columns in combinations(codes, count):
            strata = combined(columns)
            settled = in_commonest(strata, weight.which + 1) >= 0.98 * records
            if settled and strata.max() < records / 3:
                fitting[columns] = strata.max()
        if fitting:
            return list(min(fitting, key=fitting.__getitem__))
    return []
