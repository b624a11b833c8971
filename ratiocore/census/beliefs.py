"""The census as the run believes it to be.

A census's own amounts are those that get delivered. Where one is probably wrong, or is a gap that
the rules determine, a stand-in is believed in its place. The papers' plain ratios see none.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ratiocore.arrays import Flags
from ratiocore.census.records import Census
from ratiocore.census.stand_ins import StandIns, WithStandIns


def _barring(census: Census, stand_ins: Mapping[str, StandIns]) -> Census:
    barred = dict(census.barred)
    for name, (positions, _) in stand_ins.items():
        barred[name] = np.concatenate([barred[name], positions]) if name in barred else positions
    weight = census.weight
    if weight is not None and census.weight_name in stand_ins:
        weight = stand_ins[census.weight_name].put_in(weight)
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
        if blocks is not None and not blocks.all():
            own = census.in_blocks(blocks, positions)
            positions, values = positions[own], values[own]
        if len(positions):
            stand_ins[name] = StandIns(positions, values)
    amounts = WithStandIns(census.amounts, {n: each for n, each in stand_ins.items() if n != but})
    return replace(_barring(census, stand_ins), amounts=amounts)
