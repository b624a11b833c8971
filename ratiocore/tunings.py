"""Which settings hold in which domain, once a rule's overrides are applied."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .arrays import Floats, Ints
from .census import Census
from .methods import method_named
from .methods.method import Method
from .settings import Rule


@dataclass(frozen=True)
class Tunings:
    """A gap follows its leaf's variant of the rule, and a fit follows its domain's."""

    variants: list[Rule]
    of_leaf: Ints
    of_domain: Ints

    @cached_property
    def methods(self) -> list[Method]:
        return [method_named(variant.method).tuned(variant) for variant in self.variants]

    def setting(self, key: str) -> Floats:
        """A numeric setting of each variant; NaN where it is not set."""
        return np.array([getattr(variant, key) for variant in self.variants], float)


def tunings_of(census: Census, rule: Rule) -> Tunings:
    """An override holds for its domain and all below it, until a finer one changes the same key."""
    variants = [rule]
    of_leaf = np.zeros(census.leaf_count, np.int64)
    of_domain = []
    covered = [(override, census.leaves_under(override.domain)) for override in rule.override]
    for level in census.levels:
        for override, leaves in covered:
            if override.domain.partition(":")[0] == level.name:
                for inherited in np.unique(of_leaf[leaves]):
                    of_leaf[leaves & (of_leaf == inherited)] = len(variants)
                    variants.append(variants[inherited].overridden(override))
        members, starts = level.members
        of_domain.append(of_leaf[members[starts[:-1]]])
    return Tunings(variants, of_leaf, np.concatenate(of_domain))
