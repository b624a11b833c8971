"""The order in time of periods, however people write them."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

Order = tuple[int, ...]

MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
LONGEST_STEP = 6
"""Between bare numbers."""
AFTER_NEW_YEAR = 1000
"""Added to the number of a period below `year_starts`, which sorts it after the others."""
IN_A_YEAR = {
    r"m|mm|mo|mon|mth|months?|monat|maand|mois|mes|月|월": (12,),
    r"q|qtr|quarters?|quartal|kwartaal|trimestre|四半期": (4,),
    r"h|half|semest[er]+|halbjahr|半期": (2,),
    r"w|wk|weeks?|woche|semaine|週": (52, 53),
    r"waves?|rounds?|welle|vague": (),
}
"""How many of them a year has, by the word for the periods. Waves do not start again."""
IN_A_YEAR_IF_UNNAMED = (4, 12, 52, 53)
OWN_YEAR = r"fy|fiscal|financial|boekjaar|geschäftsjahr|exercice|年度"
"""Words for a year that need not start in January."""
STATE_THE_START = (
    "Under [extract], set `year_starts = 1` if the numbers rise with time; or the number of the "
    "year's first period, such as `year_starts = 4` for April to March."
)

YEAR = r"(?P<year>(?:19|20)\d\d)"
FISCAL_YEAR = rf"(?:fy ?)?{YEAR}(?:[/–-](?:19|20)?(?P<end>\d\d))?"
SHORT_YEAR = r"(?P<year>(?:19|20)?\d\d)"
PART = r"(?P<part>0?[1-9]|[1-4]\d|5[0-3])"
MONTH = r"(?P<part>0?[1-9]|1[0-2])"
DAY = r"(?P<day>0?[1-9]|[12]\d|3[01])"
NAME = r"(?P<name>[a-z]{3,9})\.?"
UNIT = r"(?P<unit>[mqhwtskp])"
GAP = r"[-/._ ]"
MIDNIGHT = r"(?:[ t]00:00(?::00(?:\.0+)?)?(?:z|[+-]\d\d(?::?\d\d)?)?)?"
COUNT = r"(?P<unit>[^\W\d]*)[-_ ]?(?P<count>\d{1,3})"  # 7, Q3, wave 7

FORMS = [
    rf"{FISCAL_YEAR}",  # 2024, 2023/24
    rf"{YEAR}{GAP}?{PART}",  # 2024-01, 202401
    rf"{FISCAL_YEAR}{GAP}?{UNIT}{PART}",  # 2024Q1, 2024-W05, 2024m1
    rf"{YEAR}[年년] ?{MONTH}[月월]",
    rf"{PART}{GAP}{YEAR}",  # 1/2024
    rf"{MONTH}{YEAR}",  # 012024
    rf"{UNIT}{PART}{GAP}{FISCAL_YEAR}",  # Q1 2024
    rf"{PART}{UNIT}{GAP}?{SHORT_YEAR}",  # 1Q24
    rf"{NAME}{GAP}?{SHORT_YEAR}",  # January 2024, Jan-24
    rf"{YEAR}{GAP}?{NAME}",
    rf"{YEAR}{GAP}{MONTH}{GAP}{DAY}{MIDNIGHT}",  # 2024-01-31
    rf"{YEAR}(?=\d{{4}}$){MONTH}{DAY}",  # 20240131
    rf"{DAY}{GAP}?{NAME}{GAP}?{SHORT_YEAR}",  # 31JAN2024
    rf"{DAY}{GAP}{MONTH}{GAP}{YEAR}{MIDNIGHT}",  # 31/01/2024
    rf"{MONTH}{GAP}{DAY}{GAP}{YEAR}{MIDNIGHT}",  # 01/31/2024
    rf"{NAME}",  # January
    COUNT,
]


class NoOrderError(ValueError):
    """`place` is that of a period which shows the fault. The text quotes none."""

    def __init__(self, cause: str, place: int = 0) -> None:
        super().__init__(cause)
        self.place = place


class NoStartError(NoOrderError):
    """`year_starts` is needed and not set, or the reverse. The text says what to do."""


def _order(found: re.Match[str]) -> Order | None:
    parts = found.groupdict()
    if "count" in parts:
        return (int(parts["count"]),)
    if "name" in parts:
        months = [n for n, month in enumerate(MONTHS, 1) if month.startswith(parts["name"])]
        if not months:
            return None
        if "year" not in parts:
            return (months[0],)
        parts["part"] = months[0]
    year = int(parts["year"])
    if year < 100:
        year += 1900 if year >= 69 else 2000  # as POSIX reads it
    if parts.get("end") and int(parts["end"]) != (year + 1) % 100:
        return None
    return year, *(int(parts[key]) for key in ("part", "day") if key in parts)


def _read(texts: Sequence[str], form: str) -> Iterator[Order]:
    """Up to the first that has another form, or another unit, than the first."""
    units = set()
    for text in texts:
        if not (found := re.fullmatch(form, text)) or not (order := _order(found)):
            return
        units.add(found.groupdict().get("unit"))
        if len(units) > 1:
            return
        yield order


def _ranks(orders: Sequence[Order]) -> tuple[int, ...]:
    return tuple(sorted(range(len(orders)), key=orders.__getitem__))


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _says(text: str, words: str) -> bool:
    """Whether one of the words stands in a name such as `fiscal_year` or `RefMonth`."""
    spaced = _plain(re.sub("(?<=[a-z])(?=[A-Z])", " ", text))
    return bool(re.search(rf"(?<![a-z])({words})(?![a-z])", spaced))


def _as_written(texts: Sequence[str], earlier: Sequence[str]) -> list[Order]:
    """Those of the texts, and then those of the `earlier` periods that are written like them."""
    tried = {form: list(_read(texts, form)) for form in FORMS}
    readings = [
        orders + [order for other in earlier for order in [*_read([texts[0], other], form)][1:]]
        for form, orders in tried.items()
        if len(orders) == len(texts)
    ]
    if not readings:
        place = max(map(len, tried.values()))
        fault = (
            "is not written like those before it" if place else "does not show its place in time"
        )
        raise NoOrderError(f"the period {fault}.", place)
    readings = [orders for orders in readings if len(orders) == max(map(len, readings))]
    if len({*map(_ranks, readings)}) > 1:
        raise NoOrderError("the periods can be read day first or month first, in different orders.")
    # 01/02/2024 and 01/03/2024 are more likely two months than two days.
    orders = max(readings, key=lambda orders: len({order[:2] for order in orders}))
    if twice := [place for place in range(len(texts)) if orders[place] in orders[:place]]:
        raise NoOrderError("an earlier line writes the same period in another way.", twice[0])
    return orders


def _in_a_year(text: str, column: str) -> tuple[int, ...]:
    """How many periods a year may have, going by one without a year, or else by its column."""
    counted = re.fullmatch(COUNT, text)
    for name in (counted["unit"] if counted else "month", column):
        for words, counts in IN_A_YEAR.items():
            if _says(name, words):
                return counts
    return IN_A_YEAR_IF_UNNAMED


def _steps(numbers: Iterable[int]) -> set[int]:
    return {later - number for number, later in pairwise(sorted(numbers))}


def _may_wrap(numbers: set[int], in_a_year: Iterable[int]) -> bool:
    """Whether the step from the last to next year's first is no longer than one between them."""
    first, last, longest = min(numbers), max(numbers), max(_steps(numbers), default=0)
    return first > 0 and any(last <= n and first + n - last <= longest for n in in_a_year)


