"""A target's plain ratios in every domain, each fitted with the settings that hold there."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ratiocore.arrays import Flags, Floats, Ints, Rows
from ratiocore.census.beliefs import believed, screened
from ratiocore.census.donors import pair_of
from ratiocore.census.records import Census
from ratiocore.classification import Level
from ratiocore.estimators.fits import blank_fits, count_left_out
from ratiocore.methods.contract import Donors, Method
from ratiocore.methods.ratio import Ratio, Ratios
from ratiocore.methods.zero_rule import zero_reach
from ratiocore.settings.by_domain import SettingsByDomain
from ratiocore.settings.target import Target


def _with_counts(limits: Rows, donors: Donors) -> Rows:
    """Count the barred donors among the excluded, and the reporters whose predictor is 0."""
    census, target = donors.census, donors.target
    for predictor, fits in zip(donors.predictors, limits, strict=True):
        by_block = count_left_out(pair_of(census, target, predictor), census.bounds)
        barred, reporters, zeros = (census.roll_up(n)[donors.domains].astype(int) for n in by_block)
        fits["donors"] += barred
        fits["excluded"] += barred
        fits["zero_x_reporters"], fits["zero_x_zeros"] = reporters, zeros
    return limits


class Recalled(NamedTuple):
    """The finished fits that an earlier run has for some domains."""

    known: Flags  # by domain
    fits: Rows  # a row for each predictor, and a column for each domain; blank if not known


@dataclass(frozen=True)
class ConfiguredTarget:
    """One target of a census, with the method that each variant of its settings asks for."""

    census: Census
    target: Target
    settings: SettingsByDomain
    methods: list[Method]
    recalled: Recalled | None = field(default=None, kw_only=True)

    @cached_property
    def _screened(self) -> Census:
        return screened(self.census)

    def _seen_by(self, method: Method) -> Census:
        return self._screened if method.takes_doubts else self.census

    def _by_variant(self, level: Level, limits: Rows) -> Iterator[tuple[Ints, Ratio, Donors]]:
        variants = self.settings.of_domain[level.domains]
        if self.recalled:
            variants = np.where(self.recalled.known[level.domains], -1, variants)
        for variant in np.unique(variants[variants >= 0]):
            places, method = np.flatnonzero(variants == variant), self.methods[variant]
            whose = self._seen_by(method), self.settings.variants[variant], self.target.predictors
            donors = Donors(*whose, level.first + places, limits.take(places, axis=1))
            yield places, Ratio(method.summary, method.ratio), donors

    def exclude(self, level: Level) -> Rows:
        """By predictor and domain of the level: the limits for donors, and the counts of them."""
        limits = blank_fits(len(self.target.predictors), len(level.codes))
        if self.recalled:
            limits[:] = self.recalled.fits[:, level.domains]
        for places, ratio, donors in self._by_variant(level, limits):
            limits[:, places] = _with_counts(ratio.limits(donors), donors)
        return limits

    def fit(self, level: Level, limits: Rows) -> Rows:
        """The same rows with the ratios, which are fitted within those limits."""
        fitted = np.array(limits)
        for places, ratio, donors in self._by_variant(level, limits):
            fitted[:, places] = ratio.fit(donors).fits
        return fitted

    def with_fits(self, by_level: Sequence[Rows]) -> "TargetFits":
        fits = np.concatenate(by_level, axis=1)
        reach = zero_reach(self._seen_by(self.methods[0]), self.target)
        return TargetFits(self.census, self.target, self.settings, self.methods, fits, reach)

    def fit_every_level(self) -> "TargetFits":
        return self.with_fits([self.fit(lv, self.exclude(lv)) for lv in self.census.levels])


@dataclass(frozen=True)
class TargetFits(ConfiguredTarget):
    """With its ratios, from the level `all` down to some level."""

    fits: Rows  # a row for each predictor, and a column for each domain
    zero_reach: Floats

    @property
    def ratios(self) -> Ratios:
        return Ratios(self.target.predictors, self.fits)

    @property
    def levels(self) -> list[Level]:
        return [level for level in self.census.levels if level.domains.stop <= self.fits.shape[1]]

    def down_to(self, level: Level) -> "TargetFits":
        """As it would be, had the classification no finer level."""
        return replace(self, fits=self.fits[:, : level.domains.stop].copy())

    def believing(self) -> "TargetFits":
        """The same fits, over the records as their methods are to see them."""
        blocks = np.array([method.takes_doubts for method in self.methods])[self.settings.of_block]
        return replace(self, census=believed(self.census, blocks, but=self.target.name))

    def only(self, positions: Ints) -> "TargetFits":
        """The same fits, over the predictors of the records at some sorted positions."""
        return replace(self, census=self.census.part(positions, self.target.predictors))

    def hiding(self, columns: Iterable[str]) -> "TargetFits":
        """The same fits, over records that lack these amounts."""
        hidden = dict.fromkeys(columns, np.full(len(self.census), np.nan))
        return replace(self, census=self.census.with_amounts(hidden))
