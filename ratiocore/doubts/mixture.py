"""Which of a table's largest sizes are a thousand times too large, from the sizes alone.

Beyond a threshold, the logarithms of the sizes are a mixture of

    true sizes      with a hazard of a + b × excess: Pareto's law if b = 0, and otherwise a tail
                    that thins out as a lognormal one does
    unit errors     a share of all the table's sizes, moved up by log 1000

The three unknowns are not estimated, but averaged over. So where the sizes cannot decide, the doubt
stays. A short tail follows its law best, but many errors would fill it and pass for true sizes. So
each share is held against none on the shortest of several tails that it would not fill.
"""

from typing import NamedTuple

import numpy as np

from ratiocore.arrays import Flags, Floats, Ints

TAIL, FEWEST, MOST = 0.05, 30, 500
"""The shortest tail is this share of the sizes, within these limits. None is over half of them."""
TOO_FEW = 8
"""A shorter tail tells nothing."""
LONGER, FULL = 4, 0.6
"""Each tail is so many times as long as the last, and is full once this share of it is wrong."""
SLOPES = np.geomspace(0.3, 4, 18)
"""The values of a, as multiples of what the median excess suggests."""
BENDS = np.array([0, 0.03, 0.06, 0.12, 0.25, 0.5, 1])
"""Those of b / a². Pareto's law is as likely as all the others together."""
RATES = np.concatenate([[0], np.geomspace(1e-4, 0.05, 11), np.linspace(0.08, 0.44, 10)])
"""The shares of sizes that are wrong."""
USUAL_RATE, RATE_SPREAD = 0.002, 2.0
"""If any are, their share is lognormal, with this median and this deviation of its logarithm."""
BINS, BANDWIDTH = 70, 0.4
"""Sizes are counted in so many bins to a factor of 1,000, and smoothed by a normal kernel."""
BIN = np.log(1000) / BINS


class _Errors(NamedTuple):
    """The expected number of wrong sizes in each bin, by rate."""

    centres: Floats
    counts: Floats

    @classmethod
    def among(cls, logs: Floats) -> "_Errors":
        kernel = np.exp(-((np.arange(-BINS, BINS + 1) * BIN / BANDWIDTH) ** 2) / 2)
        start = logs.min()
        seen = np.convolve(np.bincount(((logs - start) / BIN).astype(int)), kernel / kernel.sum())
        seen = np.append(seen, np.zeros(BINS))
        # Each bin has right sizes, and the errors of the right ones a thousand times smaller.
        counts, odds = np.zeros((len(RATES), len(seen))), RATES / (1 - RATES)
        for high in range(BINS, len(seen)):
            counts[:, high] = odds * np.maximum(seen[high - BINS] - counts[:, high - BINS], 0)
        return cls(start + (np.arange(len(seen)) - BINS + 0.5) * BIN, counts)

    def at(self, rates: Ints) -> "_Errors":
        return _Errors(self.centres, self.counts[rates])

    def density(self, logs: Floats) -> Floats:
        return np.array([np.interp(logs, self.centres, row) / BIN for row in self.counts])

    def beyond(self, threshold: float) -> Floats:
        return np.asarray(self.counts[:, self.centres > threshold].sum(axis=1))


def _weigh_tail(
    logs: Floats, may_be_wrong: Flags, threshold: float, length: int, errors: _Errors
) -> tuple[Floats, Floats]:
    """By rate: the log likelihood of these of a tail's `length` sizes, and that each is wrong."""
    excess = logs - threshold
    a = (SLOPES * np.log(2) / max(np.median(excess), 0.05))[:, None, None, None]
    b = BENDS[:, None, None] * a**2  # slopes × bends × rates × sizes
    true = (a + b * excess) * np.exp(-a * excess - b * excess**2 / 2)
    wrong = errors.density(logs) * may_be_wrong / length
    filled = errors.beyond(threshold)[:, None] * may_be_wrong / length
    either = wrong + np.maximum(1 - filled, 0) * true + 1e-300
    # A rate that would more than fill the tail pays for the errors that are not there.
    fit = np.log(either).sum(axis=-1) - np.maximum(filled - 1, 0).sum(axis=-1)
    fit += np.log(np.where(BENDS > 0, 1 / (len(BENDS) - 1), 1))[:, None]
    by_rate = np.logaddexp.reduce(fit.reshape(-1, len(wrong)))
    return by_rate, np.einsum("abr,abrs->rs", np.exp(fit - by_rate), wrong / either)


def _prior(odds: float) -> Floats:
    """Of each rate, beside 1 for none."""
    logs = np.log(RATES[1:] / USUAL_RATE)
    shares = np.exp(-((logs / RATE_SPREAD) ** 2) / 2) * np.gradient(logs)
    return np.append(1, odds * shares / shares.sum())


def _lengths(count: int) -> list[int]:
    lengths = [min(int(np.clip(TAIL * count, FEWEST, MOST)), count // 2)]
    while 0 < lengths[-1] < count // 2:
        lengths.append(min(LONGER * lengths[-1], count // 2))
    return lengths


def unit_errors_among(sizes: Floats, may_be_wrong: Flags, odds: float) -> tuple[Ints, Floats]:
    """Where the largest of the positive `sizes` stand, and the probability that each is wrong.

    `odds` are the prior ones that the table has any such error.
    """
    logs, lengths = np.log(sizes), _lengths(len(sizes))
    if lengths[0] < TOO_FEW:
        return np.empty(0, int), np.empty(0)
    errors, in_order = _Errors.among(logs), np.sort(logs)
    thresholds = np.unique(in_order[-1 - np.array(lengths)])[::-1]
    largest, chances = np.empty(0, int), np.empty((len(RATES), 0))
    evidence, rates = np.zeros(len(RATES)), np.arange(len(RATES))  # for each rate against none
    for threshold in thresholds:
        tail = np.flatnonzero(logs > threshold)
        if len(tail) < TOO_FEW:
            continue
        # No law fits exactly, and more sizes than MOST would take its misfit for errors.
        some, own = tail[:: -(-len(tail) // MOST)], errors.at(rates)
        fit, by_rate = _weigh_tail(logs[some], may_be_wrong[some], threshold, len(tail), own)
        evidence[rates] = fit - fit[0]
        if not len(largest):
            largest, chances = some, by_rate
        # The rates that fill this tail are judged anew on the next.
        rates = np.append(0, rates[own.beyond(threshold) > FULL * len(tail)])
        if len(rates) == 1:
            break
    weights = evidence + np.log(_prior(odds))
    return largest, np.einsum("r,rs->s", np.exp(weights - np.logaddexp.reduce(weights)), chances)
