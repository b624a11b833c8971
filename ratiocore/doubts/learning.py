"""Learning the model from a sample of the table: what is usual, and how often each slip is made."""

from collections.abc import Callable, Collection

import numpy as np

from ratiocore.arrays import Floats, Rows
from ratiocore.census.records import Census
from ratiocore.compiled import on_all_cores
from ratiocore.doubts import shapes
from ratiocore.doubts.layout import COLUMN, EARLIER, FACTOR, NOW, ONE, WEIGHT, Model
from ratiocore.doubts.mattering import FLOOR
from ratiocore.doubts.slips import (
    DIGIT_ADDED,
    FORM_LARGE,
    FORM_SMALL,
    MINUS_LOST,
    OTHER,
    ROUNDING,
    SLIPS,
    SOME_LARGE,
    SOME_SMALL,
    SWAP,
    TENFOLD_LARGE,
    TENFOLD_SMALL,
    UNIT_LARGE,
    UNIT_SMALL,
)
from ratiocore.doubts.usual import Factor, choose_predictors, fit_factor
from ratiocore.doubts.verdict import Verdicts
from ratiocore.names import PREVIOUS

ROUNDS = 3
PRIOR_CELLS = 1500.0
"""The rates in SLIPS count for so many cells,"""
PRIOR_SLIPS = 1.0
"""but those of unit errors for no more slips than this, as an edited table may have none."""
PRIOR_SHOWN = 5.0
"""How careful the respondents are is judged as if so many more slips had shown, as expected."""
OWN_SLIPS = 4.0
"""A column's own rate of a slip counts as much as the pooled one, once it has so many of them."""
CLEAR = 4
"""Where only clear cases are to count, each counts for its probability to this power."""
LEEWAY = 1.5
"""The log odds of a slip seldom come so near their bound. To allow for that halves the search."""
MOST_DECIMALS = 6
LONGEST = 16
LARGEST_SEEN = 50

_PRIOR_RATES = np.array([rate for _, rate in SLIPS])
_OF_UNIT = np.arange(len(SLIPS)) <= UNIT_SMALL
_PRIOR_UNIT_CELLS = np.minimum(PRIOR_CELLS, PRIOR_SLIPS / np.maximum(_PRIOR_RATES, 1e-9))


def _unit(values: Floats) -> float:
    """The last decimal place that more than a few values use."""
    values = values[~np.isnan(values)][:5000]
    for decimals in range(MOST_DECIMALS):
        scaled = values * 10.0**decimals
        if (abs(scaled - np.rint(scaled)) > 1e-14 * abs(scaled)).sum() <= 0.02 * len(values):
            return 10.0**-decimals
    return 10.0**-MOST_DECIMALS


def _round_share(values: Floats, unit: float) -> float:
    """Of the largest twentieth, as if LARGEST_SEEN more had been seen, and one of those round."""
    sizes = abs(values[abs(values) > 0])
    largest = sizes[sizes >= np.quantile(sizes, 0.95)] if len(sizes) else sizes
    found = np.count_nonzero(np.rint(largest / unit) % 1000 == 0)
    return float((found + 1) / (len(largest) + LARGEST_SEEN))


def describe_columns(
    names: list[str],
    parts: list[int],
    targets: Collection[str],
    values: Floats,
    rules: Rows,
    terms: Rows,
) -> Rows:
    columns = np.zeros(len(names), COLUMN)
    columns["part"] = parts
    columns["unit"] = [_unit(column) for column in values]
    columns["unit"][0] = columns["unit"][columns["part"] <= NOW].min()
    columns["log_unit"] = np.log(columns["unit"])
    columns["round"] = [*map(_round_share, values, columns["unit"])]
    columns["log_total"] = np.inf
    for rule in rules:
        own = terms["column"][rule["first_term"] : rule["last_term"]]
        columns["linked"][own] |= len(own) > 1 or rule["equality"]
        columns["summed"][own] |= rule["equality"]
        signs = np.sign(terms["coefficient"][rule["first_term"] : rule["last_term"]])
        alone = [np.count_nonzero(signs == sign) == 1 for sign in signs]
        columns["result"][own[alone]] |= rule["equality"]
    for column, name, own in zip(columns, names, values, strict=True):
        column["target"] = column["part"] == NOW and name in targets
        column["on_form"] = name.removeprefix(PREVIOUS) in targets
        column["zero"] = np.log(((own == 0).sum() + 0.2) / ((~np.isnan(own)).sum() + 1))
        if column["part"] == NOW and PREVIOUS + name in names:
            column["earlier"] = names.index(PREVIOUS + name)
            again = own[(values[column["earlier"]] == 0) & ~np.isnan(own)] == 0
            column["zero_again"] = np.log((again.sum() + 0.5) / (len(again) + 1))
    # Which columns are money is not said. One whose values are small beside the rest is a count.
    typical = np.array(
        [np.median(own[own > 0]) if (own > 0).any() else np.nan for own in abs(values)]
    )
    for part in (NOW, EARLIER):
        own = columns["part"] == part
        small = typical[own] < min(np.nanmax(typical[own], initial=0) / 50, 1000)
        columns["count"][own] = small
    columns["count"] &= ~columns["summed"]
    everywhere = (abs(values) > 0).sum(axis=1) > 0.9 * (~np.isnan(values)).sum(axis=1)
    columns["register"] = columns["count"] & everywhere & ~columns["on_form"]
    return columns


