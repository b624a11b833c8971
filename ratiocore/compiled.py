"""How loops are compiled, and how they share the cores."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])
Item = TypeVar("Item")
Value = TypeVar("Value")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def kernel(function: Function) -> Function:
    """Compile a serial loop that releases the GIL.

    Kernels run side by side on threads. numba's own `parallel` can abort the process when it is
    entered from several threads, and `fastmath` would let the processor decide the order of sums.
    """
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def on_all_cores(function: Callable[[Item], Value], items: Iterable[Item]) -> list[Value]:
    with ThreadPoolExecutor(CORES) as pool:
        return list(pool.map(function, items))


def side_by_side(first: Callable[[], Item], second: Callable[[], Value]) -> tuple[Item, Value]:
    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(second)
        return first(), other.result()
