"""One column of the sample, and what its own values show."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from ratiocore.arrays import Flags, Floats, Ints
from ratioflow.intake.sources.table import key

YEAR = r"(?:1[89]|20)\d\d"
MONTH = r"(?:0[1-9]|1[0-2])"
TIME = re.compile(
    rf"""{YEAR}(?:{MONTH}(?:[0-3]\d)?)?                 # 2024, 202403, 20240331
    | {YEAR}[-/.年]\d\d?(?:[-/.月]\d\d?.*|月)?          # 2024-03, 2024-03-31 00:00
    | {YEAR}[-/\ ]?[a-z]\d\d? | [a-z]\d[-/\ ]?{YEAR}    # 2024Q1, T1 2024
    | (?:\d\d?[-/.]){{1,2}}{YEAR}(?:\ .*)?              # 31.03.2024
    | [^\W\d]{{2,9}}[-\ ]?{YEAR} | {YEAR}[-/]{YEAR}     # Mar 2024, FY2024, 2023/2024""",
    re.VERBOSE | re.IGNORECASE,
)


@dataclass(frozen=True, eq=False)
class Sampled:
    name: str
    texts: Sequence[str]
    """Its different values."""
    numbers: Floats
    """What each of them is as an amount; NaN for words."""
    which: Ints
    """Each record's value, as a place in `texts`; -1 for a gap."""
    title: str = ""
    """What SPSS, Stata or SAS calls the column,"""
    labels: Mapping[float, str] = field(default_factory=dict)
    """and some of its numbers."""

    def called(self, words: re.Pattern[str]) -> bool:
        name = re.sub("(?<=[a-z])(?=[A-Z])", " ", self.name)
        return bool(words.search(key(f"{name} {self.title}")))

    def without(self, dropped: Flags) -> Self:
        """With gaps in place of the flagged `texts`."""
        places = np.append(np.where(dropped, -1, np.cumsum(~dropped) - 1), -1)
        texts = [text for text, gone in zip(self.texts, dropped, strict=True) if not gone]
        return replace(self, texts=texts, numbers=self.numbers[~dropped], which=places[self.which])

    def prefix(self, length: int) -> Self:
        """The first characters of each code. A shorter code has none."""
        texts, places = np.unique([text[:length] for text in self.texts], return_inverse=True)
        which = np.append(places, -1)[self.which]
        cut = replace(self, texts=texts.tolist(), numbers=np.full(len(texts), np.nan), which=which)
        return cut.without(np.char.str_len(texts) < length)

    @cached_property
    def values(self) -> Floats:
        """Each record's amount."""
        return np.append(self.numbers, np.nan)[self.which]

    @cached_property
    def reported(self) -> Floats:
        return self.values[~np.isnan(self.values)]

    @cached_property
    def counts(self) -> Ints:
        """The records that have each of `texts`."""
        return np.bincount(self.which[self.which >= 0], minlength=len(self.texts))

    @property
    def distinct(self) -> int:
        return len(self.texts)

    @property
    def gaps(self) -> int:
        return len(self.values) - len(self.reported)

    @property
    def filled(self) -> float:
        """The share of records with a value of any kind."""
        return float((self.which >= 0).mean())

    @property
    def repeats(self) -> float:
        """Records to a distinct value."""
        return int(self.counts.sum()) / max(self.distinct, 1)

    def share(self, pattern: str | re.Pattern[str]) -> float:
        """The share of the distinct values that look like this, judged by up to a hundred."""
        texts = self.texts[:: self.distinct // 100 + 1]
        return sum(bool(re.fullmatch(pattern, text)) for text in texts) / max(len(texts), 1)

    @cached_property
    def numeric(self) -> bool:
        """Numbers, perhaps with a few symbols for gaps, and no code with leading zeros."""
        words = np.isnan(self.numbers)
        few_words = len(self.reported) > 2 * self.counts[words].sum()
        few_kinds = words.sum() <= 3 and (~words).sum() >= 20
        return bool(few_words or few_kinds) and self.share(r"0\d+") <= 0.01

    @property
    def whole(self) -> bool:
        return bool((self.reported % 1 == 0).all())

    @cached_property
    def one_width(self) -> bool:
        """Digits alone, nearly always as many."""
        widths = np.bincount([len(text) for text in self.texts], self.counts, 1)
        return self.share(r"\d+") > 0.9 and bool(widths.max() >= 0.98 * widths.sum())

    @cached_property
    def is_time(self) -> bool:
        return self.share(TIME) > 0.9

    @cached_property
    def decimals(self) -> int | None:
        """The decimals to which nearly all its amounts are given; None if over three."""
        for decimals in range(4):
            rounded = np.isclose(self.reported, self.reported.round(decimals), 1e-14, 1e-9)
            if rounded.sum() >= 0.99 * len(rounded):
                return decimals
        return None


def combined(columns: Iterable[Sampled]) -> Ints:
    """A number from 0 up for each combination of the columns' values."""
    numbers: Ints = np.zeros(1, int)
    for column in columns:
        pairs = numbers * (column.distinct + 1) + column.which + 1
        numbers = np.unique(pairs, return_inverse=True)[1]
    return numbers


def in_commonest(groups: Ints, values: Ints) -> int:
    """How many records have the commonest value of their group."""
    width = int(values.max(initial=0)) + 1
    pairs, counts = np.unique(groups * width + values, return_counts=True)
    most = np.zeros(int(groups.max(initial=0)) + 1, int)
    np.maximum.at(most, pairs // width, counts)
    return int(most.sum())


def ranks(values: Floats) -> Floats:
    """Ranks with mean 0 and variance 1, which no wrong value moves far. NaN stays."""
    known, result = np.isfinite(values), np.full(len(values), np.nan)
    if known.any():
        _, which, counts = np.unique(values[known], return_inverse=True, return_counts=True)
        middle = (np.cumsum(counts) - counts / 2)[which]
        result[known] = (middle - middle.mean()) / (middle.std() or 1)
    return result
