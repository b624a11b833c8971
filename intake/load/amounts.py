"""Amounts as people write them, turned into numbers in SQL, and the choice of the decimal mark."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum

from ratiocore.errors import InputError
from ratioflow.intake.database import literal
from ratioflow.intake.sources.table import GAPS, SPACE, Column, trimmed

LARGEST = 1e30
"""Beyond it stand only programs' marks for "no value", such as 1e308, whose squares overflow."""
SURE_DIGITS = 15
"""A DOUBLE holds any number that is written with so many characters."""
OTHER = {".": ",", ",": "."}

WIDE = "０１２３４５６７８９．，＋（）－−–△▲’" + SPACE
NARROW = "0123456789.,+()-----'" + " " * len(SPACE)
CURRENCIES = ["$", "€", "£", "¥￥円"]
SIGNS = "".join(CURRENCIES)
CURRENCY = f" ?[{SIGNS}] ?"
PLAIN = r"-?\d+(\.\d+)?([eE][+-]?\d{1,3})?"
EITHER = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"
"""1.234 and 1,234 are numbers under either mark, a thousandfold apart."""

OUTVOTED = 20
"""Values that are this many times rarer than their rivals may be slips, and settle nothing."""


class Shows(IntEnum):
    """What the way that an amount is written says about the decimal mark."""

    POINT = 1
    COMMA = 2
    EITHER_WITH_POINT = 3
    EITHER_WITH_COMMA = 4


ONLY = {".": Shows.POINT, ",": Shows.COMMA}
OPEN = {".": Shows.EITHER_WITH_POINT, ",": Shows.EITHER_WITH_COMMA}


def _is_number(text: str, mark: str) -> str:
    grouped = [rf"[1-9]\d{{0,2}}([{sign}]\d{{3}})+" for sign in (OTHER[mark], " ", "'")]
    lakhs = [r"[1-9]\d?(,\d\d)+,\d{3}"] if mark == "." else []
    whole = "|".join([r"\d+", *grouped, *lakhs])
    pattern = rf"[+-]?(({whole})([{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d{{1,3}})?"
    return f"regexp_full_match({text}, {literal(pattern)})"


def _digits(number: str) -> str:
    """The significant digits of a number's text."""
    return f"trim(regexp_replace({number}, '[eE].*|\\D', '', 'g'), '0')"


