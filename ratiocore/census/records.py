"""The records, arranged so that domains can be walked quickly and in one fixed order.

A leaf is a combination of codes, one for each level. Records are sorted by leaf and then by a hash
of the id, so a leaf is one stretch of *positions*, a domain is a list of leaves, and no sum depends
on the order of the extract's *rows*. Domains are numbered across all levels, coarsest first.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ratiocore.arrays import Flags, Floats, Ints
from ratiocore.census.ids import Keys, as_text, hash_ids, order_by_key
from ratiocore.census.nesting import is_named, nested_codes
from ratiocore.compiled import kernel
from ratiocore.errors import InputError, suggestion
from ratiocore.settings import ALL


@dataclass(frozen=True)
class Level:
    name: str
    codes: list[str]  # sorted; the level's own domains are numbered by their place here
    of_leaf: Ints  # each leaf's place in `codes`, or -1 where it has no code
    first: int  # the census-wide number of the level's first domain

    @property
    def domains(self) -> slice:
        return slice(self.first, self.first + len(self.codes))

    @cached_property
    def members(self) -> tuple[Ints, Ints]:
        """(leaves, starts): domain d has the leaves `leaves[starts[d] : starts[d + 1]]`."""
        leaves = np.argsort(self.of_leaf, kind="stable")
        return leaves, np.searchsorted(self.of_leaf[leaves], np.arange(len(self.codes) + 1))


@dataclass(frozen=True)
class Census:
    levels: list[Level]  # `all` first
    bounds: Ints  # leaf k has the positions bounds[k] to bounds[k + 1]
    rows: Ints  # the extract's row at each position
    keys: Keys
    amounts: Mapping[str, Floats] = field(default_factory=dict)  # NaN is a gap
    weight: Floats | None = None
    barred: dict[str, Ints] = field(default_factory=dict)  # positions that may not donate a column

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def leaf_count(self) -> int:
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
        """Each leaf's finest domain."""
        return self.finest_where(np.ones(len(self.domain_codes), bool))

    @cached_property
    def parents(self) -> Ints:
        """The domain above most of each domain's records, at the nearest level that has one."""
        parents, sizes = np.full(len(self.domain_codes), -1), np.diff(self.bounds)
        for above, level in combinations(self.levels, 2):
            coded = (above.of_leaf >= 0) & (level.of_leaf >= 0)
            pairs = level.of_leaf[coded] * len(above.codes) + above.of_leaf[coded]
            distinct, pair = np.unique(pairs, return_inverse=True)
            domain, parent = np.divmod(distinct, len(above.codes))
            order = np.lexsort((-np.bincount(pair, sizes[coded]), domain))
            commonest = order[np.unique(domain[order], return_index=True)[1]]
            parents[level.first + domain[commonest]] = above.first + parent[commonest]
        return parents

    def finest_where(self, usable: Flags) -> Ints:
        """Each leaf's finest domain among the usable, or -1. `usable` may end after any level."""
        found = np.full(self.leaf_count, -1)
        for level in self.levels:
            if level.domains.stop <= len(usable):
                takes = np.append(usable[level.domains], False)[level.of_leaf]
                found[takes] = level.first + level.of_leaf[takes]
        return found

    def label(self, domain: int) -> str:
        return f"{self.levels[self.domain_levels[domain]].name}:{self.domain_codes[domain]}"

    def leaves_under(self, label: str) -> Flags:
        """The leaves of the domain LEVEL:CODE."""
        name, _, code = label.partition(":")
        levels = {level.name: level for level in self.levels}
        if name not in levels:
            hint = suggestion(name, levels)
            raise InputError(f"'{label}' names no level. Write a domain as LEVEL:CODE. {hint}")
        level = levels[name]
        named = [is_named(domain, code) for domain in level.codes]
        if not any(named):
            hint = suggestion(code, level.codes)
            raise InputError(f"Level {name} has no domain '{code}'. {hint}")
        return np.asarray(np.append(named, False)[level.of_leaf])

    def domains_named(self, label: str) -> Ints:
        """LEVEL:CODE is one domain, unless the code stands under several parents."""
        leaves = self.leaves_under(label)
        level = next(level for level in self.levels if level.name == label.partition(":")[0])
        return level.first + np.unique(level.of_leaf[leaves])

    def leaf_of(self, positions: Ints) -> Ints:
        """The leaf of each position. The positions must be sorted."""
        counts = np.diff(np.searchsorted(positions, self.bounds))
        return np.repeat(np.arange(self.leaf_count), counts)

    def heads(self, most: int) -> tuple["Census", Ints]:
        """A census of each leaf's first records, without amounts; and their positions here."""
        sizes = np.minimum(np.diff(self.bounds), most)
        bounds = np.append(0, np.cumsum(sizes))
        positions = np.arange(bounds[-1]) + np.repeat(self.bounds[:-1] - bounds[:-1], sizes)
        return Census(self.levels, bounds, self.rows[positions], self.keys[positions]), positions

    def positions_of(self, rows: Ints | slice) -> Ints:
        """Where the extract's rows stand, in the order given."""
        positions = np.empty_like(self.rows)
        _invert(self.rows, positions)
        return positions[rows]

    def donated(self, column: str) -> Floats:
        """A column without the values that may not donate."""
        values = self.amounts[column]
        if column in self.barred:
            values = values.copy()
            values[self.barred[column]] = np.nan
        return values

    def weighted(self, values: Any, positions: Ints | slice) -> Floats:
        return values if self.weight is None else values * self.weight[positions]

    def roll_up(self, by_leaf: Floats | Ints | Flags) -> Floats:
        """Add a figure for each leaf into one for each domain of every level."""
        sums = [np.bincount(lv.of_leaf + 1, by_leaf, len(lv.codes) + 1)[1:] for lv in self.levels]
        return np.concatenate(sums).astype(float)

    def roll_up_cells(self, leaves: Ints, values: Floats | Flags) -> Floats:
        """The same for a figure of each cell, given each cell's leaf."""
        return self.roll_up(np.bincount(leaves, values, self.leaf_count))