def orders_of(
    periods: Sequence[str],
    columns: Sequence[str] = ("",),
    year_starts: int | None = None,
    published: Iterable[str] = (),
) -> list[Order]:
    """For each of the different periods, numbers that sort it in time, such as (2024, 1).

    `columns` has the names of their columns, and `published` the periods of earlier deliveries.
    """
    texts = [*map(_plain, periods)]
    known = _as_written(texts, sorted({*map(_plain, published)} - {*texts}))
    orders = known[: len(texts)]
    numbers = {order[-1] for order in orders}
    yearless = len(orders[0]) == 1 and orders[0][0] < 1900
    own_year = len(orders[0]) == len(columns) == 2 and _says(columns[0], OWN_YEAR)
    if year_starts:
        if not (yearless or own_year):
            raise NoStartError("the periods have a calendar year, so remove `year_starts`.")
        return [(*year, n + AFTER_NEW_YEAR * (n < year_starts)) for *year, n in orders]
    if own_year and max(numbers) > 4:  # a fiscal year's quarters are counted from its own start
        raise NoStartError(f"a fiscal year need not start with period 1. {STATE_THE_START}")
    if yearless:
        if _may_wrap({order[0] for order in known}, _in_a_year(texts[0], columns[-1])):
            raise NoStartError(
                "the periods have no year, so their order depends on when the year starts. "
                + STATE_THE_START
            )
        if len(steps := _steps(numbers)) > 1 or max(steps, default=1) > LONGEST_STEP:
            raise NoOrderError("the periods have no year, and their numbers are no even series.")
    return orders
