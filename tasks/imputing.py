"""The mapped tasks. Each reads files in the staging folder, calls ratiocore, and writes its own."""

from ratiocore import fitting
from ratiocore.census.records import Census, Level
from ratiocore.finishing import refine, settle
from ratiocore.results import tables
from ratiocore.results.totals import imputed_by_leaf
from ratiocore.settings import Rule
from ratiocore.study import Study
from ratiocore.uncertainty.assessment import assess
from ratioflow.audit.store.staging import Staging
from ratioflow.audit.store.tables import stamped
from ratioflow.tasks.stage import stage


def _subject(staging: Staging, target: str, level: str) -> tuple[Census, Rule, Level]:
    census: Census = staging.get("census")
    found = next(each for each in census.levels if each.name == level)
    return census, staging.config.settings.rules[target], found


def _study(staging: Staging, census: Census, rule: Rule, finest: Level) -> Study:
    levels = [level for level in census.levels if level.first <= finest.first]
    return Study.of(census, rule, [staging.get("fits", rule.target, lv.name) for lv in levels])


@stage("exclude {target} at level {level}")
def exclude(staging: Staging, target: str, level: str) -> None:
    staging.put(fitting.exclude(*_subject(staging, target, level)), "limits", target, level)


@stage("fit {target} at level {level}")
def fit(staging: Staging, target: str, level: str) -> None:
    limits = staging.get("limits", target, level)
    staging.put(fitting.fit(*_subject(staging, target, level), limits), "fits", target, level)


@stage("impute {target} at level {level}")
def impute(staging: Staging, target: str, level: str) -> None:
    """Fill the gaps as if this were the finest level, so that levels can be compared."""
    census, rule, start = _subject(staging, target, level)
    ledger = _study(staging, census, rule, start).predict(staging.get("gaps", target))
    staging.put(imputed_by_leaf(census, ledger), "level total", target, level)


@stage("finish {target}")
def finish(staging: Staging, target: str) -> None:
    """Each gap's finest fit, then models, edits, rules and gates, for this target's group."""
    census, plan, edits = staging.get("census"), staging.config.settings, staging.get("edits")
    group = next(group for group in plan.groups if group[0] == target)
    ledgers = {}

    def put(table: str, name: str, rows: object) -> None:
        staging.put(stamped(rows, staging.get("ids"), staging.run_id), table, name)

    for name in group:
        study = _study(staging, census, plan.rules[name], census.levels[-1])
        ledger = ledgers[name] = study.predict(staging.get("gaps", name))
        models = refine(study, ledger, edits)
        assess(study, ledger)
        put("fits", name, tables.fits_table(study))
        for model, rows in models.items():
            put(model, name, rows.add_column(0, "target", tables.repeated(name, len(rows))))
        staging.put(list(models), "models", name)
    broken = settle(census, plan, ledgers, staging.get("failed validation"))
    put("inconsistencies", target, tables.inconsistencies_table(census, broken))
    for name, ledger in ledgers.items():
        predictors = plan.rules[name].predictors
        put("imputations", name, tables.imputations_table(census, predictors, ledger, edits))
        put("later_steps", name, tables.later_steps_table(census, ledger))
        staging.put(ledger.failures, "failures", name)