def _encode(column: pd.Series) -> tuple[Ints, list[str]]:
    """Number the codes in sorted order; -1 is missing."""
    numbers, distinct = pd.factorize(column)
    renumbered, codes = pd.factorize(as_text(distinct).to_pandas(), sort=True)
    return np.append(renumbered, -1).astype(np.int32)[numbers], list(codes)


@kernel
def _invert(rows: Ints, positions: Ints) -> None:
    for position, row in enumerate(rows):
        positions[row] = position


@kernel
def _leaf_bounds(leaf: Ints, leaves: int) -> Ints:
    bounds = np.zeros(leaves + 1, np.int64)
    for number in leaf:
        bounds[number + 1] += 1
    return np.cumsum(bounds)


@kernel
def _group_by_leaf(order: Ints, leaf: Ints, keys: Keys, census: tuple[Ints, Ints, Keys]) -> None:
    """A counting sort, which keeps the order within each leaf."""
    free, rows, placed_keys = census[0].copy(), census[1], census[2]
    for start in range(0, len(order), 4096):
        some = order[start : start + 4096]
        leaves, own_keys = leaf[some], keys[some]  # fetched together, their cache misses overlap
        for i in range(len(some)):
            rows[free[leaves[i]]], placed_keys[free[leaves[i]]] = some[i], own_keys[i]
            free[leaves[i]] += 1


def classify(records: int, columns: Iterable[tuple[str, pd.Series]]) -> tuple[Ints, list[Level]]:
    """Each row's leaf, and the levels. `columns` are names with their codes, coarsest first."""
    leaf = np.zeros(records, np.int32)
    levels = [Level(ALL, [ALL], np.zeros(1, np.int64), 0)]
    for name, column in columns:
        numbers, codes = _encode(column)
        width = len(codes) + 1
        split, pairs = pd.factorize(leaf.astype(np.int64) * width + numbers + 1, sort=True)
        leaf = split.astype(np.int32)
        levels = [Level(lv.name, lv.codes, lv.of_leaf[pairs // width], lv.first) for lv in levels]
        levels.append(Level(name, codes, pairs % width - 1, levels[-1].domains.stop))
    return leaf, levels


def nest(leaf: Ints, levels: list[Level]) -> tuple[Ints, list[Level]]:
    """The result of `classify`, with the codes that several parents share told apart."""
    codes = pd.DataFrame(
        {lv.name: pd.Series([*lv.codes, None], dtype="str").array[lv.of_leaf] for lv in levels[1:]}
    )
    if len(levels) < 3 or (nested := nested_codes(codes, np.bincount(leaf))).equals(codes):
        return leaf, levels
    renumbered, levels = classify(len(nested), nested.items())
    return renumbered[leaf], levels


def sort_ids(ids: pa.ChunkedArray) -> tuple[Keys, Ints]:
    """Each row's key, and the rows in order of key."""
    keys = hash_ids(ids)
    return keys, order_by_key(keys, ids)


def arrange(keys: Keys, order: Ints, leaf: Ints, levels: list[Level]) -> Census:
    """A census with no amounts yet, from the results of `sort_ids` and `classify`."""
    bounds = _leaf_bounds(leaf, len(levels[0].of_leaf))
    arrays = bounds, np.empty(len(keys), np.int32), np.empty_like(keys)
    _group_by_leaf(order, leaf, keys, arrays)
    return Census(levels, *arrays)