@dataclass(frozen=True)
class Amount:
    """The SQL that reads one column. Each of `steps` is a projection over those before it.

    Plain numbers are cast at once, so that only the others pay for regular expressions.
    """

    column: Column
    alias: str
    mark: str
    missing: Sequence[str]

    @property
    def steps(self) -> list[str]:
        a = self.alias
        bare = f"{a}_tidy"
        for sign in (OTHER[self.mark], " ", "'"):
            bare = f"replace({bare}, {literal(sign)}, '')"
        return [
            f"{self._text()} AS {a}_text",
            f"{self._plain()} AS {a}_plain",
            f"CASE WHEN {a}_plain IS NULL AND {a}_text IS NOT NULL THEN {self._tidy()} END"
            f" AS {a}_tidy",
            f"""CASE WHEN {a}_tidy IS NULL THEN NULL WHEN {_is_number(f"{a}_tidy", self.mark)}
                THEN replace({bare}, ',', '.') END AS {a}_bare""",
            f"coalesce({a}_plain, try_cast({a}_bare AS DOUBLE)) AS {a}_number",
        ]

    def _text(self) -> str:
        """The value as text, unless it is a number already that a DOUBLE surely holds."""
        sql, kind = self.column.sql, self.column.type
        text = f"{sql}::VARCHAR"
        if kind in ("FLOAT", "DOUBLE"):
            return f"CASE WHEN abs({sql}) >= {LARGEST} AND NOT isnan({sql}) THEN {text} END"
        if self.column.numeric:
            return (
                f"CASE WHEN abs({sql}::DOUBLE) >= 1e15 THEN {text} END" if "INT" in kind else text
            )
        return (
            f"CASE WHEN {self.column.number} IS NULL THEN {text} END"
            if self.column.number
            else text
        )

    def _plain(self) -> str:
        text, sql = f"{self.alias}_text", self.column.sql
        if self.column.numeric:
            # Widened directly, the FLOAT 47.3 would be 47.29999923706055.
            wide = f"{sql}::VARCHAR" if self.column.type == "FLOAT" else sql
            number = f"coalesce({text}::DOUBLE, {wide}::DOUBLE)"
            return f"CASE WHEN isfinite({sql}::DOUBLE) THEN {number} END"
        # DuckDB's cast is lenient: it takes 1_0, +-1, inf and nan.
        plain = f"(({text} >= '0' AND {text} < ':') OR ({text} >= '-0' AND {text} < '-:'))"
        plain += f" AND NOT contains({text}, '_')"
        if self.missing:
            plain += f" AND {text} NOT IN ({', '.join(map(literal, self.missing))})"
        if self.mark == ",":
            plain += f" AND NOT contains({text}, '.')"
            text = f"replace({text}, ',', '.')"
        cast = f"CASE WHEN {plain} THEN try_cast({text} AS DOUBLE) END"
        return f"coalesce({self.column.number}, {cast})" if self.column.number else cast

    def stored(self, with_shows: bool) -> list[str]:
        """The value, and beside it `…_original`, `…_shows` and `…_currency`."""
        a, shows = self.alias, self.shows if with_shows else "0"
        return [
            f"{self.value} AS {a}",
            f"{self.original} AS {a}_original",
            f"({shows})::UTINYINT AS {a}_shows",
            f"({self.currency})::UTINYINT AS {a}_currency",
        ]

    def _tidy(self) -> str:
        """ASCII with any sign in front and no currency, or NULL for a gap."""
        text = f"trim(translate({self.alias}_text, {literal(WIDE)}, {literal(NARROW)}))"
        tidy = text
        for pattern, replacement in [
            (rf"^([-+(]?){CURRENCY}([^{SIGNS}]+)$|^([^{SIGNS}]+?){CURRENCY}(\)?)$", r"\1\2\3\4"),
            (r"^(?:\( *(.+?) *\)|- *(.+)|(.+?) *-)$", r"-\1\2\3"),
        ]:
            tidy = f"regexp_replace({tidy}, {literal(pattern)}, {literal(replacement)})"
        given = f"{self.alias}_text"
        gaps = ", ".join(map(literal, GAPS))
        codes = ", ".join(map(literal, ["NA", *self.missing]))
        return f"""CASE
            WHEN {trimmed(given)} IN ({codes}) THEN NULL
            WHEN regexp_full_match({given}, '-?[0-9]([0-9., ]*[0-9])?') THEN {given}
            WHEN upper({text}) IN ({gaps}) THEN NULL
            ELSE {tidy} END"""

    @property
    def _is_code(self) -> str:
        """A missing-value code that is a number stands for that number, however it is written."""
        codes = [code for code in self.missing if re.fullmatch(PLAIN, code, re.ASCII)]
        if self.mark == ",":  # here 9.999 can only be meant as written, for 9999
            codes = [code for code in codes if not re.fullmatch(EITHER, code)]
        listed = ", ".join(f"'{code}'::DOUBLE" for code in codes)
        return f"{self.alias}_number IN ({listed})" if listed else "false"

    @property
    def value(self) -> str:
        number = f"{self.alias}_number"
        return f"CASE WHEN abs({number}) < {LARGEST} AND NOT {self._is_code} THEN {number} END"

    @property
    def original(self) -> str:
        """The text where it is unreadable, or has digits that the value lacks; else NULL."""
        a = self.alias
        written = f"coalesce({a}_bare, {a}_text)"
        return f"""CASE
            WHEN {a}_number IS NULL THEN CASE WHEN {a}_tidy IS NOT NULL THEN {a}_text END
            WHEN abs({a}_number) >= {LARGEST} AND NOT {self._is_code}
                THEN coalesce({a}_text, {a}_number::VARCHAR)
            WHEN {a}_text IS NULL OR strlen({a}_text) <= {SURE_DIGITS} OR {self._is_code} THEN NULL
            WHEN {a}_number::VARCHAR = {a}_text THEN NULL
            WHEN {_digits(written)} <> {_digits(f"{a}_number::VARCHAR")} THEN {a}_text END"""

    @property
    def currency(self) -> str:
        """A number for the currency whose sign a readable amount has, or 0."""
        a = self.alias
        signs = " ".join(
            f"WHEN regexp_matches({a}_text, '[{own}]') THEN {n}"
            for n, own in enumerate(CURRENCIES, 1)
        )
        return f"CASE WHEN {a}_bare IS NULL OR {a}_bare = {a}_text THEN 0 {signs} ELSE 0 END"

    @property
    def shows(self) -> str:
        """The flag of `Shows` that the value earns, or 0."""
        if self.column.numeric:
            return "0"
        a = self.alias
        text = f"(CASE WHEN {a}_plain IS NULL THEN {a}_tidy ELSE {a}_text END)"
        return f"""CASE
            WHEN {a}_tidy IS NULL AND ({a}_plain IS NULL OR {a}_text IS NULL
                OR NOT contains({a}_text, '{self.mark}')) THEN 0
            WHEN {a}_tidy IS NULL AND {a}_text NOT LIKE '%{self.mark}___' THEN {ONLY[self.mark]:d}
            WHEN NOT contains({text}, '.') AND NOT contains({text}, ',') THEN 0
            WHEN regexp_full_match({text}, {literal(EITHER)})
                THEN if(contains({text}, '.'), {OPEN["."]:d}, {OPEN[","]:d})
            WHEN {_is_number(text, ".")} THEN {Shows.POINT:d}
            WHEN {_is_number(text, ",")} THEN {Shows.COMMA:d}
            ELSE 0 END"""


