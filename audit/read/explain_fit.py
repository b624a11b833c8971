"""A fit, in plain sentences."""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any

from ratiocore.errors import InputError, suggestion
from ratiocore.wording import count, figure
from ratioflow.audit.store.runs import Run, rows
from ratioflow.intake.database import Connection, literal

Row = dict[str, Any]


def label(row: Row) -> str:
    return f"{row['level']}:{row['domain']}"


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


def fit_sentences(run: Run, fit: Row) -> Iterator[str]:
    subject = f"The fit of {fit['target']} on {fit['predictor']} in {label(fit)}"
    if fit["status"] == "fixed":
        yield f"{subject} is fixed at {figure(fit['ratio'])} by the configuration."
        return
    donors, out = fit["donors"], fit["excluded"]
    yield f"{subject} has {count(donors, 'donor')}: {out:,} excluded, {donors - out:,} used."
    yield from _limits(fit, bool(run.settings.targets[fit["target"]].signed))
    if fit["status"] == "ok":
        yield from _ratios(fit)
    elif fit["status"] == "failed":
        yield "The fit failed."
    else:
        yield f"No gap uses it: it has {shortage(fit)}."


def _totals(domain: Row) -> Iterator[str]:
    error = domain["standard_error"]
    yield (
        f"{domain['target']}: {domain['reported']:,} reported, {domain['imputed']:,} imputed, "
        + (f"{domain['corrected']:,} corrected, " if domain["corrected"] else "")
        + f"{domain['unfilled']:,} unfilled."
    )
    yield (
        f"  The total is {figure(domain['reported_total'])} reported + "
        f"{figure(domain['imputed_total'])} imputed = {figure(domain['total'])}"
        + (f", with a standard error of {figure(error)} from imputation." if error else ".")
        + (" It is incomplete." if domain["unfilled"] else "")
    )
    if domain["error"]:
        yield f"  The domain failed. {domain['error']}"


def _term(stage: Row) -> str:
    times = "" if stage["learner"] == "two_means" else f" × {stage['predictor']}"
    below, above = (figure(stage[side]) + times for side in ("below", "above"))
    if stage["split"] is None:
        return below
    return f"({below} if {stage['predictor']} ≤ {figure(stage['split'])}, else {above})"


def _boosted(connection: Connection, here: str) -> list[tuple[str, str]]:
    """Each boosted model of a domain as a formula, with its target."""
    if not rows(connection, "FROM models WHERE name = 'boost_stages'"):
        return []
    found = []
    stages = rows(
        connection, f"FROM boost_stages WHERE {here} ORDER BY target, run_id, model, stage"
    )
    for (target, run_id, _), group in groupby(stages, itemgetter("target", "run_id", "model")):
        first, *_ = own = list(group)
        formula = " + ".join(map(_term, own))
        if first["nonzero_share"] != 1:
            formula = f"{figure(first['nonzero_share'])} × [{formula}]"
        if first.get("small_x") and first["small_nonzero_share"] != first["nonzero_share"]:
            small = f"{first['predictors'].split(', ')[0]} ≤ {figure(first['small_x'])}"
            formula += f"; where {small}, the factor is {figure(first['small_nonzero_share'])}"
        whose = (
            f"Boosting on {count(first['donors'], 'donor')}, for gaps with {first['predictors']}"
        )
        found.append((target, f"{whose} (run {run_id}): {target} = {formula}"))
    return found


def explain_domain(run: Run, domain_label: str) -> list[str]:
    level, _, code = domain_label.partition(":")
    here = f"level = {literal(level)} AND domain = {literal(code)}"
    with run.connect() as connection:
        domains = rows(connection, f"FROM domains WHERE {here}")
        if not domains:
            known = map(label, rows(connection, "SELECT DISTINCT level, domain FROM domains"))
            hint = suggestion(domain_label, sorted(known))
            raise InputError(f"The run has no domain '{domain_label}' (LEVEL:CODE). {hint}")
        fits = rows(
            connection,
            f"""SELECT f.*, coalesce(uses, 0) AS uses FROM (FROM fits WHERE {here}) f
            LEFT JOIN (SELECT run_id, target, predictor, count(*) AS uses FROM imputations
                WHERE {here} AND ratio IS NOT NULL GROUP BY ALL) USING (run_id, target, predictor)
            WHERE uses > 0 OR run_id = {literal(run.id)} ORDER BY uses DESC, predictor, run_id""",
        )
        boosted = _boosted(connection, here)
    lines = [f"Domain {domain_label} has {count(domains[0]['records'], 'record')} in run {run.id}."]
    for domain in domains:
        lines += ["", *_totals(domain)]
        for fit in (fit for fit in fits if fit["target"] == domain["target"]):
            first, *rest = fit_sentences(run, fit)
            origin = "" if fit["run_id"] == run.id else f" It was made by run {fit['run_id']}."
            rest.append(f"It filled {count(fit['uses'], 'gap')}.{origin}")
            lines += [f"  {first}", *(f"    {sentence}" for sentence in rest)]
        lines += [f"  {text}" for target, text in boosted if target == domain["target"]]
    return lines