def _placeholders(values: Floats, unit: float) -> Floats:
    """For 9999, 99999 and so on, the probability of a placeholder; 0 unless that is the likelier.

    The amounts within a factor of two show how many such values chance would give.
    """
    sizes, chances = abs(values), np.zeros(LONGEST)
    for digits in range(4, LONGEST):
        nines = 10.0**digits - 1
        found = np.count_nonzero(sizes == nines)
        near = np.count_nonzero((sizes > nines / 2) & (sizes < 2 * nines)) - found
        by_chance = (near + 1) * max(unit, 0.1) / (1.4 * nines)
        beyond = max(found - 1 - by_chance - 4 * np.sqrt(by_chance), 0) + 1e-6 * len(values)
        chances[digits] = beyond / (beyond + by_chance) if beyond else 0
    return np.where(chances > 0.75, chances, 0)


def _prior_rates(columns: Rows) -> Floats:
    rates = np.tile(_PRIOR_RATES, (len(columns), 1))
    rates[columns["part"] == WEIGHT, UNIT_LARGE + 1 :] *= 1e-3
    return rates


def _posterior_rates(found: Floats, exposed: Floats, prior: Floats) -> Floats:
    """Gamma-Poisson means. The first unit error is not counted, as it would vouch for itself."""
    cells = np.where(_OF_UNIT, _PRIOR_UNIT_CELLS, PRIOR_CELLS)
    return np.asarray((np.maximum(found - _OF_UNIT, 0) + cells * prior) / (exposed + cells))


def _estimate_rates(columns: Rows, values: Floats, verdicts: Verdicts) -> Floats:
    """Expected slips over the cells in which they would show, pooled among columns of a sort."""
    exposed = np.tile((abs(values) > 0).sum(axis=1, dtype=float)[:, None], len(SLIPS))
    exposed[:, MINUS_LOST] = (values < 0).sum(axis=1)
    exposed[:, DIGIT_ADDED:] = verdicts.checked[:, None]
    found = verdicts.slips.copy()
    found[:, DIGIT_ADDED:] = verdicts.checked_slips[:, DIGIT_ADDED:]
    # Many a real business has an item that is tiny, or ten times off the usual. Only clear cases
    # count, or these would raise the rate, and the rate their probability.
    for slip in (UNIT_SMALL, TENFOLD_LARGE, TENFOLD_SMALL):
        doubts = verdicts.doubts[verdicts.doubts["slip"] == slip]
        found[:, slip] = np.bincount(doubts["column"], doubts["probability"] ** CLEAR, len(columns))
    rates, by_record = _prior_rates(columns), slice(FORM_LARGE, SOME_SMALL + 1)
    # Where few slips show, in the sums or by their sheer size, the hidden ones are likely few too.
    usual = verdicts.checked.sum() * _PRIOR_RATES[DIGIT_ADDED:].sum()
    shown = verdicts.checked_slips[:, UNIT_LARGE:].sum()
    now = columns["part"] == NOW
    usual += exposed[now, FORM_LARGE].max() * _PRIOR_RATES[FORM_LARGE]
    usual += exposed[now, UNIT_LARGE].sum() * _PRIOR_RATES[UNIT_LARGE]
    shown += found[now, FORM_LARGE].max() + found[now, UNIT_LARGE].sum()
    care = np.clip((shown + PRIOR_SHOWN) / (usual + PRIOR_SHOWN), 0.1, 1)
    rates *= care
    for part in (NOW, EARLIER, WEIGHT):
        in_part = columns["part"] == part
        for sort in (in_part & columns["on_form"], in_part & ~columns["on_form"]):
            if sort.any():
                pooled = _posterior_rates(found[sort].sum(0), exposed[sort].sum(0), rates[sort][0])
                rates[sort] = (
                    pooled * (found[sort] + OWN_SLIPS) / (pooled * exposed[sort] + OWN_SLIPS)
                )
        if in_part.any():
            most = found[in_part].max(axis=0), exposed[in_part].max(axis=0)
            forms = _posterior_rates(*most, care * _PRIOR_RATES)
            # A part of a form is in the wrong unit less often than all of it. Where that seems not
            # so, the records are a kind of business, such as holding companies.
            forms[[SOME_LARGE, SOME_SMALL]] = np.minimum(
                forms[[SOME_LARGE, SOME_SMALL]], forms[[FORM_LARGE, FORM_SMALL]] / 2
            )
            rates[in_part, by_record] = forms[by_record]
            # A column that is no target may have another source, and keep its unit when the form's
            # is wrong. The table shows how often it goes along.
            aside = in_part & ~columns["on_form"] & ~columns["count"]
            own = _posterior_rates(found[aside], exposed[aside], care * _PRIOR_RATES)
            rates[aside, by_record] = np.minimum(forms, own)[:, by_record]
    return rates


