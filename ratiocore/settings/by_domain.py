"""Which settings hold in which domain, once a target's overrides are applied."""

from dataclasses import dataclass

import numpy as np

from ratiocore.arrays import Flags, Floats, Ints
from ratiocore.classification import Classification
from ratiocore.errors import InputError
from ratiocore.settings.target import Target


@dataclass(frozen=True)
class SettingsByDomain:
    """The distinct *variants* of a target's settings, the first being the target's own.

    A gap follows its block's variant, and a fit follows its domain's.
    """

    variants: list[Target]
    of_block: Ints
    of_domain: Ints

    def numbers(self, key: str) -> Floats:
        """A numeric setting of each variant; NaN where it is not set."""
        return np.array([getattr(variant, key) for variant in self.variants], float)


def _overridden_domains(classification: Classification, target: Target) -> Flags:
    overridden = np.zeros(len(classification.domain_codes), bool)
    for override in target.override:
        try:
            overridden[classification.domains_named(override.domain)] = True
        except InputError as error:
            raise InputError(
                f"The override of '{target.name}' for {override.domain} covers no record. Mend it, "
                f"or take it out of the configuration. {error}"
            ) from None
    return overridden


def settings_by_domain(classification: Classification, target: Target) -> SettingsByDomain:
    overridden = _overridden_domains(classification, target)
    of_block = np.zeros(classification.block_count, np.int64)
    of_domain = np.zeros(len(overridden), np.int64)
    paths: list[list[str]] = [[]]  # for each variant, the overridden domains that it lies in
    for level in classification.levels if overridden.any() else ():
        of_domain[level.domains] = of_domain[classification.parents[level.domains]]
        for domain in (level.first + np.flatnonzero(overridden[level.domains])).tolist():
            blocks = classification.blocks_of(domain)
            for inherited in np.union1d(of_block[blocks], of_domain[domain]):
                of_block[blocks[of_block[blocks] == inherited]] = len(paths)
                if of_domain[domain] == inherited:
                    of_domain[domain] = len(paths)
                paths.append([*paths[inherited], classification.label(domain)])
    return SettingsByDomain([target.within(path) for path in paths], of_block, of_domain)
