"""Data for the page's scripts, small enough to keep the page under its size limit."""

import base64
import gzip
import json
from typing import Any

from markupsafe import Markup


def zipped(text: str) -> Markup:
    """page.js has the inverse, `unzipped`."""
    return Markup(base64.b64encode(gzip.compress(text.encode(), 2, mtime=0)).decode())


def packed(data: Any) -> Markup:
    return zipped(json.dumps(data, separators=(",", ":"), allow_nan=False))


def digits(amount: str, significant: int) -> str:
    """SQL for an amount that is rounded. Null for what has overflowed, which JSON cannot hold."""
    return f"if(abs({amount}) < 1e308, format('{{:.{significant}g}}', {amount})::DOUBLE, NULL)"


def as_shown(amount: str) -> str:
    """SQL for an amount with the digits that `formats.number` writes."""
    return f"if(abs({amount}) BETWEEN 1000 AND 1e300, round({amount}), {digits(amount, 4)})"
