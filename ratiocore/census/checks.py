"""What must hold of a plan and a census before anything is fitted."""

import numpy as np

from ratiocore.census.records import Census
from ratiocore.errors import InputError
from ratiocore.settings.by_domain import settings_by_domain
from ratiocore.settings.plan import Plan
from ratiocore.settings.target import MOST_NEGATIVES


def check_overrides(census: Census, plan: Plan) -> None:
    for target in plan.impute:
        settings_by_domain(census, target)


def nothing_reported(target: str) -> str:
    return f"'{target}' has no reported value, so no ratio can be fitted. Check the column."


def undeclared_negatives(target: str, negatives: int, reported: int) -> str:
    return (
        f"{negatives:,} of the {reported:,} reported values of '{target}' are negative, over "
        f"{MOST_NEGATIVES:.0%}. If it can be negative, like profit, set `signed = true` for it. "
        "If they are errors, set `signed = false`: they are kept, and do not donate."
    )


def check_amounts(census: Census, plan: Plan) -> None:
    """For frames. In a run, validation makes these checks, and names the lines."""
    for target in plan.impute:
        y = census.amounts[target.name]
        reported, negatives = np.count_nonzero(~np.isnan(y)), np.count_nonzero(y < 0)
        if not reported:
            raise InputError(nothing_reported(target.name))
        if target.signed is None and negatives > MOST_NEGATIVES * reported:
            raise InputError(undeclared_negatives(target.name, int(negatives), int(reported)))
    if census.weight is not None and not (census.weight > 0).all():
        raise InputError("Every record needs a design weight above 0.")
