"""Which records' gaps must be filled, for some records to get the values of a whole run."""

import numpy as np

from ratiocore.arrays import Flags, Ints
from ratiocore.census.edits import Edit, open_cells
from ratiocore.census.records import Census
from ratiocore.methods.fallback import impute_by_ratios
from ratiocore.methods.fitting import TargetFits
from ratiocore.methods.ratio import Ratio


def _under(census: Census, domains: Ints) -> Flags:
    """The blocks of these domains, of whatever levels. -1 is none."""
    named = np.append(np.isin(np.arange(len(census.domain_codes)), domains), False)
    return np.asarray(np.any([named[level.domain_of_block] for level in census.levels], axis=0))


def blocks_bearing_on(fitted: TargetFits, edits: list[Edit], positions: Ints) -> Flags:
    """For one target and the records at some sorted positions.

    A quality gate judges a finest domain with all under it, and the gaps that one fit fills share
    its error. Which fits a model or a last resort uses cannot be told beforehand.
    """
    census = fitted.census
    if fitted.target.last_resort or not all(isinstance(m, Ratio) for m in fitted.methods):
        return np.ones(census.block_count, bool)
    gated = _under(census, census.finest[census.block_of(positions)])
    gaps = open_cells(census, fitted.target, edits)
    used = impute_by_ratios(fitted.believing(), gaps[gated[census.block_of(gaps)]]).domain
    return gated | _under(census, used)