def _with(model: Model, factors: list[Factor], rates: Floats, wrong: Floats) -> Model:
    """The model with these rates, and with shapes in which a cell counts as far as it is right."""
    counts = []
    for factor in factors:
        doubt = wrong[[factor.column, *factor.predictor]].max(axis=0)
        counts.append(shapes.count(factor.places, 1 - doubt[factor.records]))
    fitted = shapes.fit_shapes(np.array(counts), model.factors["parent"] == ONE)
    model.curves["peak"] = fitted.max(axis=1)[model.curves["shape"]]
    # A cell's odds of being wrong are at most about rate × density of the slip × e^misfit.
    modest = rates[:, TENFOLD_LARGE:SWAP].sum(axis=1) + rates[:, DIGIT_ADDED:ROUNDING].sum(axis=1)
    model.columns["alarm"] = np.minimum(np.log(FLOOR / (modest + rates[:, OTHER])) + LEEWAY, 5)
    return model._replace(shapes=fitted, rates=rates)


def _log_totals(columns: Rows, believed: Floats, stands_for: Floats) -> Floats:
    """Each column's weighted total in the census, as the sample suggests it."""
    is_weight = columns["part"] == WEIGHT
    totals = np.nansum(abs(believed) * believed[is_weight].prod(axis=0) * stands_for, axis=1)
    return np.log(np.where((totals > 0) & ~is_weight, totals, np.inf))


def learn(
    sample: Census,
    stands_for: Floats,
    values: Floats,
    columns: Rows,
    signed: list[bool],
    rules: tuple[Rows, Rows],
    judge: Callable[[Model], Verdicts],
) -> Model:
    """EM: judge the sample; count the slips found, and refit the shapes without them; repeat.

    Each record of the sample `stands_for` so many of the census.
    """
    columns["signed"] = signed
    columns["result"] |= columns["signed"] & columns["summed"]
    placeholders = np.array([*map(_placeholders, values, columns["unit"])])
    nines = [10.0 ** np.flatnonzero(chances) - 1 for chances in placeholders]
    values = np.array(
        [np.where(np.isin(abs(v), n), np.nan, v) for v, n in zip(values, nines, strict=True)]
    )
    logs = np.log(abs(values), out=np.full(values.shape, np.nan), where=values != 0)
    predictors = choose_predictors(logs, columns)
    wanted = [(column, one) for column, several in predictors.items() for one in several]
    factors = on_all_cores(
        lambda w: fit_factor(sample, values, logs, *w, columns["unit"][w[0]], signed[w[0]]), wanted
    )
    for rank, column in enumerate(predictors, 1):
        own = [number for number, factor in enumerate(factors) if factor.column == column]
        columns[["rank", "first_factor", "last_factor"]][column] = rank, own[0], own[-1]
        columns["in_order"][rank] = column
        by_register = [n for n in own if columns["register"][factors[n].predictor[0]]]
        by_register = [n for n in by_register if factors[n].predictor[1] == ONE]
        columns["by_register"][column] = by_register[0] if by_register else 0
    model = Model(
        columns,
        np.array([(factor.column, *factor.predictor) for factor in factors], FACTOR),
        np.array([factor.curve for factor in factors]),
        np.stack([factor.domains for factor in factors], axis=1),
        np.empty((0, 0)),
        np.empty((0, 0)),
        placeholders,
        *rules,
    )
    model.curves["shape"] += shapes.BANDS * np.arange(len(factors))[:, None]
    wrong = np.zeros(values.shape)
    # Giants and forms in the wrong unit look alike, so the latter's rate starts as if there were
    # none, and only clear cases raise it.
    rates = _prior_rates(columns)
    rates[:, FORM_LARGE] *= PRIOR_CELLS / (PRIOR_CELLS + len(sample))
    model = _with(model, factors, rates, wrong)
    for _ in range(ROUNDS):
        verdicts = judge(model)
        wrong[:] = 0
        # Any odd value might be a slip of the vaguer kinds. Unless that is nearly sure, it stays
        # in the shapes, or each round would thin their tails and doubt more.
        doubts = verdicts.doubts
        vague = (doubts["slip"] >= UNIT_SMALL) | (doubts["slip"] == SOME_SMALL)
        power = np.where(vague, CLEAR, 1)
        wrong[doubts["column"], doubts["position"]] = doubts["probability"] ** power
        model = _with(model, factors, _estimate_rates(columns, values, verdicts), wrong)
    columns["log_total"] = _log_totals(columns, np.where(wrong > 0.5, np.nan, values), stands_for)
    return model