def with_steps(source: str, amounts: Sequence[Amount]) -> str:
    """`source` with the columns that each amount's `stored` needs."""
    for steps in zip(*(amount.steps for amount in amounts), strict=True):
        source = f"(SELECT *, {', '.join(steps)} FROM {source})"
    return source


def decimal_mark(
    counts: Mapping[Shows, int], usual: str | None, first: Callable[[Shows], str]
) -> str | None:
    """The mark that a whole file shows, or None if no value depends on it.

    `counts` has the number of amounts with each flag, and `first` says where one stands.
    """
    advice = 'Set `decimal = "."` or `decimal = ","` under [extract].'
    mark = max(ONLY, key=lambda mark: counts[ONLY[mark]])
    support, against = counts[ONLY[mark]], counts[ONLY[OTHER[mark]]]
    if against * OUTVOTED > support:
        raise InputError(
            f"{first(Shows.POINT)} is written for a decimal point, but {first(Shows.COMMA)} "
            "for a decimal comma. Write them alike, or set `decimal` under [extract]: "
            "amounts with the other mark are then unreadable."
        )
    # A few values cannot overturn the usual mark, nor vouch for many that may be thousands.
    doubtful = counts[OPEN[mark]] + (counts[OPEN[OTHER[mark]]] if usual else 0)
    if support and (mark == usual or support * OUTVOTED >= doubtful):
        return mark
    unsettled = [sign for sign in (mark, OTHER[mark]) if counts[OPEN[sign]]]
    if not unsettled:
        return None
    if usual and not support:
        return usual
    raise InputError(
        f"{first(OPEN[unsettled[0]])} is ambiguous: its '{unsettled[0]}' may mark decimals or "
        f"thousands, and the rest of the file does not settle which. {advice}"
    )
