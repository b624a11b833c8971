"""Levels, their domains, and where each domain's records stand in the arrays.

A *block* is the records that share every code. Records are sorted by block, so a block is one
stretch of *positions*, and a domain is a list of blocks. Domains are numbered across all levels,
coarsest first.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import NamedTuple, cast

import numpy as np

from ratiocore.arrays import Flags, Floats, Ints
from ratiocore.compiled import kernel
from ratiocore.errors import InputError, suggestion
from ratiocore.names import names_domain


@dataclass(frozen=True)
class Level:
    name: str
    codes: list[str]  # sorted
    of_block: Ints  # each block's place in `codes`, or -1 where it has no code
    first: int  # the number of the level's first domain

    @property
    def domains(self) -> slice:
        return slice(self.first, self.first + len(self.codes))

    @cached_property
    def members(self) -> tuple[Ints, Ints]:
        """(blocks, starts): the code at place k has `blocks[starts[k] : starts[k + 1]]`."""
        blocks = np.argsort(self.of_block, kind="stable")
        return blocks, np.searchsorted(self.of_block[blocks], np.arange(len(self.codes) + 1))

    @cached_property
    def domain_of_block(self) -> Ints:
        """The number of each block's domain, or -1."""
        return np.where(self.of_block >= 0, self.first + self.of_block, -1).astype(np.int32)


class DomainWalk(NamedTuple):
    """Some domains of one level, in the form that a compiled loop takes."""

    places: Ints  # of the domains to visit, in the level's `codes`
    blocks: Ints  # these two are the level's `members`
    starts: Ints
    bounds: Ints
    largest: int  # records in the largest of the domains

    def space(self) -> Floats:
        """Two sets of rows for x, y, scratch and design weights. Only what is used takes memory."""
        return np.empty((8, self.largest))


@kernel
def _count_by_block(flags: Flags, bounds: Ints) -> Floats:
    counts = np.zeros(len(bounds) - 1)
    for block in range(len(counts)):
        counts[block] = np.count_nonzero(flags[bounds[block] : bounds[block + 1]])
    return counts


@dataclass(frozen=True)
class Classification:
    levels: list[Level]  # `all` first
    bounds: Ints  # block k has the positions bounds[k] to bounds[k + 1]

    def __len__(self) -> int:
        return int(self.bounds[-1])

    @property
    def block_count(self) -> int:
        return len(self.bounds) - 1

    @cached_property
    def domain_levels(self) -> Ints:
        """Each domain's place in `levels`."""
        return np.repeat(np.arange(len(self.levels)), [len(lv.codes) for lv in self.levels])

    @cached_property
    def domain_codes(self) -> list[str]:
        return [code for level in self.levels for code in level.codes]

    @cached_property
    def finest(self) -> Ints:
        """Each block's finest domain."""
        return self.finest_where(np.ones(len(self.domain_codes), bool))

    @cached_property
    def parents(self) -> Ints:
        """The domain above most of each domain's records, at the nearest level that has one."""
        parents, sizes = np.full(len(self.domain_codes), -1), np.diff(self.bounds)
        for above, level in combinations(self.levels, 2):
            coded = (above.of_block >= 0) & (level.of_block >= 0)
            pairs = level.of_block[coded] * len(above.codes) + above.of_block[coded]
            distinct, pair = np.unique(pairs, return_inverse=True)
            domain, parent = np.divmod(distinct, len(above.codes))
            order = np.lexsort((-np.bincount(pair, sizes[coded]), domain))
            commonest = order[np.unique(domain[order], return_index=True)[1]]
            parents[level.first + domain[commonest]] = above.first + parent[commonest]
        return parents

    def finest_where(self, usable: Flags) -> Ints:
        """Each block's finest domain among the usable, or -1. `usable` may end after any level."""
        found = np.full(self.block_count, -1)
        for level in self.levels:
            if level.domains.stop <= len(usable):
                takes = np.append(usable[level.domains], False)[level.of_block]
                found[takes] = level.first + level.of_block[takes]
        return found

    def label(self, domain: int) -> str:
        return f"{self.levels[self.domain_levels[domain]].name}:{self.domain_codes[domain]}"

    def level_of(self, domain: int) -> Level:
        return self.levels[int(self.domain_levels[domain])]

    def blocks_of(self, domain: int) -> Ints:
        level = self.level_of(domain)
        blocks, starts = level.members
        return blocks[starts[domain - level.first] : starts[domain - level.first + 1]]

    def domains_named(self, label: str) -> Ints:
        """LEVEL:CODE is one domain, unless the code stands under several parents."""
        name, _, code = label.partition(":")
        levels = {level.name: level for level in self.levels}
        if name not in levels:
            hint = suggestion(name, levels)
            raise InputError(f"'{label}' names no level. Write a domain as LEVEL:CODE. {hint}")
        codes = levels[name].codes
        ending = [(place, own) for place, own in enumerate(codes) if own.endswith(code)]
        places = [place for place, own in ending if names_domain(label, f"{name}:{own}")]
        if not places:
            raise InputError(f"Level {name} has no domain '{code}'. {suggestion(code, codes)}")
        return np.asarray(levels[name].first + np.array(places))

    def blocks_under(self, label: str) -> Flags:
        """Which blocks lie in the domain LEVEL:CODE."""
        domains = self.domains_named(label)
        return np.isin(self.level_of(domains[0]).domain_of_block, domains)

    def walk(self, level: Level, places: Ints) -> DomainWalk:
        sizes = np.bincount(level.of_block + 1, np.diff(self.bounds), len(level.codes) + 1)[1:]
        return DomainWalk(places, *level.members, self.bounds, int(sizes[places].max(initial=0)))

    def block_of(self, positions: Ints) -> Ints:
        """The block of each position. The positions must be sorted."""
        counts = np.diff(np.searchsorted(positions, self.bounds))
        return np.repeat(np.arange(self.block_count), counts)

    def in_blocks(self, blocks: Flags, positions: Ints) -> Flags:
        """Which of the positions lie in those blocks. They need not be sorted."""
        return blocks[np.searchsorted(self.bounds, positions, "right") - 1]

    def block_sums(self, values: Floats | Flags) -> Floats:
        """Add a figure for each record into one for each block."""
        if values.dtype == bool:  # NumPy would first make a number of each
            return _count_by_block(cast(Flags, values), self.bounds)
        sums, held = np.zeros(self.block_count), np.flatnonzero(np.diff(self.bounds))
        # reduceat would give an empty block its successor's first value.
        sums[held] = np.add.reduceat(values, self.bounds[held], dtype=float)
        return sums

    def domain_sums(self, values: Floats | Flags) -> Floats:
        """Add a figure for each record into one for each domain of every level."""
        return self.roll_up(self.block_sums(values))

    def roll_up(self, by_block: Floats | Ints | Flags) -> Floats:
        """Add a figure for each block into one for each domain of every level."""
        sums = [np.bincount(lv.of_block + 1, by_block, len(lv.codes) + 1)[1:] for lv in self.levels]
        return np.concatenate(sums).astype(float)

    def roll_up_cells(self, blocks: Ints, values: Floats | Flags) -> Floats:
        """The same for a figure of each cell, given each cell's block."""
        return self.roll_up(np.bincount(blocks, values, self.block_count))
