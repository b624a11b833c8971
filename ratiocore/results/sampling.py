"""The sampling variance of totals, in a stratified sample drawn without replacement.

Let z be weight × value inside a domain, and 0 outside it. Stratum h has n records, and the sampling
fraction f = n / Σ weight. The variance of the domain's total is

    Σ_h (1 − f) · n / (n − 1) · Σ_i (z_i − mean of z in h)²

A stratum of one has no spread to measure, so its z is measured from 0: it adds (1 − f) · z².
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ratiocore.arrays import Floats, Ints, sums_by
from ratiocore.census.records import Census
from ratiocore.names import DONOR


def _crossed(first: Ints, second: Ints, width: int) -> tuple[Ints, Ints, Ints]:
    """Number the distinct pairs. Gives each entry's number, and each pair's two members."""
    keys = np.multiply(first, width, dtype=np.int64)
    keys += second
    numbers, pairs = pd.factorize(keys)
    return numbers, pairs // width, pairs % width


def spread_left_out(cells: pa.Table) -> Floats:
    """For rows of `imputations`, the standard deviation that a value lacks for being a prediction.

    A donor's value varies as a reported one does, and lacks none.
    """
    donated = pc.equal(cells["method"], DONOR).fill_null(False).to_numpy()
    return np.where(donated, 0.0, cells["own_error"].fill_null(0).to_numpy())


@dataclass(frozen=True)
class Sample:
    """The records in *parts*: those of a part share a stratum and a group. Domains join groups."""

    weight: Floats  # by record
    part: Ints  # by record
    group: Ints  # by part
    stratum: Ints  # by part
    records: Ints  # by part
    sampled: Floats  # by stratum: n
    population: Floats  # by stratum: Σ weight

    @classmethod
    def of(cls, weight: Floats, stratum: Ints | None, group: Ints) -> Self:
        """With no strata, the whole sample is one."""
        strata = np.zeros(len(weight), np.int8) if stratum is None else stratum
        part, groups, strata = _crossed(group, strata, int(strata.max()) + 1)
        records = np.bincount(part)
        sizes = (sums_by(strata, sums) for sums in (records, sums_by(part, weight)))
        return cls(weight, part, groups, strata, records, *sizes)

    @property
    def unsampled(self) -> Floats:
        """By stratum, 1 − f. Weights that add up to less than n leave nothing unsampled."""
        return 1 - self.sampled / np.maximum(self.population, np.maximum(self.sampled, 1))

    def variances(
        self, z: Floats, positions: Ints, cells: pa.Table, levels: Iterable[tuple[Ints, int]]
    ) -> Iterator[Floats]:
        """By domain, for each level: that is each group's domain (or -1), and their number.

        `z` is weight × completed value, and `cells` are the rows of `imputations` at `positions`.
        """
        sums = sums_by(self.part, z)
        means = sums / self.records
        deviations = means[self.part]
        deviations -= z
        squares = sums_by(self.part, np.square(deviations, out=deviations))
        del deviations
        lacking = (self.weight[positions] * spread_left_out(cells)) ** 2
        lacking = sums_by(self.part[positions], lacking, len(sums))
        for domain_of_group, domains in levels:
            pair, domain, stratum = _crossed(
                domain_of_group[self.group] + 1, self.stratum, len(self.sampled)
            )
            n, inside = self.sampled[stratum], sums_by(pair, self.records)
            centre = np.where(n > 1, sums_by(pair, sums) / n, 0.0)
            spread = sums_by(pair, squares + self.records * (means - centre[pair]) ** 2)
            spread += (n - inside) * centre**2  # the stratum's records outside the domain
            variance = spread * n / np.maximum(n - 1, 1) + sums_by(pair, lacking)
            yield sums_by(domain, self.unsampled[stratum] * variance, domains + 1)[1:]


def sampling_errors(census: Census, target: str, positions: Ints, cells: pa.Table) -> Floats:
    """For each domain of every level; NaN in a census."""
    if census.weight is None:
        return np.full(len(census.domain_codes), np.nan)
    blocks = np.repeat(np.arange(census.block_count, dtype=np.int32), np.diff(census.bounds))
    sample = Sample.of(census.weight, census.stratum, blocks)
    z = census.amounts[target].copy()
    z[positions] = cells["value"].to_numpy()
    z[np.isnan(z)] = 0
    z *= census.weight
    levels = [(level.of_block, len(level.codes)) for level in census.levels]
    variances: Floats = np.concatenate([*sample.variances(z, positions, cells, levels)])
    return np.sqrt(variances)
