"""A value for the gaps that no predictor fills."""

import numpy as np

from ratiocore.doubts.thousands import find_unit_errors
from ratiocore.fitting import leaf_sums, nearest_median
from ratiocore.results.ledger import Ledger, Reason
from ratiocore.results.steps import Action
from ratiocore.settings import columns_behind
from ratiocore.study import Study


def fill_from_domain(study: Study, ledger: Ledger) -> None:
    """Give the gaps that no predictor could fill the median or mean of their domain."""
    census, rule = study.census, study.rule
    y = census.donated(rule.target)
    y = y if rule.signed else np.where(y >= 0, y, np.nan)
    needed = np.nan_to_num(study.tunings.setting("min_donors"), nan=10)[study.tunings.of_domain]
    domain, typical = nearest_median(census, y, needed, census.weight)
    if rule.last_resort == "mean":
        y = y.copy()
        y[find_unit_errors(census, columns_behind(rule.amounts))[0].positions] = np.nan
        weight = np.where(np.isnan(y), 0, 1.0 if census.weight is None else census.weight)
        sums, weights = (
            census.roll_up(leaf_sums(census, a)) for a in (np.nan_to_num(y) * weight, weight)
        )
        typical = sums[domain] / np.maximum(weights[domain], np.finfo(float).tiny)
    unfilled = np.isin(
        ledger.reason, [Reason.NO_PREDICTOR, Reason.TOO_FEW_DONORS, Reason.UNDETERMINED]
    )
    cells = np.flatnonzero(unfilled & (domain[ledger.leaves] >= 0))
    leaves = ledger.leaves[cells]
    ledger.restart(cells, "last resort")
    ledger.domain[cells] = domain[leaves]
    note = f"the {rule.last_resort} of the domain's reported values"
    note += ", thousandfold errors aside" * (rule.last_resort == "mean")
    ledger.step(cells, "last resort", Action.SET, typical[leaves], note=note)
