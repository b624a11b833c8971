"""The order in time of periods, however people write them."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import pairwise

from ratioflow.intake.load.fiscal_years import may_be_fiscal, span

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


class MisreadError(NoOrderError):
    """The periods cannot be placed among those of earlier runs. The text says what to do."""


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


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _says(text: str, words: str) -> bool:
    """Whether one of the words stands in a name such as `fiscal_year` or `RefMonth`."""
    spaced = _plain(re.sub("(?<=[a-z])(?=[A-Z])", " ", text))
    return bool(re.search(rf"(?<![a-z])({words})(?![a-z])", spaced))


def _as_written(texts: Sequence[str], published: Mapping[str, Order]) -> dict[str, Order]:
    """Those of the texts, and of the `published` periods that are written like them."""
    earlier = sorted(published.keys() - {*texts})
    tried = {form: list(_read(texts, form)) for form in FORMS}
    readings = [
        dict(zip(texts, orders, strict=True))
        | {other: order for other in earlier for order in [*_read([texts[0], other], form)][1:]}
        for form, orders in tried.items()
        if len(orders) == len(texts)
    ]
    if not readings:
        place = max(map(len, tried.values()))
        fault = (
            "is not written like those before it" if place else "does not show its place in time"
        )
        raise NoOrderError(f"the period {fault}.", place)
    readings = [reading for reading in readings if len(reading) == max(map(len, readings))]
    if len({tuple(sorted(reading, key=reading.__getitem__)) for reading in readings}) > 1:
        raise NoOrderError("the periods can be read day first or month first, in different orders.")
    known = max(readings, key=lambda own: (_is_as_before(own, published), _as_months(own)))
    orders = [known[text] for text in texts]
    if twice := [place for place in range(len(texts)) if orders[place] in orders[:place]]:
        raise NoOrderError("an earlier line writes the same period in another way.", twice[0])
    return known


def _as_months(reading: Mapping[str, Order]) -> tuple[int, bool]:
    """01/02/2024 and 01/03/2024 are likelier two months than two days, and each a month's first."""
    orders = reading.values()
    return len({order[:2] for order in orders}), all(order[2:] == (1,) for order in orders)


def _is_as_before(reading: Mapping[str, Order], published: Mapping[str, Order]) -> bool:
    """A run keeps the place in time that its date was given, which may have been a guess."""
    return all(published.get(text, order) == order for text, order in reading.items() if order[2:])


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


def _check_start_beside_a_year(
    known: Mapping[str, Order],
    columns: Sequence[str],
    year_starts: int | None,
    published: Collection[str],
    listed: Sequence[Sequence[str]],
) -> None:
    """The first column may hold a fiscal year, whatever its name."""
    orders = [*known.values()]
    last = max(number for _, number in orders)
    fiscal = _says(columns[0], OWN_YEAR)
    if fiscal and last > 4 and not year_starts:  # its quarters are counted from its own start
        raise NoStartError(f"a fiscal year need not start with period 1. {STATE_THE_START}")
    counts = _in_a_year(next(iter(known)).rpartition("-")[2], columns[1])
    if not (in_a_year := min((count for count in counts if count >= last), default=0)):
        return
    if not year_starts:
        old = [known[text] for text in known if text in published]
        new = [known[text] for text in known if text not in published]
        own = [[known[_plain(period)] for period in periods] for periods in listed]
        if may_be_fiscal(old, new, own, in_a_year):
            raise NoStartError(
                f"a gap between the periods, or their order, suggests that '{columns[0]}' is a "
                f"fiscal year. {STATE_THE_START}"
            )
    elif not fiscal and span(orders, year_starts, in_a_year) > span(orders, 1, in_a_year):
        raise NoStartError(
            f"the periods follow each other as if '{columns[0]}' were the calendar year, so remove "
            f"`year_starts`. If it is a fiscal year, name the column `fiscal_year`."
        )


def _check_same_year(
    own: Collection[int], published: Collection[int], start: int, in_a_year: Iterable[int]
) -> None:
    """After a year's last period, an earlier one without a year may be next year's."""
    count = min((n for n in in_a_year if n >= max([*own, *published])), default=0)
    if not (count and published):
        return
    places = [(number - start) % count for number in published]
    is_over = max(places) + min(_steps(places), default=1) >= count
    if is_over and all((number - start) % count < max(places) for number in own):
        raise MisreadError(
            "the year's last period has a run, so these periods may be next year's. If they are, "
            "run them with a new folder for `--out`. If they revise this year's, deliver the last "
            "period with them."
        )


def orders_of(
    periods: Sequence[str],
    columns: Sequence[str] = ("",),
    year_starts: int | None = None,
    published: Mapping[str, Sequence[int]] | None = None,
    listed: Sequence[Sequence[str]] = (),
) -> list[Order]:
    """For each of the different periods, numbers that sort it in time, such as (2024, 1).

    `columns` has the names of their columns, and `published` the order that each run has.
    `listed` has some businesses' periods, each in the order of its records.
    """
    texts = [*map(_plain, periods)]
    earlier = {_plain(period): tuple(order) for period, order in (published or {}).items()}
    known = _as_written(texts, earlier)
    if not _is_as_before(known, earlier):
        raise MisreadError(
            "the dates of the earlier runs did not show whether the day or the month comes first, "
            "and this extract shows that they were misread. Deliver all periods in one extract, "
            "and run it with a new folder for `--out`."
        )
    orders = [known[text] for text in texts]
    yearless = len(orders[0]) == 1 and orders[0][0] < 1900
    if len(orders[0]) == len(columns) == 2:
        _check_start_beside_a_year(known, columns, year_starts, earlier, listed)
    elif year_starts and not yearless:
        raise NoStartError("the periods have a calendar year, so remove `year_starts`.")
    if year_starts:
        if yearless:
            ran = {known[text][0] for text in earlier.keys() & known.keys()}
            counts = _in_a_year(texts[0], columns[-1])
            _check_same_year([n for (n,) in orders], ran, year_starts, counts)
        return [(*year, n + AFTER_NEW_YEAR * (n < year_starts)) for *year, n in orders]
    if yearless:
        if _may_wrap({order[0] for order in known.values()}, _in_a_year(texts[0], columns[-1])):
            raise NoStartError(
                "the periods have no year, so their order depends on when the year starts. "
                + STATE_THE_START
            )
        steps = _steps(order[0] for order in orders)
        if len(steps) > 1 or max(steps, default=1) > LONGEST_STEP:
            raise NoOrderError("the periods have no year, and their numbers are no even series.")
    return orders
