"""Codes whose leading zeros are a display format, in an .xlsb workbook.

No maintained library gives its cells' formats. The records are those of Microsoft's
specification, [MS-XLSB].
"""

import re
import struct
from collections.abc import Iterator, Mapping

from ratioflow.intake.sources.shown import code_format, formatted

CELL_RK, CELL_REAL, CELL_TEXT, FORMULA_NUMBER = 2, 5, 6, 9
FORMAT, STYLE, BEGIN_CELL_STYLES = 44, 47, 617
"""Types of record."""
HEAD = re.compile(rb"([\x80-\xff]?[\0-\x7f])([\x80-\xff]{0,3}[\0-\x7f])")
"""A record's type and length, in bytes of seven bits. The eighth says that another follows."""


def xlsb_code_styles(part: bytes) -> dict[int, re.Match[str]]:
    """The styles that show codes, by their number."""
    formats, used = {}, []
    for kind, body, _ in _records(part):
        if kind == FORMAT:
            formats[body[:2]] = code_format(body[6:].decode("utf-16-le", "replace"))
        elif kind == STYLE:
            used.append(body[2:4])
        elif kind == BEGIN_CELL_STYLES:  # those before were the named styles
            used = []
    return {n: form for n, key in enumerate(used) if (form := formats.get(key))}


def with_codes_shown(sheet: bytes, styles: Mapping[int, re.Match[str]]) -> bytes:
    """A cell's record has its column in four bytes, its style in three, a spare, and its value."""
    mended = bytearray()
    for kind, body, record in _records(sheet):
        is_number = kind in (CELL_RK, CELL_REAL, FORMULA_NUMBER)
        form = styles.get(int.from_bytes(body[4:7], "little")) if is_number else None
        if form and (text := formatted(_number(kind, body[8:]), form)):
            body = body[:8] + struct.pack("<I", len(text)) + text.encode("utf-16-le")
            record = bytes([CELL_TEXT, 0x80 | len(body) % 128, len(body) // 128]) + body
        mended += record
    return bytes(mended)


def _number(kind: int, value: bytes) -> float:
    if kind != CELL_RK:
        return float(struct.unpack_from("<d", value)[0])
    # The upper 30 bits are an integer or the start of a double, and may count hundredths.
    [rk] = struct.unpack_from("<i", value)
    number = rk >> 2 if rk & 2 else struct.unpack("<d", struct.pack("<ii", 0, rk & ~3))[0]
    return float(number / 100 if rk & 1 else number)


def _records(part: bytes) -> Iterator[tuple[int, bytes, bytes]]:
    """Each one's type, its body, and the whole of it."""
    at = 0
    while at < len(part):
        if not (head := HEAD.match(part, at)):
            raise struct.error
        kind, length = (sum(b % 128 << 7 * n for n, b in enumerate(x)) for x in head.groups())
        at = head.end() + length
        yield kind, part[head.end() : at], part[head.start() : at]
