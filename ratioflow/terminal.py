"""What commands print. Users' text is never read as markup or as control codes."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.table import Table

CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Printer:
    """Prints a command's answer on standard output, or its messages on standard error."""

    def __init__(self, messages: bool = False) -> None:
        stream = sys.stderr if messages else sys.stdout
        width = None if stream.isatty() else 200
        self._console = Console(
            file=stream, width=width, markup=False, emoji=False, highlight=False
        )

    def line(self, text: str = "", style: str | None = None) -> None:
        self._console.print(CONTROL.sub("\ufffd", text), style=style, soft_wrap=True)

    def table(self, headers: Sequence[str], rows: Iterable[Sequence[str]], left: int = 1) -> None:
        """The first `left` columns are text; the others are figures."""
        table = Table(box=None, padding=(0, 0, 0, 2))
        for place, header in enumerate(headers):
            table.add_column(header, justify="left" if place < left else "right", overflow="fold")
        for row in rows:
            table.add_row(*(CONTROL.sub("\ufffd", cell) for cell in row))
        self._console.print(table)


def print_json(answer: dict[str, Any]) -> None:
    print(json.dumps(answer, default=str))


def short(path: Path) -> Path:
    """As the user would type it."""
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
