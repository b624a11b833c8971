"""The census as the run believes it to be.

A census's own amounts are those that get delivered. Where one is probably wrong, or is a gap that
the rules determine, a stand-in is believed in its place. The papers' plain ratios see none.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from ratiocore.arrays import Flags, Floats
from ratiocore.census.records import Census, StandIns


def _with(values: Floats, stand_ins: StandIns) -> Floats:
    values = values.copy()
    values[stand_ins.positions] = stand_ins.values
    return values


@dataclass(frozen=True)
class _Believed(Mapping[str, Floats]):
    """Amounts with their stand-ins. A column is copied when it is first read."""

    amounts: Mapping[str, Floats]
    stand_ins: Mapping[str, StandIns]
    copies: dict[str, Floats] = field(default_factory=dict)

    def __getitem__(self, name: str) -> Floats:
        if name not in self.stand_ins:
            return self.amounts[name]
        if name not in self.copies:
            self.copies[name] = _with(self.amounts[name], self.stand_ins[name])
        return self.copies[name]

    def __contains__(self, name: object) -> bool:
        return name in self.amounts

    def __iter__(self) -> Iterator[str]:
        return iter(self.amounts)

    def __len__(self) -> int:
        return len(self.amounts)


def _barring(census: Census, stand_ins: Mapping[str, StandIns]) -> Census:
    barred = dict(census.barred)
    for name, (positions, _) in stand_ins.items():
        barred[name] = np.concatenate([barred[name], positions]) if name in barred else positions
    weight = census.weight
    if weight is not None and census.weight_name in stand_ins:
        weight = _with(weight, stand_ins[census.weight_name])
    return replace(census, barred=barred, weight=weight, likely={}, deduced={})


def screened(census: Census) -> Census:
    """For fitting: no value that is probably wrong donates."""
    return _barring(census, census.likely)


def believed(census: Census, blocks: Flags | None = None, but: str | None = None) -> Census:
    """For predicting: with the stand-ins of those blocks, or of all, in every column but one."""
    stand_ins = {}
    for name in dict.fromkeys([*census.likely, *census.deduced]):
        both = [each[name] for each in (census.likely, census.deduced) if name in each]
        positions, values = (np.concatenate(parts) for parts in zip(*both, strict=True))
        own = slice(None) if blocks is None else blocks[census.block_of(positions)]
        if len(positions[own]):
            stand_ins[name] = StandIns(positions[own], values[own])
    amounts = _Believed(census.amounts, {n: each for n, each in stand_ins.items() if n != but})
    return replace(_barring(census, stand_ins), amounts=amounts)
