"""Puts the donors' values in place of the ratios', and says how far off that leaves them."""

import numpy as np

from ratiocore.arrays import Floats, Ints, groups_by
from ratiocore.methods.donor.matching import Matches
from ratiocore.methods.fitting import TargetFits
from ratiocore.names import DONOR
from ratiocore.results.imputations import Imputations
from ratiocore.results.reasons import Reason, Suspicion
from ratiocore.results.steps import Action

FAR_SMALLER = 10.0
"""A value is suspect if its record is this many times the size of its donor."""


def _keep_margins(imputations: Imputations, cells: Ints, by_ratio: Imputations) -> None:
    """The truth is still expected where the ratio put it: a donor's distance from there is error.

    Donors err in both directions, so that error is the cell's own, and none is shared.
    """
    value = imputations.value[cells]
    imputations.lower[cells] = np.minimum(by_ratio.lower, value)
    imputations.upper[cells] = np.maximum(by_ratio.upper, value)
    distance: Floats = value - (by_ratio.value + by_ratio.shared_error)
    imputations.own_error[cells] = np.hypot(by_ratio.own_error, np.nan_to_num(distance))


def _name_ratios(imputations: Imputations) -> None:
    """A value that no donor replaces is the default method's."""
    if DONOR in imputations.methods:
        own = imputations.method == imputations.method_number(DONOR)
        imputations.method[own] = imputations.method_number("ratio")


def take_from_donors(fitted: TargetFits, imputations: Imputations, matches: Matches) -> None:
    """Each value becomes the donor's, times the record's predictor over the donor's."""
    _name_ratios(imputations)
    _, cells, matched = np.intersect1d(imputations.positions, matches.positions, True, True)
    # A gap that is 0 because its predictor is 0 stays so, and a failed fit stays a failure.
    takes = (imputations.predictor_value[cells] != 0) & (
        imputations.reason[cells] != Reason.FIT_FAILED
    )
    cells, matched = cells[takes], matched[takes]
    by_ratio, amounts = imputations.copy_of(cells), fitted.census.amounts
    imputations.restart(cells, DONOR)
    imputations.donor[cells] = matches.donors[matched]
    imputations.domain[cells] = matches.domain[matched]
    imputations.predictor[cells] = matches.predictor[matched]
    imputations.suspicion[cells] = by_ratio.suspicion
    for place, among in groups_by(matches.predictor[matched]):
        own, name = cells[among], fitted.target.predictors[place]
        donors, column = imputations.donor[own], amounts[name]
        imputations.predictor_value[own] = x = column[imputations.positions[own]]
        y = np.nan_to_num(amounts[fitted.target.name][donors])  # blank if it does not apply
        note = f"{name} over the donor's, times the donor's {fitted.target.name}"
        imputations.step(own, DONOR, Action.SET, y, x / column[donors], note)
        imputations.suspicion[own[x > FAR_SMALLER * column[donors]]] = Suspicion.BEYOND_DONORS
    _keep_margins(imputations, cells, by_ratio)
