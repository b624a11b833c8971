"""Finds the classification: the codes that explain why ratios differ between businesses."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ratiocore.arrays import Floats, Ints
from ratioflow.intake.propose import hints
from ratioflow.intake.propose.columns import Sampled, combined, in_commonest, ranks

SHRINKAGE = 5
"""A domain's mean counts half when it has this many other records."""
EXPLAINS = 0.01
NAMED = 0.05
"""What a name such as `industry` adds to the share that a code explains."""
WORTH_CROSSING = 0.1
IS_SIZE = 0.5


@dataclass(frozen=True)
class Level:
    code: Sampled
    prefix: int | None = None


@dataclass(frozen=True)
class Classification:
    levels: list[Level]
    """Coarsest first."""
    explained: float = 0
    """The share of the ratios' variation that the levels explain."""
    cross: Sampled | None = None
    """The code that explains most of the rest,"""
    gain: float = 0
    """and the share that it adds."""
    rejected: Sequence[Sampled] = ()
    """Where there are no levels, the codes that were tried."""


def find_levels(codes: Sequence[Sampled], ratios: Sequence[Floats], size: Floats) -> Classification:
    ranked = np.array([ranks(ratio) for ratio in ratios or [size]])
    least = max(EXPLAINS, 5 / ranked.shape[1])
    alone = {code: _explained([code.which], ranked) for code in codes}

    def merit(code: Sampled) -> float:
        named = NAMED * (code.called(hints.INDUSTRY) + code.called(hints.CLASSIFICATION))
        # A size class explains much, but the fits already follow size.
        sized = _explained([code.which], ranks(size)[None]) > IS_SIZE and code.distinct <= 12
        return max(alone[code], 0) / (4 if sized else 1) + named

    useful = [code for code in codes if alone[code] >= least or code.called(hints.INDUSTRY)]
    if not useful:
        return Classification([], rejected=codes)
    chain = [max(useful, key=merit)]
    for code in sorted(codes, key=merit, reverse=True):
        longer = sorted([*chain, code], key=lambda code: code.distinct)
        adds = code is not longer[-1] or code in useful
        if code not in chain and adds and all(map(_nests, longer[1:], longer)):
            chain = longer
    levels = [*_prefixes(chain, ranked, least), *map(Level, chain)]
    domains = [level.code.which for level in levels]
    explained = _explained(domains, ranked)
    gains = {
        code: _explained([*domains, combined([chain[-1], code])], ranked) - explained
        for code in codes
        if code not in chain and code.filled > 0.9
    }
    cross = max(gains, key=gains.__getitem__, default=None)
    if cross is None or gains[cross] < least:
        return Classification(levels, explained)
    return Classification(levels, explained, cross, gains[cross])


def _explained(levels: Sequence[Ints], ratios: Floats) -> float:
    """The share of the variance that goes when each record is predicted by its domains' others."""
    shares = []
    for ratio in ratios:
        known = np.isfinite(ratio)
        left = ratio[known]
        if not (before := np.square(left).sum()):
            continue
        for level in levels:
            domain = level[known] + 1
            others = np.bincount(domain)[domain] - 1
            mean = (np.bincount(domain, left)[domain] - left) / (others + SHRINKAGE)
            left = left - mean * (domain > 0)
        shares.append(1 - np.square(left).sum() / before)
    return float(np.mean(shares)) if shares else 0


def _nests(fine: Sampled, coarse: Sampled) -> bool:
    """Whether nearly every record lies under the usual parent of its fine code."""
    both = (fine.which >= 0) & (coarse.which >= 0)
    if fine.distinct <= coarse.distinct or both.mean() < 0.5:
        return False
    strays = both.sum() - in_commonest(fine.which[both], coarse.which[both])
    outside_largest = both.sum() - np.bincount(coarse.which[both]).max()
    return bool(strays <= 0.02 * outside_largest)


def _prefixes(chain: Sequence[Sampled], ratios: Floats, least: float) -> list[Level]:
    """The coarser levels that the first characters of a lone code, such as 47.11, give."""
    code = chain[0]
    if len(chain) > 1 or code.share(r"\S*\d.*") < 0.9:
        return []
    widths = Counter(len(re.split(r"\s", text)[0]) for text in code.texts)
    width, _ = widths.most_common(1)[0]
    # 111 may be 0111 without its zero, and would then be put with 1110.
    if code.numeric and code.whole and widths[width - 1] and not widths[width - 2]:
        return []
    found: list[Level] = []
    for length in range(2, min(width, 6)):
        cut = code.prefix(length)
        finer = (found[-1].code.distinct if found else 1) < cut.distinct < code.distinct
        if finer and (code.called(hints.INDUSTRY) or _explained([cut.which], ratios) >= least):
            found.append(Level(cut, length))
    return found
