"""The order in time of periods, however people write them."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import pairwise

Order = tuple[int, ...]

MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
LONGEST_STEP = 6
"""Between bare numbers. Months 1, 11 and 12 of two years must not pass for a series."""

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
    r"(?P<unit>[^\W\d]*)[-_ ]?(?P<count>\d{1,3})",  # 7, wave 7
]


class NoOrderError(ValueError):
    """`place` is that of a period which shows the fault. The text quotes none."""

    def __init__(self, cause: str, place: int = 0) -> None:
        super().__init__(cause)
        self.place = place


def _order(found: re.Match[str]) -> Order | None:
    parts = found.groupdict()
    if "count" in parts:
        return (int(parts["count"]),)
    year = int(parts["year"])
    if year < 100:
        year += 1900 if year >= 69 else 2000  # as POSIX reads it
    if parts.get("end") and int(parts["end"]) != (year + 1) % 100:
        return None
    if "name" in parts:
        months = [n for n, month in enumerate(MONTHS, 1) if month.startswith(parts["name"])]
        if not months:
            return None
        parts["part"] = months[0]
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


def orders_of(periods: Sequence[str]) -> list[Order]:
    """For each of the different periods, numbers that sort it in time, such as (2024, 1)."""
    texts = [" ".join(unicodedata.normalize("NFKC", text).casefold().split()) for text in periods]
    tried = [list(_read(texts, form)) for form in FORMS]
    if not (readings := [orders for orders in tried if len(orders) == len(texts)]):
        place = max(map(len, tried))
        fault = (
            "is not written like those before it" if place else "does not show its place in time"
        )
        raise NoOrderError(f"the period {fault}.", place)
    if len({*map(_ranks, readings)}) > 1:
        raise NoOrderError("the periods can be read day first or month first, in different orders.")
    # 01/02/2024 and 01/03/2024 are more likely two months than two days.
    orders = max(readings, key=lambda orders: len({order[:2] for order in orders}))
    if twice := [place for place, order in enumerate(orders) if order in orders[:place]]:
        raise NoOrderError("an earlier line writes the same period in another way.", twice[0])
    if len(orders[0]) == 1 and orders[0][0] < 1900:
        steps = {later[0] - order[0] for order, later in pairwise(sorted(orders))}
        if len(steps) > 1 or max(steps, default=1) > LONGEST_STEP:
            raise NoOrderError("the periods have no year, and their numbers are no even series.")
    return orders
