"""What `auto` knows of a record: an estimate from each amount, and the scale of the answer."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ratiocore.arrays import Flags, Floats, Ints
from ratiocore.census.pooling import FOLDS, pooled_means
from ratiocore.census.records import Census
from ratiocore.names import PREVIOUS

PARENT_DONORS = 50.0  # a parent domain's ratio counts as this many of a domain's own donors
TRAIT_DONORS = 10.0  # the same for the figures that only tell domains apart
UNIT_ERROR = 100.0  # an amount this many times off is taken to be keyed wrongly
LARGEST_SHARE = 2.5  # in the blend, no estimate counts for more than this × the scale
LARGEST_LOG = 2.5  # nor is any taken to be further from the scale than this, in logarithms
NOT_POSITIVE = -20.0  # stands for the logarithm of 0


@dataclass(frozen=True)
class MissingPattern:
    """The amounts that some gaps have. The first leads, and is positive."""

    target: str
    amounts: tuple[str, ...]
    signed: bool
    idle: tuple[str, ...] = ()  # better predictors than the lead, but 0 or negative in these gaps

    @property
    def lead(self) -> str:
        return self.amounts[0]

    @property
    def earlier(self) -> str | None:
        """Last period's value of the target, where it is known and does not lead."""
        return name if (name := PREVIOUS + self.target) in self.amounts[1:] else None

    @cached_property
    def paired(self) -> list[str]:
        """The predictors that are known in both periods."""
        return [name for name in self.amounts if self.earlier and PREVIOUS + name in self.amounts]

    @cached_property
    def others(self) -> list[str]:
        """The predictors after the lead."""
        of_pairs = [self.earlier, *(PREVIOUS + name for name in self.paired)]
        return [name for name in self.amounts[1:] if name not in of_pairs]


@dataclass(frozen=True)
class Businesses:
    amounts: Mapping[str, Floats]
    blocks: Ints
    folds: Ints  # a donor sees domain figures made without its fold; a gap sees those of all
    alike: Flags  # whether it really lacks what the pattern's gaps lack, as a new business does

    def at(self, places: Ints) -> "Businesses":
        amounts = {name: values[places] for name, values in self.amounts.items()}
        return Businesses(amounts, self.blocks[places], self.folds[places], self.alike[places])


def _positive(values: Floats) -> Floats:
    return np.where(values > 0, values, np.nan)


def _log(values: Floats) -> Floats:
    return np.log(values, out=np.full(len(values), NOT_POSITIVE), where=values > 0)


def _sources(pattern: MissingPattern, amounts: Mapping[str, Floats]) -> dict[str, Floats]:
    """The amounts to which the target may be in proportion. NaN where one says nothing."""
    sources = {name: _positive(amounts[name]) for name in (pattern.lead, *pattern.others)}
    if pattern.earlier:
        earlier = amounts[pattern.earlier]
        sources[pattern.earlier] = earlier if pattern.signed else np.maximum(earlier, 0.0)
        for name in pattern.paired:
            growth = _positive(amounts[name]) / _positive(amounts[PREVIOUS + name])
            sources[f"{pattern.earlier}/{name}"] = sources[pattern.earlier] * growth
    return sources


def _pooled_ratios(census: Census, donors: Businesses, ratios: Floats, weights: Floats) -> Floats:
    """Huber's mean of log |y/x| by fold and block."""
    known = np.flatnonzero(ratios > 0)
    if not len(known):
        return np.ones((FOLDS + 1, census.block_count))
    logs, blocks, folds = np.log(ratios[known]), donors.blocks[known], donors.folds[known]
    distance = np.abs(logs - np.median(logs))
    for _ in range(2):
        sound = distance <= max(np.log(UNIT_ERROR), distance.min())
        bend = 2 * np.mean(distance[sound]) + 1e-9
        huber = weights[known] * sound * bend / np.maximum(distance, bend)
        means = pooled_means(census, blocks, folds, logs, huber, PARENT_DONORS)
        distance = np.abs(logs - means[folds, blocks])
    return np.asarray(np.exp(means))


@dataclass(frozen=True)
class Pools:
    """What the donors say of each domain, by fold and block."""

    ratios: dict[str, Floats]  # the typical |y| over each source
    traits: dict[str, Floats]  # what else sets a domain apart
    unit: float  # a typical value of the lead's estimate
    sizes: tuple[float, float]  # the range of log(estimate / unit) that the donors cover well

    @cached_property
    def overall(self) -> dict[str, float]:
        """Each source's ratio in the median block."""
        return {name: float(np.median(table)) for name, table in self.ratios.items()}

    @classmethod
    def of(
        cls, census: Census, pattern: MissingPattern, donors: Businesses, design: Floats
    ) -> "Pools":
        y, x = donors.amounts[pattern.target], donors.amounts[pattern.lead]
        weights = design * np.sqrt(np.minimum(x / np.quantile(x, 0.95), 1.0))
        weights /= weights.mean()
        ratios = {
            name: _pooled_ratios(census, donors, np.abs(y) / _positive(np.abs(source)), weights)
            for name, source in _sources(pattern, donors.amounts).items()
        }
        estimate = x * ratios[pattern.lead][donors.folds, donors.blocks]
        low, unit, high = np.quantile(estimate, [0.02, 0.5, 0.98])
        mean = partial(pooled_means, census, donors.blocks, donors.folds)
        traits = {
            "zeros": mean(1 - np.sign(y), weights, PARENT_DONORS),  # a negative y counts twice
            "size": mean(np.log(estimate / unit), design / design.mean(), TRAIT_DONORS),
            "error": mean(np.minimum(np.abs(y / estimate - 1), 1.0), weights, TRAIT_DONORS),
        }
        return cls(ratios, traits, unit, (np.log(low / unit), np.log(high / unit)))


