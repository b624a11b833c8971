"""Quality gates, and what becomes of a failed domain's values."""

import numpy as np

from ..census import Census
from ..fitting import leaf_sums
from ..ledger import Failure, Ledger, Reason
from ..settings import Rule
from ..tunings import tunings_of


def apply_gates(census: Census, rule: Rule, ledger: Ledger) -> None:
    """Fail the finest domains that are beyond a limit of the rule."""
    tunings = tunings_of(census, rule)
    domains = len(census.domain_codes)
    home = census.finest[ledger.leaves]
    limits = {key: tunings.setting(key) for key in ("max_imputed_share", "max_unfilled_share")}
    if np.isnan(list(limits.values())).all():
        return
    reported = np.abs(census.amounts[rule.target])
    reported[ledger.positions] = np.nan
    applicable = np.bincount(census.finest, leaf_sums(census, ~np.isnan(reported)), domains)
    applicable += np.bincount(home, minlength=domains)
    reported = np.nan_to_num(reported) * (1.0 if census.weight is None else census.weight)
    values = census.weighted(np.abs(np.nan_to_num(ledger.value)), ledger.positions)
    total = np.bincount(census.finest, leaf_sums(census, reported), domains)
    total += np.bincount(home, values, domains)
    shares = {
        "max_imputed_share": (np.bincount(home, values * ~ledger.settled, domains), total),
        "max_unfilled_share": (np.bincount(home, np.isnan(ledger.value), domains), applicable),
    }
    for key, (part, whole) in shares.items():
        limit = limits[key][tunings.of_domain]
        for domain in np.flatnonzero(part > limit * whole):
            share = part[domain] / whole[domain]
            message = f"The share is {share:.1%}, above {key} = {limit[domain]:g}."
            ledger.fail(domain, Failure(Reason.GATE, message))


def withhold(census: Census, ledger: Ledger) -> None:
    """A failed domain's gaps stay gaps."""
    reasons = np.zeros(len(census.domain_codes), np.int8)
    for domain, failure in ledger.failures.items():
        reasons[domain] = failure.reason
    cause = np.where(ledger.settled, 0, reasons[census.finest][ledger.leaves])
    for reason in {failure.reason for failure in ledger.failures.values()}:
        ledger.empty(np.flatnonzero(cause == reason), reason)
