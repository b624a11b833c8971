"""A domain's totals and fits, in plain sentences."""

from collections.abc import Iterator
from itertools import groupby

from ratiocore.errors import InputError, suggestion
from ratiocore.explaining.account import Account, Row, label
from ratiocore.explaining.fits import fit_sentences
from ratiocore.wording import count, figure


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


def _boosted(account: Account, level: str, code: str) -> list[tuple[str, str]]:
    """Each boosted model of a domain as a formula, with its target."""
    if not account.rows("models", name="boost_stages"):
        return []
    found = []

    def model_of(stage: Row) -> tuple[str, str, int]:
        return stage["target"], stage.get("run_id", ""), stage["model"]

    stages = account.rows("boost_stages", level=level, domain=code)
    stages.sort(key=lambda stage: (model_of(stage), stage["stage"]))
    for (target, run_id, _), group in groupby(stages, model_of):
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
        whose += f" (run {run_id})" if run_id else ""
        found.append((target, f"{whose}: {target} = {formula}"))
    return found


def explain_domain(account: Account, domain_label: str) -> list[str]:
    level, _, code = domain_label.partition(":")
    if not (domains := account.rows("domains", level=level, domain=code)):
        known = map(label, account.rows("domains", target=account.plan.impute[0].name))
        hint = suggestion(domain_label, sorted(known))
        raise InputError(f"There is no domain '{domain_label}' (LEVEL:CODE). {hint}")
    fits = [(account.uses(fit), fit) for fit in account.rows("fits", level=level, domain=code)]
    fits.sort(key=lambda pair: (-pair[0], pair[1]["predictor"], pair[1].get("run_id", "")))
    boosted = _boosted(account, level, code)
    where = f" in run {account.run_id}" if account.run_id else ""
    lines = [f"Domain {domain_label} has {count(domains[0]['records'], 'record')}{where}."]
    for domain in domains:
        lines += ["", *_totals(domain)]
        for uses, fit in fits:
            is_own = fit.get("run_id") == account.run_id
            if fit["target"] == domain["target"] and (uses or is_own):
                first, *rest = fit_sentences(account.plan, fit)
                origin = "" if is_own else f" It was made by run {fit['run_id']}."
                rest.append(f"It filled {count(uses, 'gap')}.{origin}")
                lines += [f"  {first}", *(f"    {sentence}" for sentence in rest)]
        lines += [f"  {text}" for target, text in boosted if target == domain["target"]]
    return lines
