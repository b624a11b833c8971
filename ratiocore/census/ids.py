"""Ids as text, and the hash that orders records and draws folds."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ratiocore.arrays import Floats, Ints
from ratiocore.compiled import kernel, on_all_cores
from ratiocore.errors import InputError, some
from ratiocore.names import BETWEEN_PARTS

Keys = NDArray[np.uint64]
IDS_AT_ONCE = 250_000


def _whole(values: pd.Series | pd.Index) -> bool:
    numbers = values.to_numpy(float)
    return bool((abs(numbers) < 2**63).all() and (numbers % 1 == 0).all())


def _unfloated(value: object) -> object:
    return str(int(value)) if isinstance(value, float) and value.is_integer() else value


def as_text(values: pd.Series | pd.Index) -> pa.ChunkedArray:
    """Ids or codes as they would stand in a file: 7 and 7.0 are "7"; blank is missing."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        values = values.astype(object).infer_objects()
    if isinstance(values.dtype, pd.IntervalDtype):
        values = values.astype(object)
    if pd.api.types.is_float_dtype(values) and _whole(values.dropna()):
        values = values.astype("Int64")
    if values.dtype == object:
        if pd.api.types.infer_dtype(values) != "string":
            values = pd.Series([*map(_unfloated, values)], dtype=object)
        values = values.astype("str")
    text = pa.chunked_array(pa.table({"text": values})["text"]).cast(pa.large_string())
    if pd.api.types.is_numeric_dtype(values):
        return text
    text = pc.utf8_trim_whitespace(text)
    blank = pc.equal(text, "")
    return pc.if_else(blank, None, text) if pc.any(blank).as_py() else text


def join_ids(parts: Sequence[pa.ChunkedArray]) -> pa.ChunkedArray:
    """One id from the texts of one or more columns, such as F001+2; missing if a part is.

    A + or \\ within a part gets a \\ before it, so that different parts never give the same id.
    """
    if len(parts) == 1:
        return parts[0]
    escaped = [part.cast(pa.large_string()) for part in parts]
    for sign in ("\\", BETWEEN_PARTS):
        escaped = [pc.replace_substring(part, sign, f"\\{sign}") for part in escaped]
    return pc.binary_join_element_wise(*escaped, pa.scalar(BETWEEN_PARTS, pa.large_string()))


@kernel
def _mixed(key: Any) -> Any:
    """The finaliser of SplitMix64: every bit of the input reaches every bit of the output."""
    key = (key ^ (key >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    key = (key ^ (key >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return key ^ (key >> np.uint64(31))


@kernel
def _hash_texts(data: NDArray[np.uint8], offsets: Ints, keys: Keys) -> None:
    for i in range(len(keys)):
        key = np.uint64(0xCBF29CE484222325)  # FNV-1a
        for byte in data[offsets[i] : offsets[i + 1]]:
            key = (key ^ np.uint64(byte)) * np.uint64(0x100000001B3)
        keys[i] = _mixed(key)


def hash_ids(ids: pa.ChunkedArray) -> Keys:
    if ids.null_count:
        raise InputError(f"{ids.null_count:,} records have no id. Give each record one.")
    keys = np.empty(len(ids), np.uint64)

    def hash_some(done: int) -> None:
        for chunk in ids.slice(done, IDS_AT_ONCE).chunks:
            _, offsets, data = (wide := chunk.cast(pa.large_string())).buffers()
            starts, text = np.frombuffer(offsets, np.int64), np.frombuffer(data, np.uint8)
            starts.flags.writeable = text.flags.writeable = False
            _hash_texts(text, starts[wide.offset :], keys[done : done + len(chunk)])
            done += len(chunk)

    on_all_cores(hash_some, range(0, len(ids), IDS_AT_ONCE))
    return keys


def order_by_key(keys: Keys, ids: pa.ChunkedArray) -> Ints:
    """Rows in order of their keys, and of their ids where two keys collide. Refuses repeats."""
    # Sorting each key's high bits with the row packed below them is far quicker than argsort.
    bits = np.uint64(len(keys).bit_length())
    packed = keys >> bits
    packed <<= bits
    packed |= np.arange(len(keys), dtype=np.uint32)
    packed.sort()
    order = packed.astype(np.uint32)
    order &= np.uint32(2 ** int(bits) - 1)
    packed >>= bits
    ties = np.flatnonzero(packed[1:] == packed[:-1])
    if len(ties):
        places = np.union1d(ties, ties + 1)
        rows = order[places]
        tied = pd.DataFrame({"key": keys[rows], "id": ids.take(rows).to_pandas(), "row": rows})
        if len(repeated := tied.loc[tied.duplicated("id", keep=False), "row"]):
            raise InputError(f"Ids repeat, in rows {some(sorted(repeated))}. Keep one record each.")
        order[places] = tied.sort_values(["key", "id"])["row"]
    return order


@kernel
def _draws(keys: Keys, salt: Any) -> Floats:
    draws = np.empty(len(keys))
    for i in range(len(keys)):
        draws[i] = (_mixed(keys[i] ^ _mixed(salt)) >> np.uint64(11)) / 2.0**53
    return draws


def uniform(keys: Keys, seed: int) -> Floats:
    """A draw from [0, 1) for each record, which depends only on its id and the seed."""
    return _draws(keys, np.uint64((seed + 1) * 0x9E3779B97F4A7C15 % 2**64))
