"""Converts the slices of a plain file. At any value that needs more care, it gives up.

DuckDB stores a text several times slower than a number, so a record's codes of the classification
are stored as one number, that of its block.
"""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from ratioflow.intake.database import literal
from ratioflow.intake.load.amounts import LARGEST, SURE_DIGITS
from ratioflow.intake.load.codes import BLOCK
from ratioflow.intake.sources.table import GAPS, NotPlainError

BETWEEN = "\x1f"
MOST_BLOCKS = 100_000
"""The view `records` lists the codes of all blocks, and every query on it reads that list."""


def plain_amounts(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    """Of short, bare numbers, and the usual words for a gap."""
    try:
        numbers = texts.cast(pa.float64())
    except pa.ArrowInvalid:
        numbers = pc.if_else(pc.is_in(texts, pa.array(GAPS)), None, texts).cast(pa.float64())
    short = pc.less_equal(pc.binary_length(texts), SURE_DIGITS)
    if not pc.all(pc.and_(short, pc.less(pc.abs(numbers), LARGEST)), min_count=0).as_py():
        raise NotPlainError
    return numbers


class Blocks:
    """Numbers the combinations of some columns' texts, in the order in which they turn up."""

    def __init__(self) -> None:
        self.joined = pa.array([], pa.string())

    def number(self, texts: Sequence[pa.ChunkedArray]) -> pa.ChunkedArray:
        joined = pc.binary_join_element_wise(*texts, BETWEEN, null_handling="replace")
        numbers = pc.index_in(joined, self.joined)
        if not numbers.null_count:
            return numbers
        new = pc.unique(joined.filter(numbers.is_null()))
        self.joined = pa.concat_arrays([self.joined, new])
        parts = pc.max(pc.count_substring(new, BETWEEN)).as_py() + 1
        if len(self.joined) > MOST_BLOCKS or parts > len(texts):
            raise NotPlainError
        return pc.index_in(joined, self.joined)

    def table(self, names: Sequence[str]) -> pa.Table:
        """Each block's texts, in the order of their numbers."""
        parts = pc.split_pattern(self.joined, BETWEEN)
        return pa.table({name: pc.list_element(parts, n) for n, name in enumerate(names)})


def by_block(codes: Sequence[str | None]) -> str:
    """SQL for a record's code, given each block's. Unlike a join, it keeps the records in order."""
    if any(BETWEEN in code for code in codes if code):
        raise NotPlainError
    listed = literal(BETWEEN.join(code or "" for code in codes))  # quicker to parse than a list
    code = f"string_split({listed}, {literal(BETWEEN)})"
    return f"{code}[{BLOCK} + 1]" if all(codes) else f"nullif({code}[{BLOCK} + 1], '')"
