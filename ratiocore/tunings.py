"""Which settings hold in which domain, once a rule's overrides are applied."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ratiocore.arrays import Flags, Floats, Ints
from ratiocore.census.records import Census
from ratiocore.errors import InputError
from ratiocore.methods import method_named
from ratiocore.methods.method import Method
from ratiocore.settings import Override, Rule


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


def _covered(census: Census, rule: Rule, override: Override) -> Flags:
    try:
        return census.leaves_under(override.domain)
    except InputError as error:
        raise InputError(
            f"The override of '{rule.target}' for {override.domain} covers no record. Mend it, or "
            f"take it out of the configuration. {error}"
        ) from None


def tunings_of(census: Census, rule: Rule) -> Tunings:
    """An override holds for its domain and all below it, until a finer one changes the same key."""
    variants = [rule]
    of_leaf = np.zeros(census.leaf_count, np.int64)
    of_domain = np.zeros(len(census.domain_codes), np.int64)
    covered = [(override, _covered(census, rule, override)) for override in rule.override]
    for level in census.levels if covered else ():
        of_domain[level.domains] = of_domain[census.parents[level.domains]]
        for override, leaves in covered:
            if override.domain.partition(":")[0] == level.name:
                domains = census.domains_named(override.domain)
                for inherited in np.union1d(of_leaf[leaves], of_domain[domains]):
                    of_leaf[leaves & (of_leaf == inherited)] = len(variants)
                    of_domain[domains[of_domain[domains] == inherited]] = len(variants)
                    variants.append(variants[inherited].overridden(override))
    return Tunings(variants, of_leaf, of_domain)