class Inputs:
    """The records as the blend and the trees see them. No input depends on the amounts' units."""

    def __init__(self, pattern: MissingPattern, pools: Pools, records: Businesses) -> None:
        self.pattern, self.pools, self.records = pattern, pools, records
        self.x = records.amounts[pattern.lead]
        estimates = {
            name: source * self._of_domain(pools.ratios[name])
            for name, source in _sources(pattern, records.amounts).items()
        }
        self.first = estimates.pop(pattern.lead)
        self.others = {name: estimates.pop(name) for name in pattern.others}
        self.earlier, self.scale = estimates, self.first
        if pattern.earlier:
            self._weigh_last_period(pattern.earlier)

    def _of_domain(self, table: Floats) -> Floats:
        return np.asarray(table[self.records.folds, self.records.blocks])

    def _overall(self, name: str) -> Floats:
        """The estimate from the whole table's ratio, which keeps the domains' differences."""
        return np.asarray(self.records.amounts[name] * self.pools.overall[name])

    def _weigh_last_period(self, name: str) -> None:
        """Add last period's margin, drop a value in the wrong unit, and let it set the scale."""
        amounts, lead = self.records.amounts, self.pattern.lead
        trend, own = self.earlier[name], self.earlier.get(f"{name}/{lead}", self.first)
        for x in self.pattern.paired:
            change = (amounts[x] - amounts[PREVIOUS + x]) * self._of_domain(self.pools.ratios[x])
            self.earlier[f"margin on {x}"] = amounts[name] + change
        largest = np.fmax.reduce([self.first, *self.others.values()])
        wrong = np.abs(trend) > 3 * UNIT_ERROR * largest
        self.earlier = {key: np.where(wrong, np.nan, v) for key, v in self.earlier.items()}
        middle = np.median([self.first, np.abs(trend), np.abs(own)], axis=0)
        self.scale = np.where(wrong | np.isnan(middle), self.first, middle)
        self.scale = np.maximum(self.scale, 0.05 * self.first)

    @cached_property
    def size(self) -> Floats:
        """The scale, unless every other amount says that the business is far smaller."""
        witnesses = [*self.others.values(), *map(np.abs, self.earlier.values())]
        if not witnesses:
            return self.scale
        return np.asarray(np.fmin(self.scale, 20 * _positive(np.fmax.reduce(witnesses))))

    @cached_property
    def terms(self) -> dict[tuple[str, str], Floats]:
        """The blend's terms, by step and name. With the scale, each is an amount."""
        least = -LARGEST_SHARE if self.pattern.signed else 0.0

        def pull(estimate: Floats) -> Floats:
            return np.nan_to_num(np.clip(estimate / self.scale, least, LARGEST_SHARE) - 1)

        size = np.clip(np.log(self.scale / self.pools.unit), *self.pools.sizes)
        largeness = size / max(self.pools.sizes[1], 1.0) - 0.5
        terms = {
            ("pooling", "constant"): np.ones(len(self.x)),
            ("pooling", "size"): size,
            ("pooling", "domain's zeros"): self._of_domain(self.pools.traits["zeros"]),
            ("pooling", "lacks the same amounts"): self.records.alike.astype(float),
            ("pooling", "overall ratio"): pull(self._overall(self.pattern.lead)),
        }
        for name, estimate in self.others.items():
            terms["other predictors", name] = toward = pull(estimate)
            terms["other predictors", f"{name} at the overall ratio"] = pull(self._overall(name))
            if not self.earlier:
                log = np.clip(np.log(estimate / self.scale), -LARGEST_LOG, LARGEST_LOG)
                terms["other predictors", f"log of {name}"] = np.nan_to_num(log)
                terms["other predictors", f"{name} by size"] = toward * largeness
            terms["other predictors", f"{name} is not positive"] = np.isnan(estimate).astype(float)
        if self.earlier:
            terms["last period", self.pattern.lead] = pull(self.first)
            terms |= {("last period", name): pull(e) for name, e in self.earlier.items()}
        return terms

    def features(self, blended: Floats) -> dict[str, Floats]:
        """What the trees may split on."""
        amounts, pattern, pools, overall = (
            self.records.amounts,
            self.pattern,
            self.pools,
            self._overall,
        )
        features = {
            "size": _log(self.first / pools.unit),
            "lead": _log(overall(pattern.lead) / pools.unit),
            "domain's ratio": _log(self.first / overall(pattern.lead)),
            "lacks the same amounts": self.records.alike.astype(float),
            "blend": blended / self.first,
        }
        features |= {f"domain's {name}": self._of_domain(t) for name, t in pools.traits.items()}
        features["size in the domain"] = features["size"] - features["domain's size"]
        for before, name in zip([pattern.lead, *pattern.others], pattern.others, strict=False):
            ratio = self._of_domain(pools.ratios[name])
            features[f"domain's ratio to {name}"] = ratio / pools.overall[name]
            features[f"{name} by domain"] = _log(self.others[name] / self.first)
            for base in dict.fromkeys([pattern.lead, before]):
                features[f"{name} over {base}"] = _log(overall(name) / _positive(overall(base)))
        features |= {name: estimate / self.first for name, estimate in self.earlier.items()}
        features |= {f"{name} over the scale": e / self.scale for name, e in self.earlier.items()}
        for name in pattern.paired:
            features[f"growth of {name}"] = amounts[name] / _positive(amounts[PREVIOUS + name])
        return features
