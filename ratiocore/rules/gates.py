"""Quality gates, and what becomes of a failed domain's values."""

from functools import partial

import numpy as np

from ratiocore.census.records import Census
from ratiocore.fitting import leaf_sums
from ratiocore.results.ledger import Failure, Ledger, Reason
from ratiocore.settings import Rule
from ratiocore.tunings import tunings_of

BY_RULES = ("deduction", "prorating", "bound")


def apply_gates(census: Census, rule: Rule, ledger: Ledger) -> None:
    """Fail each gap's finest domain if, with all under it, it is beyond a limit of the rule."""
    tunings = tunings_of(census, rule)
    limits = {key: tunings.setting(key) for key in ("max_imputed_share", "max_unfilled_share")}
    if np.isnan(list(limits.values())).all():
        return
    over_cells = partial(census.roll_up_cells, ledger.leaves)
    reported = np.abs(census.amounts[rule.target])
    reported[ledger.positions] = np.nan
    applicable = census.roll_up(leaf_sums(census, ~np.isnan(reported)))
    applicable += over_cells(np.ones(len(ledger.leaves)))
    reported = np.nan_to_num(reported) * (1.0 if census.weight is None else census.weight)
    values = census.weighted(np.abs(np.nan_to_num(ledger.value)), ledger.positions)
    total = census.roll_up(leaf_sums(census, reported)) + over_cells(values)
    shares = {
        "max_imputed_share": (over_cells(values * ~ledger.settled), total),
        "max_unfilled_share": (over_cells(np.isnan(ledger.value)), applicable),
    }
    homes = np.unique(census.finest[ledger.leaves])
    for key, (part, whole) in shares.items():
        limit = limits[key][tunings.of_domain]
        for domain in homes[(part > limit * whole)[homes]]:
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


def spread_failures(census: Census, ledgers: dict[str, Ledger]) -> None:
    """A value that a rule made or moved beside a withheld one rests on it, and fails with it."""
    waiting = [target for target, ledger in ledgers.items() if ledger.failures]
    while waiting:
        source = ledgers[waiting.pop()]
        failed = np.isin(census.finest[source.leaves], list(source.failures)) & ~source.settled
        for target, ledger in ledgers.items():
            moved = [s.cells for s in ledger.steps if s.operation in BY_RULES]
            cells = np.concatenate([*moved, np.empty(0, np.int64)])
            cells = cells[np.isin(ledger.positions[cells], source.positions[failed])]
            for domain in set(census.finest[ledger.leaves[cells]].tolist()) - set(ledger.failures):
                cause = source.failures[domain]
                message = f"A rule ties it to {source.target}, which failed. {cause.message}"
                ledger.fail(domain, Failure(cause.reason, message))
                waiting.append(target)
