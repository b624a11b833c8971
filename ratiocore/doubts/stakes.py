"""What is at stake in a column's weighted total, from doubts, corrections and imputations."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from ratiocore.arrays import Flags, Floats, Ints
from ratiocore.census.beliefs import screened
from ratiocore.census.records import Census
from ratiocore.compiled import kernel
from ratiocore.doubts.correcting import operations
from ratiocore.names import REPLACING
from ratiocore.settings.plan import Plan

MEAN_OF_ABSOLUTE = (2 / np.pi) ** 0.5
"""Of a normal error, in standard deviations."""
CAUTION_IF_REPLACED, CAUTION_IF_LEFT = 5.0, 2.0
"""Where a total hangs on it, the figure that the run takes to be right is wrong about so many times
as often as its odds say: businesses are odd in more ways than a model learns from its sample."""


class Stakes(NamedTuple):
    """For each of some cells, how far the truth may lie from what it adds to a weighted total."""

    positions: Ints
    error: Floats  # the expected absolute error
    shift: Floats  # the expected truth less the value
    variance: Floats

    def where(self, kept: Flags | Ints) -> "Stakes":
        return Stakes(*(column[kept] for column in self))  # type: ignore[arg-type]

    def times(self, factor: Floats) -> "Stakes":
        scaled = self.error * np.abs(factor), self.shift * factor, self.variance * factor**2
        return Stakes(self.positions, *scaled)


def joined(parts: list[Stakes]) -> Stakes:
    return Stakes(*map(np.concatenate, zip(*parts, strict=True)))


def net_error(error: Floats, shift: Floats, variance: Floats) -> Floats:
    """A total's expected absolute error, from its cells' sums. Errors in both directions cancel."""
    return np.asarray(np.minimum(error, np.sqrt(shift**2 + MEAN_OF_ABSOLUTE**2 * variance)))


@dataclass(frozen=True)
class ColumnStakes:
    sizes: Floats  # by domain, the total of the absolute amounts as the run believes them to be
    wrong: Stakes  # from reported values, whether left or corrected
    gaps: Stakes  # from imputation

    @property
    def size(self) -> float:
        return float(self.sizes[0])


def with_expected_errors(domains: pa.Table, census: Census, stakes: ColumnStakes) -> pa.Table:
    """A target's `domains`, with how far wrong values and corrections may move each total."""
    wrong = stakes.wrong.where(np.argsort(stakes.wrong.positions, kind="stable"))
    blocks = census.block_of(wrong.positions)
    errors = net_error(*(census.roll_up_cells(blocks, sums) for sums in wrong[1:]))
    shares = errors / np.where(stakes.sizes > 0, stakes.sizes, np.inf)
    return domains.append_column("expected_error", pa.array(errors)).append_column(
        "expected_share", pa.array(shares)
    )


def _of_doubts(doubts: pd.DataFrame, replaced: Flags) -> Stakes:
    """In the doubted column's own unit. A run of format 1 gave its doubts no probability."""
    probability = doubts["probability"].to_numpy(float)
    to_likely = (doubts["likely"] - doubts["value"]).to_numpy(float)
    chance = np.where(replaced, 1 - probability, probability)  # that the other figure is right
    error = np.where(replaced, doubts["error_if_corrected"], doubts["error_if_left"])
    raised = chance * np.where(replaced, CAUTION_IF_REPLACED, CAUTION_IF_LEFT)
    more = np.maximum(np.minimum(raised / (raised + 1 - chance), 0.5) - chance, 0)
    chance, error = chance + more, error + more * np.abs(to_likely)
    shift = chance * np.where(replaced, -to_likely, to_likely)
    variance = chance * (1 - chance) * to_likely**2 + np.maximum(error - np.abs(shift), 0) ** 2
    return Stakes(doubts["position"].to_numpy(int), *map(np.nan_to_num, (error, shift, variance)))


def _places(positions: Ints, wanted: Ints) -> Ints:
    """Where each of `wanted` stands in the sorted `positions`, or -1."""
    places = np.searchsorted(positions, wanted)
    return np.where(np.append(positions, -1)[places] == wanted, places, -1)


def _through_predictors(doubts: pd.DataFrame, positions: Ints, cells: pa.Table) -> Stakes:
    """An imputed value is off by as much as its predictor is."""
    places = _places(positions, doubts["position"].to_numpy(int))
    doubts = doubts[places >= 0]
    own = cells.select(["predictor", "predictor_value", "value"]).take(places[places >= 0])
    predictor, x, value = (column.to_pandas().to_numpy() for column in own.columns)
    used = (predictor == doubts["column"].to_numpy()) & (x > 0) & ~np.isnan(value)
    doubts, x, value = doubts[used], x[used], value[used]
    return _of_doubts(doubts, x != doubts["value"].to_numpy()).times(value / x)


def _of_gaps(positions: Ints, cells: pa.Table, typical: float) -> Stakes:
    """A gap that stays one is off by a typical value."""
    deviation = cells["own_error"].fill_null(0).to_numpy()
    shift = np.where(cells["value"].is_null(), typical, 0.0)
    return Stakes(positions, MEAN_OF_ABSOLUTE * deviation + shift, shift, deviation**2)


@kernel
def _zero_the_gaps(values: Floats) -> int:
    """Counts the other values."""
    given = 0
    for i in range(len(values)):
        known = not np.isnan(values[i])
        values[i] = values[i] if known else 0.0
        given += known
    return given


def stakes_of(
    census: Census,
    plan: Plan,
    doubts: pd.DataFrame,
    column: str,
    cells: tuple[Ints, pa.Table] | None,
) -> ColumnStakes:
    """`cells` are a target's sorted positions in `imputations`, with its rows there."""
    own = (doubts["column"] == column).to_numpy()
    # Whether a unit error is corrected depends on its record's other doubts too.
    related = doubts[np.isin(doubts["position"], doubts["position"][own])]
    replaced = np.isin(operations(plan, related), REPLACING)[related["column"] == column]
    wrong = [_of_doubts(doubts[own], replaced)]
    delivered = census.amounts[column].copy()
    if cells:
        delivered[cells[0]] = cells[1]["value"].to_numpy()
        wrong.append(_through_predictors(doubts, *cells))
    given = _zero_the_gaps(delivered)
    wrong = [each.times(census.weights_at(each.positions)) for each in wrong]

    weights = doubts[doubts["column"] == census.weight_name]
    by_weight = _of_doubts(weights, np.zeros(len(weights), bool))
    wrong.append(by_weight.times(delivered[by_weight.positions]))

    if column in census.likely:
        delivered[census.likely[column].positions] = np.nan_to_num(census.likely[column].values)
    np.abs(delivered, out=delivered)
    weight = screened(census).weight
    sizes = census.domain_sums(delivered if weight is None else delivered * weight)
    gaps = wrong[0].where(np.empty(0, int))
    if cells:
        gaps = _of_gaps(*cells, delivered.sum() / max(given, 1))
        gaps = gaps if weight is None else gaps.times(weight[gaps.positions])
    return ColumnStakes(sizes, joined(wrong), gaps)
