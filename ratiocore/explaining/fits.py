"""A fit, in plain sentences."""

from collections.abc import Iterator

from ratiocore.explaining.account import Row, label
from ratiocore.settings.plan import Plan
from ratiocore.wording import count, figure


def _limits(fit: Row, signed: bool) -> Iterator[str]:
    x, y = fit["predictor"], f"|{fit['target']}|" if signed else fit["target"]
    fences = [
        f"{column} above {figure(fit[key])}"
        for column, key in ((x, "fence_x"), (y, "fence_y"))
        if fit[key] is not None
    ]
    if fences:
        yield f"The fences exclude donors with {' or '.join(fences)}."
    if fit["highest_ratio"] is not None:
        below = f" or below {figure(fit['lowest_ratio'])}" if fit["lowest_ratio"] else ""
        among = "non-zero " * (fit["nonzero_donors"] < fit["donors"])
        whose = " of a coarser domain" * fit["median_borrowed"]
        yield (
            f"The median {among}{y} / {x}{whose} is {figure(fit['median_ratio'])}, so a ratio "
            f"above {figure(fit['highest_ratio'])}{below} is a gross error: "
            f"{count(fit['gross_errors'], 'donor')}."
        )


def _ratios(fit: Row) -> Iterator[str]:
    if fit["weight"] == "none" or fit["gamma"] is None:
        how = f"method {fit['method']}"
    else:
        how = f"{fit['weight'].title()} weights, c = {fit['c']:g}, γ = {fit['gamma']:.3g}, "
        how += count(fit["iterations"], "reweighting")
        how += "" if fit["converged"] else ", not converged"
    if 0 < fit["nonzero_share"] < 1:
        yield (
            f"The non-zero donors give {figure(fit['ratio'] / fit['nonzero_share'])} ({how}). They "
            f"hold {figure(fit['nonzero_share'])} of the donors' {fit['predictor']}, which makes "
            f"the ratio {figure(fit['ratio'])}."
        )
    else:
        yield f"The ratio is {figure(fit['ratio'])} ({how})."
    if fit["small_x"] is not None:
        yield (
            f"Businesses with {fit['predictor']} up to {figure(fit['small_x'])} are fitted apart. "
            f"Their ratio is {figure(fit['small_ratio'])}, in which the non-zero donors' share of "
            f"{fit['predictor']} is {figure(fit['small_nonzero_share'])}."
        )
    if fit["large_ratio"] is not None:
        whose = f"the {fit['large_donors']:,} donors there"
        whose = whose if fit["large_donors"] >= 10 else "all the donors, as fewer than 10 are there"
        large = figure(fit["large_ratio"])
        yield f"Above the fence on {fit['predictor']} it is {large}, from {whose}."


def shortage(fit: Row) -> str:
    used = fit["donors"] - fit["excluded"]
    return f"{count(used, 'donor')} inside the limits, and needs {fit['min_donors']}"


def fit_sentences(plan: Plan, fit: Row) -> Iterator[str]:
    subject = f"The fit of {fit['target']} on {fit['predictor']} in {label(fit)}"
    if fit["status"] == "fixed":
        yield f"{subject} is fixed at {figure(fit['ratio'])} by the configuration."
        return
    donors, out = fit["donors"], fit["excluded"]
    yield f"{subject} has {count(donors, 'donor')}: {out:,} excluded, {donors - out:,} used."
    yield from _limits(fit, bool(plan.targets[fit["target"]].signed))
    if fit["status"] == "ok":
        yield from _ratios(fit)
    elif fit["status"] == "failed":
        yield "The fit failed."
    else:
        yield f"No gap uses it: it has {shortage(fit)}."
