"""Progress, for the terminal and for Prefect's log. It must never hold a record's value."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

PUBLISHED_SO_FAR = "\nThe periods before it have been published."


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


class Clock:
    """Times the stages of a run."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        started = time.perf_counter()
        if sys.stderr.isatty():
            print(f"  {name} …", end="\r", file=sys.stderr, flush=True)
        yield
        self.seconds[name] = round(time.perf_counter() - started, 3)
        say(f"  {name:<10}{self.seconds[name]:6.1f} s")
