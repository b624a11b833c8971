"""Numbers that a cell's format shows as codes, as 0000 shows 111 as 0111.

calamine gives no formats. So such a cell is handed on as text that holds both its number, for
use as an amount, and what it shows, for use as a code.
"""

import re

MARK = "\ue000"
"""A character for private use. It stands before the number, and before what is shown."""

DECORATION = re.compile(r"\[[^]]*]|[_*].")
"""Colours, locales and padding."""
LITERAL = r'(?:[-/ ]|\\[^\d"&<>{}]|"[^\d"&<>{}]*")'
CODE_FORMAT = re.compile(rf"(?P<whole>{LITERAL}*#*(?:0{LITERAL}*){{2,}})(?:\.(?P<part>0+))?")
"""0000, 000-0000, "A"000, 00"."00 or 00.00."""


def code_format(number_format: str) -> re.Match[str] | None:
    """The parts of a format that fills a number with leading zeros; None for any other."""
    return CODE_FORMAT.fullmatch(DECORATION.sub("", number_format).partition(";")[0].rstrip("\\ "))


def formatted(number: float, form: re.Match[str]) -> str | None:
    """The text to hand on; None if the format adds nothing, or would hide a sign or a digit."""
    text = f"{number:.{len(form['part'] or '')}f}"
    if number < 0 or float(text) != number:
        return None
    whole, point, part = text.partition(".")
    places = re.sub(r'["\\#]', "", form["whole"])
    whole = whole.zfill(count := places.count("0"))
    first = len(whole) - count + 1  # the first place takes the digits that have none
    shown = places.replace("0", "{}").format(whole[:first], *whole[first:]) + point + part
    return None if shown == str(number).removesuffix(".0") else both(number, shown)


def both(number: float, shown: str) -> str:
    return f"{MARK}{number}{MARK}{shown}"


def number_in(text: str) -> float | None:
    found = re.match(rf"{MARK}(\d+(\.\d+)?(e[+-]\d+)?){MARK}", text) if MARK in text else None
    return float(found[1]) if found else None


def shown_in(text: str) -> str:
    return text if number_in(text) is None else text.split(MARK, 2)[2]
