"""From the ratios' values to the final ones: models, edits, rules, and the domains that fail."""

from collections.abc import Mapping
from functools import reduce

import numpy as np
import pyarrow as pa

from ratiocore.census.edits import Edit, enter_edits
from ratiocore.census.records import Census
from ratiocore.errors import MACHINE_FAULTS, InputError
from ratiocore.results.ledger import Failure, Ledger, Reason, Suspicion
from ratiocore.rules.balances import reconcile
from ratiocore.rules.gates import apply_gates, spread_failures, withhold
from ratiocore.rules.inconsistencies import Inconsistency, find_inconsistencies
from ratiocore.rules.last_resort import fill_from_domain
from ratiocore.rules.sheet import Sheet
from ratiocore.settings import Plan
from ratiocore.study import DISAGREEMENT, Study
from ratiocore.uncertainty.under_rules import follow_rules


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
        except (*MACHINE_FAULTS, InputError):
            raise
        except Exception as error:
            message = f"The method '{name}' raised {type(error).__name__}."
            ledger.fail(study.census.finest[leaves], Failure(Reason.FIT_FAILED, message))
    return tables


def refine(study: Study, ledger: Ledger, edits: list[Edit]) -> dict[str, pa.Table]:
    """All that concerns one target alone. Gives the audit tables of any model."""
    tables = _apply_models(study, ledger)
    if study.rule.last_resort:
        fill_from_domain(study, ledger)
    enter_edits(ledger, edits)
    return tables


def settle(
    census: Census,
    plan: Plan,
    ledgers: dict[str, Ledger],
    failed: Mapping[str, Mapping[int, Failure]],
) -> list[Inconsistency]:
    """Finish one of `plan.groups`. `failed` has, by target, the domains that validation failed."""
    rules = plan.rules
    ruled = len(ledgers) > 1 or any(rules[target].confined for target in ledgers)
    if ruled:
        positions = reduce(np.union1d, [ledger.positions for ledger in ledgers.values()])
        sheet = Sheet(census, plan, ledgers, positions)
        modelled = {target: np.abs(ledger.value) for target, ledger in ledgers.items()}
        reconcile(sheet)
        for target, ledger in ledgers.items():  # as by a reported value in the wrong unit
            forced = (np.abs(ledger.value) > DISAGREEMENT * modelled[target]) & (
                modelled[target] > 0
            )
            ledger.suspicion[forced] = Suspicion.FORCED
        follow_rules(sheet)
    for target, ledger in ledgers.items():
        ledger.failures |= failed.get(target, {})
        apply_gates(census, rules[target], ledger)
    spread_failures(census, ledgers)
    for ledger in ledgers.values():
        if ledger.failures:
            withhold(census, ledger)
    if not ruled:
        return []
    return find_inconsistencies(Sheet(census, plan, ledgers, np.arange(len(census))))
