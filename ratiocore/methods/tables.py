"""The audit table `fits`."""

import numpy as np
import pyarrow as pa

from ratiocore.estimators.fits import Status
from ratiocore.methods.fitting import TargetFits
from ratiocore.results.tables import by_number, domain_columns, labels, numbers, repeated

STATUSES = {
    Status.OK: "ok",
    Status.TOO_FEW_DONORS: "too few donors",
    Status.FIXED: "fixed",
    Status.FAILED: "failed",
    Status.RAISED: "failed",
}


def fits_table(fitted: TargetFits) -> pa.Table:
    census, settings = fitted.census, fitted.settings
    fits = fitted.fits.ravel()
    predictor, domain = np.indices(fitted.fits.shape).reshape(2, -1)
    variant = settings.of_domain[domain]
    estimators = [method.ratio.estimator for method in fitted.methods]
    needed = [[m.ratio.donors_needed(lv) for m in fitted.methods] for lv in census.levels]
    columns = {
        name: numbers(fits[name]) if fits[name].dtype == float else fits[name]
        for name in fits.dtype.names or ()
    }
    return pa.table(
        {
            "target": repeated(fitted.target.name, len(fits)),
            "predictor": labels(predictor, fitted.target.predictors),
            **domain_columns(census, domain),
            "method": labels(variant, [each.method for each in settings.variants]),
            "guarded": np.array([method.takes_doubts for method in fitted.methods])[variant],
            **columns,
            **{flag: fits[flag].astype(bool) for flag in ("converged", "median_borrowed")},
            "small_x": numbers(np.where(fits["small_x"] > 0, fits["small_x"], np.nan)),
            "status": labels(fits["status"], by_number(STATUSES)),
            "min_donors": np.array(needed)[census.domain_levels[domain], variant],
            "weight": labels(variant, [estimator.weight for estimator in estimators]),
            "c": numbers(np.array([estimator.constant for estimator in estimators])[variant]),
        }
    )
