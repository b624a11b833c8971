"""Signs that the year beside a month or quarter does not start in January.

The amounts give none: in real monthly returns, a year's December is as like its January as
neighbouring months are.
"""

from collections.abc import Collection, Sequence

Period = tuple[int, ...]
"""A year, and a number within it."""


def _place(period: Period, start: int, in_a_year: int) -> int:
    """Its place in time, where the year changes at the number `start`."""
    year, number = period
    return year * in_a_year + (number - start) % in_a_year


def span(periods: Collection[Period], start: int, in_a_year: int) -> int:
    """The steps from the first period to the last."""
    places = [_place(period, start, in_a_year) for period in periods]
    return max(places) - min(places)


def may_be_fiscal(
    old: Sequence[Period], new: Sequence[Period], listed: Sequence[Sequence[Period]], in_a_year: int
) -> bool:
    """Whether a later start closes a gap, or explains the order of the deliveries or records.

    `old` are the periods that have runs, and `listed` some businesses' in the order of the file.
    """

    def explains(start: int) -> tuple[bool, bool]:
        before, after, *own = (
            [_place(period, start, in_a_year) for period in periods]
            for periods in (old, new, *listed)
        )
        delivered = not (before and after) or max(before) < min(after)
        return delivered, all(places == sorted(places) for places in own)

    calendar = span([*old, *new], 1, in_a_year)
    for start in range(2, in_a_year + 1):
        fiscal = span([*old, *new], start, in_a_year)
        better = any(now and not was for now, was in zip(explains(start), explains(1), strict=True))
        if fiscal < calendar or (fiscal == calendar and better):
            return True
    return False
