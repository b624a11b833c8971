"""From ids and codes to a census: records sorted by their codes, then by a hash of the id."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa

from ratiocore.arrays import Floats, Ints
from ratiocore.census.ids import Keys, as_text, hash_ids, order_by_key
from ratiocore.census.nesting import nested_codes
from ratiocore.census.records import Census
from ratiocore.classification import Level
from ratiocore.compiled import kernel, on_all_cores
from ratiocore.names import ALL
from ratiocore.settings.conditions import plain


def _encode(column: pd.Series) -> tuple[Ints, list[str]]:
    """Number the codes in sorted order; -1 is missing."""
    numbers, distinct = pd.factorize(column)
    renumbered, codes = pd.factorize(as_text(distinct).to_pandas(), sort=True)
    return np.append(renumbered, -1).astype(np.int32)[numbers], list(codes)


@kernel
def _block_bounds(block: Ints, blocks: int) -> Ints:
    bounds = np.zeros(blocks + 1, np.int64)
    for number in block:
        bounds[number + 1] += 1
    return np.cumsum(bounds)


@kernel
def _group_by_block(order: Ints, block: Ints, keys: Keys, census: tuple[Ints, Ints, Keys]) -> None:
    """A counting sort, which keeps the order within each block."""
    free, rows, placed_keys = census[0].copy(), census[1], census[2]
    for start in range(0, len(order), 4096):
        some = order[start : start + 4096]
        blocks, own_keys = block[some], keys[some]  # fetched together, their cache misses overlap
        for i in range(len(some)):
            rows[free[blocks[i]]], placed_keys[free[blocks[i]]] = some[i], own_keys[i]
            free[blocks[i]] += 1


@kernel
def scatter(values: Floats, positions: Ints, out: Floats) -> None:
    """`out[positions] = values`, without NumPy's check of each position."""
    for i in range(len(values)):
        out[np.uint64(positions[i])] = values[i]


def classify(records: int, columns: Iterable[tuple[str, pd.Series]]) -> tuple[Ints, list[Level]]:
    """Each row's block, and the levels. `columns` are names with their codes, coarsest first."""
    encoded = on_all_cores(lambda named: (named[0], *_encode(named[1])), columns)
    key, keys = np.zeros(records, np.int64), 1  # a number whose digits are a row's codes
    for _, numbers, codes in encoded:
        if keys * (len(codes) + 1) >= 2**62:
            key, distinct = pd.factorize(key, sort=True)
            keys = len(distinct)
        key *= len(codes) + 1
        key += numbers
        keys *= len(codes) + 1
    block, distinct = pd.factorize(key, sort=True, size_hint=1024)
    member = np.zeros(len(distinct), np.int64)
    member[block] = np.arange(records)
    levels = [Level(ALL, [ALL], np.zeros(len(member), np.int64), 0)]
    for name, numbers, codes in encoded:
        levels.append(Level(name, codes, numbers[member].astype(np.int64), levels[-1].domains.stop))
    return block.astype(np.int32), levels


def nest(block: Ints, levels: list[Level]) -> tuple[Ints, list[Level]]:
    """The result of `classify`, with the codes that several parents share told apart."""
    codes = pd.DataFrame(
        {lv.name: pd.Series([*lv.codes, None], dtype="str").array[lv.of_block] for lv in levels[1:]}
    )
    if len(levels) < 3 or (nested := nested_codes(codes, np.bincount(block))).equals(codes):
        return block, levels
    renumbered, levels = classify(len(nested), nested.items())
    return renumbered[block], levels


def sort_ids(ids: pa.ChunkedArray) -> tuple[Keys, Ints]:
    """Each row's key, and the rows in order of key."""
    keys = hash_ids(ids)
    return keys, order_by_key(keys, ids)


def arrange(keys: Keys, order: Ints, block: Ints, levels: list[Level]) -> Census:
    """A census with no amounts yet, from the results of `sort_ids` and `classify`."""
    bounds = _block_bounds(block, len(levels[0].of_block))
    arrays = bounds, np.empty(len(keys), np.int32), np.empty_like(keys)
    _group_by_block(order, block, keys, arrays)
    return Census(levels, *arrays)


def plain_texts(column: pd.Series, rows: Ints) -> pd.Categorical:
    """A column that a condition compares with text, at each position."""
    numbers, texts = _encode(column)
    merged, distinct = pd.factorize(pd.Index([plain(text) for text in texts], dtype="str"))
    return pd.Categorical.from_codes(np.append(merged, -1)[numbers[rows]], distinct)
