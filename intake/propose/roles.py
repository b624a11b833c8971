"""Tells ids, codes and amounts apart, and finds the codes that nest, from a sample of records."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from ratioflow.intake.database import Connection
from ratioflow.intake.load.amounts import Amount, with_steps
from ratioflow.intake.load.header import Columns
from ratioflow.intake.load.loader import scanning
from ratioflow.intake.sources.table import Column, Table, key, trimmed

SAMPLE_ROWS = 20_000
SAMPLE_CELLS = 1_000_000


def _words(words: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])({words.replace(' ', '|')})(?![a-z])")


ID = _words("id ident identifier key no nr number serial ein siren siret duns abn 番号")
INDUSTRY = _words("levels? industry nace sic jsic isic naics anzsic sbi sector activity 産業 分類")
OTHER_CODE = _words(
    "region state prefecture province county city municipality zip postcode area "
    "size legal form year period month date 都道府県 地域"
)
CODE = _words("code class group division section type category stratum コード")
WEIGHT = _words("weight wgt prob probability")
HEADCOUNT = _words("employees? employment emp staff workers persons fte 従業者")


@dataclass(frozen=True)
class Sample:
    """Some values of one column, as text."""

    name: str
    values: Sequence[str | None]
    numbers: int
    """How many of them can be read as amounts,"""
    words: int
    """and how many can be read neither as amounts nor as gaps."""
    labelled: Collection[str]
    """The numbers to which SPSS or Stata gives labels."""

    def called(self, words: re.Pattern[str]) -> bool:
        return bool(words.search(key(re.sub("(?<=[a-z])(?=[A-Z])", " ", self.name))))

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(value for value in self.values if value is not None)

    @property
    def repeats(self) -> float:
        """Records to a distinct value."""
        return self.counts.total() / max(len(self.counts), 1)

    @property
    def one_width(self) -> bool:
        return len(set(map(len, self.counts))) == 1 and all(map(str.isdigit, self.counts))

    @property
    def numeric(self) -> bool:
        padded = sum(bool(re.fullmatch(r"0\d+", value)) for value in self.counts)
        return self.numbers > 2 * self.words and padded <= len(self.counts) / 100

    @property
    def is_code(self) -> bool:
        if any(map(self.called, (INDUSTRY, OTHER_CODE, CODE))) and self.repeats >= 2:
            return True
        if sum(value in self.labelled for value in self.counts) > len(self.counts) / 2:
            return True
        if self.numeric:
            return self.one_width and self.repeats >= 10 and not self.called(HEADCOUNT)
        return self.repeats >= 3

    @property
    def is_amount(self) -> bool:
        label = self.called(ID) and self.one_width
        return self.numeric and not (self.is_code or label or self.called(WEIGHT))


def sample(connection: Connection, table: Table, columns: Columns) -> list[Sample]:
    """The same records every time, from all over the file."""
    texts = ", ".join(trimmed(column.text) for column in columns.values())
    size = min(SAMPLE_ROWS, SAMPLE_CELLS // len(columns))

    def draw(table: Table) -> None:
        connection.execute(
            f"CREATE TEMP TABLE sample AS SELECT cells FROM (SELECT [{texts}] AS cells "
            f"FROM {table.source}) ORDER BY hash(cells) LIMIT {size}"
        )

    scanning(table, draw)
    rows = [cells for (cells,) in connection.execute("FROM sample").fetchall()]
    cells = f"(SELECT unnest(cells) AS cell, unnest(range({len(columns)})) AS n FROM sample)"
    point, comma = (Amount(Column("", "cell"), a, mark, ()) for a, mark in ("p.", "c,"))
    number = f"coalesce({point.value}, {comma.value})"
    counted = connection.execute(
        f"SELECT count({number}), count_if({number} IS NULL AND {point.original} IS NOT NULL) "
        f"FROM {with_steps(cells, [point, comma])} GROUP BY n ORDER BY n"
    ).fetchall()
    return [
        Sample(name, [row[n] for row in rows], numbers, words, _labelled(columns[name]))
        for n, (name, (numbers, words)) in enumerate(zip(columns, counted, strict=False))
    ]


def _labelled(column: Column) -> set[str]:
    return {str(value).removesuffix(".0") for value in column.labels}


def choose_id(samples: Sequence[Sample]) -> Sample | None:
    """A column with a value of its own for each record; or nearly, if it is named like an id."""

    def merit(column: Sample) -> int:
        share = len(column.counts) / len(column.values)
        whole = all(map(str.isdigit, column.counts))
        if column.called(ID) and share > 0.9 and (whole or not column.numeric):
            return 3 + (column.one_width or not whole or column is samples[0])
        if share < 1:
            return 0
        if column.numeric:
            return 2 * (column.one_width or (whole and column is samples[0]))
        return 1 if any(" " in value for value in column.counts) else 2  # a name is a poor id

    best = max(samples, key=merit)
    return best if merit(best) else None


def _nests(fine: Sample, coarse: Sample) -> bool:
    """Whether nearly every record lies under the usual parent of its fine code."""
    pairs = Counter(pair for pair in zip(fine.values, coarse.values, strict=True) if all(pair))
    usual: dict[str | None, int] = {}
    for (code, _), count in pairs.most_common():
        usual.setdefault(code, count)
    return len(fine.counts) > len(coarse.counts) and sum(usual.values()) > 0.98 * pairs.total()


def choose_levels(codes: Sequence[Sample]) -> list[Sample]:
    """The chain of nesting codes, coarsest first, that is most like a classification."""

    def merit(chain: list[Sample]) -> tuple[int, int]:
        named = sum(code.called(INDUSTRY) - code.called(OTHER_CODE) for code in chain)
        return named, len(chain)

    chains: list[list[Sample]] = []
    for code in sorted(codes, key=lambda code: len(code.counts)):
        above = [chain for chain in chains if _nests(code, chain[-1])]
        chains.append(max([[code], *([*chain, code] for chain in above)], key=merit))
    return max(chains, key=merit, default=[])


def prefixes(code: Sample) -> list[int]:
    """The lengths at which a lone industry code, such as 4711 or 47.11, gives coarser levels."""
    width = Counter(map(len, code.counts.elements())).most_common(1)[0][0]
    if not code.called(INDUSTRY) or not all(re.search(r"\d", value) for value in code.counts):
        return []
    sizes = [len({value[:n] for value in code.counts}) for n in range(width)]
    return [
        n
        for n in range(2, width)
        if 1 < sizes[n] < len(code.counts) and (n == 2 or sizes[n] > sizes[n - 1])
    ]
