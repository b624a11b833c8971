"""Converts the slices of a plain file. At any value that needs more care, it gives up.

DuckDB takes several times as long to store a text as a number, however short the text is. So a
record's codes of the classification are stored as one number, that of its block; and where many
columns only pass through, they are stored joined, in packs. The view `records` undoes both.
"""

from collections.abc import Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from ratioflow.intake.database import literal
from ratioflow.intake.load.amounts import LARGEST, SURE_DIGITS
from ratioflow.intake.load.codes import BLOCK
from ratioflow.intake.sources.plain import BETWEEN
from ratioflow.intake.sources.table import GAPS, NotPlainError

PACK = 16
"""Columns in a pack. To read one of them takes splitting all."""
MOST_BLOCKS, LONGEST_CODE = 100_000, 20
"""The view `records` holds the codes of all blocks, and every query on it reads them."""
WIDEST = ord("~") - ord(" ")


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


def _joined(texts: Sequence[pa.ChunkedArray]) -> pa.ChunkedArray:
    return pc.binary_join_element_wise(*texts, BETWEEN, null_handling="replace")


class Blocks:
    """Numbers the combinations of some columns' texts, in the order in which they turn up."""

    def __init__(self) -> None:
        self.joined = pa.array([], pa.string())

    def number(self, texts: Sequence[pa.ChunkedArray]) -> pa.ChunkedArray:
        joined = _joined(texts)
        numbers = pc.index_in(joined, self.joined)
        if not numbers.null_count:
            return numbers
        new = pc.unique(joined.filter(numbers.is_null()))
        self.joined = pa.concat_arrays([self.joined, new])
        parts = pc.list_flatten(pc.split_pattern(new, BETWEEN))
        too_long = pc.max(pc.binary_length(parts)).as_py() > LONGEST_CODE
        if len(self.joined) > MOST_BLOCKS or too_long:
            raise NotPlainError
        return pc.index_in(joined, self.joined)

    def table(self, names: Sequence[str]) -> pa.Table:
        """Each block's texts, in the order of their numbers."""
        parts = pc.split_pattern(self.joined, BETWEEN)
        return pa.table({name: pc.list_element(parts, n) for n, name in enumerate(names)})


def in_packs(columns: Sequence[str]) -> dict[str, Sequence[str]]:
    """By the name under which each is stored. A few columns are not worth packing."""
    starts = range(0, len(columns), PACK) if len(columns) >= PACK else ()
    return {f"pack{n}": columns[start : start + PACK] for n, start in enumerate(starts)}


def converted(
    texts: Mapping[str, pa.ChunkedArray],
    amounts: Sequence[str],
    packs: Mapping[str, Sequence[str]],
    classifying: Sequence[str],
    blocks: Blocks,
) -> pa.Table:
    columns = {**texts, **{amount: plain_amounts(texts[amount]) for amount in amounts}}
    for pack, members in packs.items():
        columns[pack] = _joined([columns.pop(member) for member in members])
    if classifying:
        columns[BLOCK] = blocks.number([columns.pop(code) for code in classifying])
    return pa.table(columns)


def unpacked(table: str, packs: Mapping[str, Sequence[str]]) -> tuple[str, dict[str, str]]:
    """A source that splits each pack of a stored table once, and SQL over it for each member."""
    splits = "".join(f", string_split({p}, {literal(BETWEEN)}) AS {p}_split" for p in packs)
    members = {
        member: f"nullif({pack}_split[{place}], '')"
        for pack, own in packs.items()
        for place, member in enumerate(own, 1)
    }
    return f"(SELECT rowid, *{splits} FROM {table})" if packs else table, members


def by_block(codes: Sequence[str | None]) -> str:
    """SQL for a record's code, which it cuts out of a text that has every block's.

    A join would not keep the records in order, and DuckDB builds a list anew for each few of them.
    It finds a place at once only in ASCII, so other codes are written in hexadecimal.
    """
    is_ascii = all(code.isascii() for code in codes if code)
    texts = [(code if is_ascii else code.encode().hex()) if code else "" for code in codes]
    if (width := max(map(len, texts))) > WIDEST:
        raise NotPlainError
    lengths = literal("".join(chr(ord(" ") + len(text)) for text in texts))
    length = f"ascii(substr({lengths}, {BLOCK} + 1, 1)) - {ord(' ')}"
    if not all(texts):
        length = f"nullif({length}, 0)"
    elif width == min(map(len, texts)):
        length = str(width)
    padded = literal("".join(text.ljust(width) for text in texts))
    text = f"substr({padded}, {BLOCK} * {width} + 1, {length})"
    return text if is_ascii else f"decode(unhex({text}))"
