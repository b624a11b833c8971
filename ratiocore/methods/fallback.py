"""Fallback, for every method: which predictors and which domain's fit serve each gap.

A gap first takes a plain ratio, on its first usable predictor and from its finest domain with a
fit. A method that is more than a ratio is then asked in the same way, and replaces that value.
"""

from collections.abc import Sequence

import numpy as np

from ratiocore.arrays import Flags, Floats, Ints, Rows
from ratiocore.classification import Level
from ratiocore.compiled import kernel
from ratiocore.estimators.fits import Status
from ratiocore.methods.contract import Model
from ratiocore.methods.fitting import TargetFits
from ratiocore.methods.ratio import Ratio, ratio_for
from ratiocore.methods.zero_rule import domains_showing_zero
from ratiocore.results.imputations import FirstValues, Imputations
from ratiocore.results.reasons import Failure, Reason, Suspicion

DISAGREEMENT = 30.0
"""A value is suspect if another predictor gives one that is this many times larger or smaller."""


@kernel
def _take_if_within_reach(
    domains: Ints, reach: Floats, blocks: Ints, x: Floats, found: Ints
) -> Flags:
    """Give records that have none their block's domain. Returns the blocks in which some wait."""
    waiting = np.zeros(len(domains), np.bool_)
    for i in range(len(x)):
        if found[i] < 0:
            if x[i] > reach[blocks[i]]:
                waiting[blocks[i]] = True
            else:
                found[i] = domains[blocks[i]]
    return waiting


def finest_with_a_fit(
    model: Model, predictors: tuple[str, ...], levels: Sequence[Level], blocks: Ints, x: Floats
) -> Ints:
    """Each record's finest domain whose fit reaches its first predictor, x; or -1."""
    found, waiting = np.full(len(blocks), -1, np.int32), np.zeros(len(levels[0].of_block), bool)
    waiting[blocks] = True
    for level in reversed(levels):
        asked, reach = waiting & (level.of_block >= 0), np.full(len(waiting), -np.inf)
        reach[asked] = model.reach(predictors, level.domain_of_block[asked])
        waiting = _take_if_within_reach(level.domain_of_block, reach, blocks, x, found)
        if not waiting.any():
            break
    return found


def _zero_rule_domains(
    fitted: TargetFits, to: Imputations, cells: Ints, name: str, by: Sequence[str]
) -> Ints:
    """For cells whose predictor `name` is 0, the domain in which the zero rule holds; or -1."""
    census, names = fitted.census, fitted.target.predictors
    place = names.index(name)
    domain = domains_showing_zero(census, fitted.fits[place])[to.blocks[cells]]
    for other in map(names.index, by):
        x = census.amounts_at(names[other], to.positions[cells])
        has_a_fit = census.finest_where(fitted.fits["status"][other] != Status.TOO_FEW_DONORS) >= 0
        domain[(x > fitted.zero_reach[place, other]) & has_a_fit[to.blocks[cells]]] = -1
    return domain


@kernel
def _take_ratios(fits: Rows, place: int, x: Floats, domains: Ints, cells: FirstValues) -> None:
    """Offer one predictor to the cells, each with the domain whose fit would serve it.

    It fills the empty ones, and marks a filled one as suspect if it disagrees by far.
    """
    for i in range(len(x)):
        if domains[i] < 0 or not x[i] >= 0:
            if x[i] > 0 and cells.predictor[i] < 0:
                cells.reason[i] = Reason.TOO_FEW_DONORS.value
            continue
        ratio, suspicion = ratio_for(fits[domains[i]], x[i]) if x[i] > 0 else (0.0, 0)
        if cells.predictor[i] < 0:
            cells.predictor[i], cells.predictor_value[i] = place, abs(x[i])  # not −0
            cells.ratio[i], cells.value[i], cells.domain[i] = ratio, ratio * abs(x[i]), domains[i]
            cells.reason[i], cells.suspicion[i] = Reason.FILLED.value, suspicion
        else:
            ours, theirs = abs(cells.value[i]), abs(ratio * x[i])
            if (ours > DISAGREEMENT * theirs > 0) | (theirs > DISAGREEMENT * ours > 0):
                cells.suspicion[i] = Suspicion.DISAGREEMENT.value


def _offer(fitted: TargetFits, to: Imputations, name: str, x: Floats, by: Sequence[str]) -> None:
    domains = finest_with_a_fit(fitted.ratios, (name,), fitted.levels, to.blocks, x)
    if len(at_zero := np.flatnonzero(x == 0)):
        domains[at_zero] = _zero_rule_domains(fitted, to, at_zero, name, by)
    place = fitted.target.predictors.index(name)
    _take_ratios(fitted.fits[place], place, x, domains, to.first_values)


def _note_failed_fits(fitted: TargetFits, imputations: Imputations) -> None:
    """A failed fit fails its own domain's records, and those of any gap that chose it."""
    census, target = fitted.census, fitted.target
    for place, domain in np.argwhere(fitted.fits["status"] >= Status.FAILED):
        raised = fitted.fits["status"][place, domain] == Status.RAISED
        message = (
            f"The fit of {target.name} on {target.predictors[place]} in {census.label(domain)} "
            f"{'raised an exception' if raised else 'gave no ratio'}."
        )
        chose_it = (imputations.predictor == place) & (imputations.domain == domain)
        imputations.reason[chose_it] = Reason.FIT_FAILED
        own = census.finest[census.finest == domain]
        failed = np.append(census.finest[imputations.blocks[chose_it]], own)
        imputations.fail(failed, Failure(Reason.FIT_FAILED, message))


def _name_methods(fitted: TargetFits, imputations: Imputations) -> None:
    """A plain ratio is named for the fit that it took, and a model for the gap's own settings."""
    settings = fitted.settings
    numbers = np.array([imputations.method_number(v.method) for v in settings.variants], np.int8)
    imputations.method = np.append(numbers[settings.of_domain], np.int8(-1))[imputations.domain]
    if any(is_model := [not isinstance(method, Ratio) for method in fitted.methods]):
        own = settings.of_block[imputations.blocks]
        modelled = np.array(is_model)[own] & (imputations.domain >= 0)
        imputations.method[modelled] = numbers[own[modelled]]


def impute_by_ratios(fitted: TargetFits, positions: Ints) -> Imputations:
    """The value that the plain ratios give at each of the sorted positions, gap or not."""
    census, settings = fitted.census, fitted.settings
    imputations = Imputations.blank(fitted.target.name, positions, census.block_of(positions))
    for by in dict.fromkeys(variant.by for variant in settings.variants):
        in_force = np.array([variant.by == by for variant in settings.variants])[settings.of_block]
        for name in by:
            x = census.amounts_at(name, positions)
            if not in_force.all():
                x[~in_force[imputations.blocks]] = np.nan
            _offer(fitted, imputations, name, x, by)
    if not fitted.target.predictors:
        imputations.reason[:] = Reason.UNDETERMINED
    _name_methods(fitted, imputations)
    _note_failed_fits(fitted, imputations)
    return imputations
