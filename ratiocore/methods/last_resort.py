"""A value for the gaps that no predictor fills."""

import numpy as np

from ratiocore.census.donors import may_donate
from ratiocore.census.medians import nearest_median
from ratiocore.methods.fitting import TargetFits
from ratiocore.results.imputations import Imputations
from ratiocore.results.reasons import Reason
from ratiocore.results.steps import Action


def fill_from_domain(fitted: TargetFits, imputations: Imputations) -> None:
    """Give the gaps that no predictor could fill the median or mean of their domain."""
    census, target = fitted.census, fitted.target
    y = np.where(may_donate(census, target), census.amounts[target.name], np.nan)
    needed = np.nan_to_num(fitted.settings.numbers("min_donors"), nan=10)[fitted.settings.of_domain]
    domain, typical = nearest_median(census, y, needed, census.weight)
    if target.last_resort == "mean":
        weight = np.where(np.isnan(y), 0, 1.0 if census.weight is None else census.weight)
        sums, weights = (census.domain_sums(a) for a in (np.nan_to_num(y) * weight, weight))
        typical = sums[domain] / np.maximum(weights[domain], np.finfo(float).tiny)
    unfilled = np.isin(
        imputations.reason, [Reason.NO_PREDICTOR, Reason.TOO_FEW_DONORS, Reason.UNDETERMINED]
    )
    cells = np.flatnonzero(unfilled & (domain[imputations.blocks] >= 0))
    blocks = imputations.blocks[cells]
    imputations.restart(cells, "last resort")
    imputations.domain[cells] = domain[blocks]
    note = f"the {target.last_resort} of the domain's reported values"
    imputations.step(cells, "last resort", Action.SET, typical[blocks], note=note)
