"""From the ratios' values to the final ones: models, edits, rules, and the domains that fail."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pyarrow as pa

from .arrays import Floats, Ints
from .balances import noise, reconcile, shortfall
from .census import Census
from .edits import Edit, enter_edits
from .fitting import leaf_sums, nearest_median
from .ledger import Failure, Ledger, Reason
from .settings import Balance, Plan, Rule
from .sheet import Sheet
from .steps import Action
from .study import Study
from .tunings import tunings_of
from .uncertainty_rules import follow_rules


@dataclass(frozen=True)
class Inconsistency:
    """Records that break a rule. The difference is NaN where a gap prevents the check."""

    rule: str
    positions: Ints
    difference: Floats


def _apply_models(study: Study, ledger: Ledger) -> dict[str, pa.Table]:
    """Let each method that learns a model move the values in its own domains."""
    tunings = study.tunings
    tables: dict[str, pa.Table] = {}
    names = [variant.method if variant.ratio is None else None for variant in tunings.variants]
    for name, method in dict(zip(names, tunings.methods, strict=True)).items():
        leaves = np.array([other == name for other in names])[tunings.of_leaf]
        if name is None or method.learn is None or not leaves.any():
            continue
        try:
            model = method.learn(study, leaves)
            model.predict(study, ledger)
            tables |= model.tables(study)
            ledger.models.append(model)
        except (MemoryError, OSError):
            raise
        except Exception as error:
            message = f"The method '{name}' raised {type(error).__name__}."
            ledger.fail(study.census.finest[leaves], Failure(Reason.FIT_FAILED, message))
    return tables


def _last_resort(study: Study, ledger: Ledger) -> None:
    """Give the gaps that no predictor could fill the median or mean of their domain."""
    census, rule = study.census, study.rule
    y = census.donated(rule.target)
    y = y if rule.signed else np.where(y >= 0, y, np.nan)
    domain, typical = nearest_median(census, y, rule.min_donors or 10)
    if rule.last_resort == "mean":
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
    ledger.step(cells, "last resort", Action.SET, typical[leaves], note=note)


def refine(study: Study, ledger: Ledger, edits: list[Edit]) -> dict[str, pa.Table]:
    """All that concerns one target alone. Gives the audit tables of any model."""
    tables = _apply_models(study, ledger)
    if study.rule.last_resort:
        _last_resort(study, ledger)
    enter_edits(ledger, edits)
    return tables


def _gate(census: Census, rule: Rule, ledger: Ledger) -> None:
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


def _withhold(census: Census, ledger: Ledger) -> None:
    """A failed domain's gaps stay gaps."""
    reasons = np.zeros(len(census.domain_codes), np.int8)
    for domain, failure in ledger.failures.items():
        reasons[domain] = failure.reason
    cause = np.where(ledger.settled, 0, reasons[census.finest][ledger.leaves])
    for reason in {failure.reason for failure in ledger.failures.values()}:
        ledger.empty(np.flatnonzero(cause == reason), reason)


def _inconsistencies(sheet: Sheet, balances: list[Balance]) -> list[Inconsistency]:
    found = []
    for balance in balances:
        difference = shortfall(sheet, balance)
        broken = ~(np.abs(difference) <= noise(sheet, balance))
        found.append(Inconsistency(str(balance), sheet.positions[broken], difference[broken]))
    for name, values in sheet.values.items():
        rule = sheet.rules[name]
        present = (sheet.cells[name] >= 0) | ~np.isnan(sheet.census.amounts[name])
        for limit, sign, word in ((rule.min, -1, "≥"), (rule.max, 1, "≤")):
            if limit is not None:
                excess = values - sheet.bound(limit)
                broken = present & (sign * excess > 0)
                text = f"{name} {word} {limit if isinstance(limit, str) else f'{limit:.15g}'}"
                found.append(Inconsistency(text, sheet.positions[broken], excess[broken]))
    return found


def settle(
    census: Census,
    plan: Plan,
    ledgers: dict[str, Ledger],
    failed: Mapping[str, Mapping[int, Failure]],
) -> list[Inconsistency]:
    """Finish one of `plan.groups`. `failed` has, by target, the domains that validation failed."""
    rules = plan.rules
    balances = [balance for balance in plan.balance if balance.total in ledgers]
    ruled = balances or any(rules[target].confined for target in ledgers)
    if ruled:
        positions = reduce(np.union1d, [ledger.positions for ledger in ledgers.values()])
        sheet = Sheet(census, rules, ledgers, positions)
        reconcile(sheet, balances)
        follow_rules(sheet, balances)
    for target, ledger in ledgers.items():
        ledger.failures |= failed.get(target, {})
        _gate(census, rules[target], ledger)
        if ledger.failures:
            _withhold(census, ledger)
    if not ruled:
        return []
    return _inconsistencies(Sheet(census, rules, ledgers, np.arange(len(census))), balances)
