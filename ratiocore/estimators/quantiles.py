"""Quantiles in linear time. Those that take no `scratch` reorder the array that they are given."""

import numpy as np

from ratiocore.arrays import Floats, Ints
from ratiocore.compiled import kernel

SAMPLE = 24

BINS, BITS_IN_A_BIN = 1024, 46
"""A positive double's bits rise with its value. Without the last 46, they count 64 to an octave."""
NO_SIGN = 2**63 - 1


@kernel
def _partition(values: Floats, limit: float) -> int:
    """Move the values below `limit` to the front and count them, with no branch to mispredict."""
    below = np.uint64(0)
    for i in range(len(values)):
        value = values[i]
        values[i] = values[below]
        values[below] = value
        below += np.uint64(value < limit)
    return np.int64(below)  # type: ignore[return-value]


@kernel
def _pivot(values: Floats, rank: int, seed: int) -> float:
    """A value a little to the middle of `rank`, so that most of the others can be set aside."""
    n = len(values)
    if n < 8 * SAMPLE:
        a, b, c = values[seed % n], values[(seed >> 5) % n], values[(seed >> 11) % n]
        return float(max(min(a, b), min(max(a, b), c)))
    size = SAMPLE if n < 256 * SAMPLE else 8 * SAMPLE
    stride = n // size
    for i in range(size):  # an insertion sort of a sample, into the front of the array
        value, j = values[i * stride + seed % stride], i
        values[i * stride + seed % stride] = values[i]
        while j > 0 and values[j - 1] > value:
            values[j], j = values[j - 1], j - 1
        values[j] = value
    share = rank / n
    margin = 0.5 + np.sqrt(size * share * (1 - share))
    return float(values[int(size * share + (margin if share < 0.5 else -margin))])


@kernel
def select(values: Floats, rank: int) -> float:
    """The value of that 0-based rank, which ends up in its sorted place."""
    seed = len(values)
    while len(values) > 1:
        seed = (seed * 48271 + 11) % 1099511627689
        pivot = _pivot(values, rank, seed)
        split = _partition(values, pivot)
        if rank < split:
            values = values[:split]
            continue
        if split == 0:  # the pivot is the least value: set all its ties aside
            split = _partition(values, np.nextafter(pivot, np.inf))
            if rank < split or split == 0:
                return pivot
        values, rank = values[split:], rank - split
    return float(values[0])


@kernel
def at_rank(values: Floats, rank: float) -> float:
    """Interpolate between two ranks, as R's default quantile (type 7) does."""
    whole = int(rank)
    low = select(values, whole)
    if rank == whole:
        return low
    high = select(values[whole + 1 :], np.int64(0))  # type: ignore[arg-type]
    return low + (high - low) * (rank - whole)


@kernel
def median(values: Floats) -> float:
    return at_rank(values, (len(values) - 1) / 2) if len(values) else np.nan


@kernel
def weighted_median(values: Floats, weights: Floats | None, scratch: Floats) -> float:
    """The value with half of the weight on each side. Only `scratch` is reordered."""
    ordered = scratch[: len(values)]
    for i in range(len(values)):
        ordered[i] = values[i]
    if weights is None:
        return median(ordered)
    low, high = 0, len(values) - 1
    while low < high:
        middle = (low + high) // 2
        value = select(ordered, middle)
        balance = 0.0
        for i in range(len(values)):
            balance += weights[i] if values[i] <= value else -weights[i]
        if balance == 0:
            following = np.inf
            for other in values:
                following = min(following, other) if other > value else following
            return (value + following) / 2
        low, high = (low, middle) if balance > 0 else (middle + 1, high)
    return select(ordered, low)


@kernel
def count_nonzero(values: Floats) -> int:
    count = 0
    for i in range(len(values)):
        count += values[i] != 0
    return count


@kernel
def _bin(bits: int, first: int) -> np.uint64:
    return np.uint64(min(max(((bits & NO_SIGN) >> BITS_IN_A_BIN) - first, 0), BINS - 1))


@kernel
def _shortlist(values: Floats, ranks: Ints, scratch: Floats) -> tuple[Floats, Ints]:
    """Some of the |values|, which hold those of these ranks; and the ranks among them.

    A histogram shows which bins hold the ranks. It is centred on the largest of three values.
    """
    if len(values) < BINS // 4:
        return np.abs(values), ranks
    bits, counts = values.view(np.int64), np.zeros(BINS, np.int64)
    centre = max(bits[0] & NO_SIGN, bits[len(bits) // 2] & NO_SIGN, bits[-1] & NO_SIGN)
    first = (centre >> BITS_IN_A_BIN) - BINS // 2
    for i in range(len(bits)):
        counts[_bin(bits[i], first)] += 1
    ends, wanted = np.cumsum(counts), np.zeros(BINS, np.uint64)
    holders = np.searchsorted(ends, ranks, side="right")
    wanted[holders] = 1
    n = np.uint64(0)
    for i in range(len(bits)):
        taken = wanted[_bin(bits[i], first)]
        scratch[n] = abs(values[i])
        n += taken
    counts[holders] = 0
    return scratch[:n], ranks - np.cumsum(counts)[holders]


@kernel
def sizes_at(values: Floats, skipped: int, ranks: Floats, scratch: Floats) -> Floats:
    """As `at_rank` of the |values| without the `skipped` smallest. `scratch` may be `values`."""
    below, above = np.floor(ranks).astype(np.int64), np.ceil(ranks).astype(np.int64)
    sizes, places = _shortlist(values, skipped + np.concatenate((below, above)), scratch)
    found = np.empty(len(ranks))
    for k in range(len(ranks)):
        low = select(sizes, places[k])
        found[k] = low
        if above[k] > below[k]:
            found[k] += (sizes[places[k] + 1 :].min() - low) * (ranks[k] - below[k])
    return found


@kernel
def quartiles_of_sizes(values: Floats, skipped: int, scratch: Floats) -> tuple[float, float]:
    last = len(values) - skipped - 1
    q1, q3 = sizes_at(values, skipped, np.array([0.25 * last, 0.75 * last]), scratch)
    return q1, q3
