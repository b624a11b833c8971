"""Quality gates, and what becomes of a failed domain's values."""

from functools import partial

import numpy as np

from ratiocore.census.records import Census
from ratiocore.results.imputations import Imputations
from ratiocore.results.reasons import Failure, Reason
from ratiocore.settings.by_domain import settings_by_domain
from ratiocore.settings.target import Target

BY_RULES = ("deduction", "prorating", "bound")


def apply_gates(census: Census, target: Target, imputations: Imputations) -> None:
    """Fail each gap's finest domain if, with all under it, it is beyond a limit of the rule."""
    settings = settings_by_domain(census, target)
    limits = {key: settings.numbers(key) for key in ("max_imputed_share", "max_unfilled_share")}
    if np.isnan(list(limits.values())).all():
        return
    over_cells = partial(census.roll_up_cells, imputations.blocks)
    reported = np.abs(census.amounts[target.name])
    reported[imputations.positions] = np.nan
    applicable = census.domain_sums(~np.isnan(reported))
    applicable += over_cells(np.ones(len(imputations.blocks)))
    reported = np.nan_to_num(reported) * (1.0 if census.weight is None else census.weight)
    values = census.weighted(np.abs(np.nan_to_num(imputations.value)), imputations.positions)
    total = census.domain_sums(reported) + over_cells(values)
    shares = {
        "max_imputed_share": (over_cells(values * ~imputations.settled), total),
        "max_unfilled_share": (over_cells(np.isnan(imputations.value)), applicable),
    }
    homes = np.unique(census.finest[imputations.blocks])
    for key, (part, whole) in shares.items():
        limit = limits[key][settings.of_domain]
        for domain in homes[(part > limit * whole)[homes]]:
            share = part[domain] / whole[domain]
            message = f"The share is {share:.1%}, above {key} = {limit[domain]:g}."
            imputations.fail(domain, Failure(Reason.GATE, message))


def withhold(census: Census, imputations: Imputations) -> None:
    """A failed domain's gaps stay gaps."""
    reasons = np.zeros(len(census.domain_codes), np.int8)
    for domain, failure in imputations.failures.items():
        reasons[domain] = failure.reason
    cause = np.where(imputations.settled, 0, reasons[census.finest][imputations.blocks])
    for reason in {failure.reason for failure in imputations.failures.values()}:
        imputations.empty(np.flatnonzero(cause == reason), reason)


def spread_failures(census: Census, imputed: dict[str, Imputations]) -> None:
    """A value that a rule made or moved beside a withheld one rests on it, and fails with it."""
    waiting = [target for target, imputations in imputed.items() if imputations.failures]
    while waiting:
        source = imputed[waiting.pop()]
        failed = np.isin(census.finest[source.blocks], list(source.failures)) & ~source.settled
        for target, imputations in imputed.items():
            moved = [s.cells for s in imputations.steps if s.operation in BY_RULES]
            cells = np.concatenate([*moved, np.empty(0, np.int64)])
            cells = cells[np.isin(imputations.positions[cells], source.positions[failed])]
            for domain in set(census.finest[imputations.blocks[cells]].tolist()) - set(
                imputations.failures
            ):
                cause = source.failures[domain]
                message = f"A rule ties it to {source.target}, which failed. {cause.message}"
                imputations.fail(domain, Failure(cause.reason, message))
                waiting.append(target)
