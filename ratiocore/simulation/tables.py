"""A study's results as tables. docs/simulate.md describes their columns."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np
import pyarrow as pa

from ratiocore.arrays import Floats, Ints
from ratiocore.census.records import Census
from ratiocore.estimators.fits import Status
from ratiocore.methods.registry import is_plain_ratio
from ratiocore.results.tables import domain_columns, labels, numbers, repeated
from ratiocore.simulation.advice import recommend
from ratiocore.simulation.protocols import Scenario
from ratiocore.simulation.tally import Tally
from ratiocore.simulation.trials import Experiment, Term, bare, units

ERRORS = {
    "record_error": Term.ABSOLUTE,
    "domain_error": Term.BY_DOMAIN,
    "total_error": Term.TOTAL,
    "bias": Term.SIGNED,
}
CRITERIA = {
    "least_sum": (Term.ABSOLUTE, 1),
    "least_average": (Term.AVERAGE, 1),
    "greatest_sum": (Term.ABSOLUTE, -1),
}
TIE = 1e-10
"""Deviations that differ by less than this share of the hidden values are equal."""

RECOMMENDATIONS = pa.schema(
    {"target": pa.string(), "method": pa.string(), "change": pa.bool_()}
    | dict.fromkeys(["gain", "gain_se"], pa.float64())
    | dict.fromkeys(["reason", "configuration"], pa.string())
)

Tables = Iterator[tuple[str, pa.Table]]


def _named(scenario: Scenario, rivals: Ints, with_predictor: bool = False) -> dict[str, pa.Array]:
    columns = {"target": repeated(scenario.target, len(rivals))}
    if with_predictor:
        columns["predictor"] = labels(rivals, [each.predictor for each in scenario.contenders])
    return columns | {"method": labels(rivals, [each.method for each in scenario.contenders])}


def _by_domain(
    census: Census, scenario: Scenario, domains: Ints, figures: dict[str, Floats]
) -> pa.Table:
    """Figures by contender and domain, as a row for each pair."""
    domain, rival = (
        a.ravel() for a in np.meshgrid(domains, range(len(scenario.contenders)), indexing="ij")
    )
    columns = {name: values[rival, domain] for name, values in figures.items()}
    typed = {name: numbers(a) if a.dtype == float else a for name, a in columns.items()}
    return pa.table(_named(scenario, rival) | domain_columns(census, domain) | typed)


def _counts(tally: Tally, **terms: Term) -> dict[str, Floats]:
    return {name: tally.sums[:, term].astype(np.int64) for name, term in terms.items()}


def _production(experiment: Experiment, scenario: Scenario, tally: Tally) -> Tables:
    figures = _counts(tally, hidden=Term.HIDDEN, unfilled=Term.UNFILLED)
    for name, term in ERRORS.items():
        figures[name], figures[f"{name}_se"] = tally.relative(term)
    overall = _by_domain(experiment.census, scenario, np.array([0]), figures)
    yield "overall", overall.drop_columns(["level", "domain"])
    scored = np.flatnonzero(tally.sums[0, Term.HIDDEN])
    yield "by_domain", _by_domain(experiment.census, scenario, scored, figures)


def _winners(tally: Tally, term: Term, sign: int) -> Floats:
    """By contender and domain. A tie counts for each that shares it, unless all do."""
    figure = sign * tally.sums[:, term]
    slack = TIE * tally.sums[:, Term.TRUE]
    if term == Term.AVERAGE:
        slack *= tally.sums[:, Term.SCORED] / np.maximum(tally.sums[:, Term.HIDDEN], 1)
    wins = figure <= figure.min(axis=0) + slack
    return wins & ~wins.all(axis=0)  # type: ignore[no-any-return]


def _wada(experiment: Experiment, scenario: Scenario, tally: Tally) -> Tables:
    level = experiment.census.levels[scenario.level]
    scored = level.first + np.flatnonzero(tally.sums[0, Term.SCORED, level.domains])
    figures = _counts(tally, repeats=Term.SCORED, hidden=Term.HIDDEN)
    figures["sum_of_deviations"] = tally.sums[:, Term.ABSOLUTE] * units(scenario)
    repeats = np.maximum(figures["repeats"], 1)
    figures["average_deviation"] = tally.sums[:, Term.AVERAGE] * units(scenario) / repeats
    wins = {name: _winners(tally, *criterion) for name, criterion in CRITERIA.items()}
    yield "wada_domains", _by_domain(experiment.census, scenario, scored, figures | wins)
    rivals = np.arange(len(scenario.contenders))
    named = _named(scenario, rivals) | {"level": repeated(level.name, len(rivals))}
    for name, won in wins.items():
        counts = {"won": won[:, scored].sum(axis=1), "domains": np.full(len(rivals), len(scored))}
        yield f"wada_{name}", pa.table(named | counts)


def _unhidden(experiment: Experiment, scenario: Scenario, y: Floats) -> pa.Table:
    """Table 1: the ratio of all the complete records."""
    fitter = experiment.fitter(scenario.target, y)
    top = experiment.census.levels[:1]
    fits = np.array([fitter.fitted(bare(c.target), top).fits[0, 0] for c in scenario.contenders])
    ratios = np.where(fits["status"] == Status.OK, fits["ratio"], np.nan)
    named = _named(scenario, np.arange(len(ratios)), with_predictor=True)
    return pa.table(named | {"ratio": numbers(ratios), "records": fits["donors"]})


def _pannekoek(experiment: Experiment, scenario: Scenario, tally: Tally) -> Tables:
    # The count of records cancels: the means differ by as many per cent as the totals do.
    per_cent = 100 * units(scenario)[0] / (abs(scenario.totals[0]) or np.nan)
    rivals, y = scenario.contenders, experiment.column(scenario)
    named = _named(scenario, np.arange(len(rivals)), with_predictor=True)
    learns = np.array([not is_plain_ratio(each.target.method) for each in rivals])
    models = np.array([bool(each.target.sequence) or each.predictor is None for each in rivals])
    yield "pannekoek_table_1", _unhidden(experiment, scenario, y).filter(~learns)

    fitted = experiment.score(scenario, y, np.flatnonzero(scenario.eligible))[:, Term.TOTAL, 0]
    fit = pa.table(named | {"difference_percent": numbers(per_cent * fitted)})
    yield "pannekoek_table_2", fit.filter(~models)

    mean, error = (per_cent * figure[:, 0] for figure in tally.mean(Term.TOTAL))
    figures = {"difference_percent": numbers(mean), "difference_percent_se": numbers(error)}
    unfilled = tally.sums[:, Term.UNFILLED, 0].astype(np.int64)
    performance = pa.table(named | figures | {"unfilled": unfilled})
    yield "pannekoek_table_3", performance.filter(~models)
    yield "pannekoek_table_4", performance.filter(models)


def _repeats(experiment: Experiment, scenario: Scenario, tally: Tally) -> pa.Table:
    repeat, rival = np.indices(tally.overall.shape[:2]).reshape(2, -1)
    terms = tally.overall[repeat, rival].T
    amounts = {"true_sum": Term.TRUE, "absolute_miss": Term.ABSOLUTE, "signed_miss": Term.SIGNED}
    return pa.table(
        _named(scenario, rival, with_predictor=experiment.design.protocol == "pannekoek")
        | {"level": repeated(experiment.census.levels[scenario.level].name, len(rival))}
        | {"repeat": repeat + 1, "hidden": terms[Term.HIDDEN].astype(np.int64)}
        | {name: terms[term] * units(scenario)[0] for name, term in amounts.items()}
    )


def result_tables(
    experiment: Experiment, scenarios: Sequence[Scenario], tallies: Sequence[Tally]
) -> dict[str, pa.Table]:
    protocol = experiment.design.protocol
    tabulate = {"production": _production, "wada": _wada, "pannekoek": _pannekoek}[protocol]
    parts: dict[str, list[pa.Table]] = {}
    advice = []
    for target, group in groupby(zip(scenarios, tallies, strict=True), lambda pair: pair[0].target):
        pairs = list(group)
        for scenario, tally in pairs:
            made = [
                *tabulate(experiment, scenario, tally),
                ("repeats", _repeats(experiment, scenario, tally)),
            ]
            for name, table in made:
                parts.setdefault(name, []).append(table)
        own = [tally for _, tally in pairs]
        advice.append(recommend(protocol, experiment.plan.targets[target], pairs[0][0], own))
    tables = {name: pa.concat_tables(found) for name, found in parts.items()}
    return tables | {"recommendations": pa.Table.from_pylist(advice, RECOMMENDATIONS)}
