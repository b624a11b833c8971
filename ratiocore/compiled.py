"""How loops are compiled, and how they share the cores."""

import os
import re
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])
Item = TypeVar("Item")
Value = TypeVar("Value")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


PACKAGE = Path(__file__).parent
IMPORTED = re.compile(r"^from ratiocore\.([\w.]+) import", re.MULTILINE)


@cache
def _source(file: Path) -> tuple[bytes, list[Path]]:
    """A file's checksum, and the modules of this package that it imports."""
    text = file.read_text(encoding="utf-8")
    modules = (PACKAGE / f"{name.replace('.', '/')}.py" for name in IMPORTED.findall(text))
    return sha256(text.encode()).digest(), [module for module in modules if module.is_file()]


def source_checksum(file: Path) -> bytes:
    """A checksum of the file and of all that it imports, which is compiled into its kernels."""
    files = [file]
    for each in files:
        files += [imported for imported in _source(each)[1] if imported not in files]
    return sha256(b"".join(_source(each)[0] for each in files)).digest()


def kernel(function: Function) -> Function:
    """Compile a serial loop that releases the GIL.

    Kernels run side by side on threads. numba's own `parallel` can abort the process when it is
    entered from several threads, and `fastmath` would let the processor decide the order of sums.
    """
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    if numba.config.DISABLE_JIT:
        return function
    with suppress(RuntimeError):  # no folder can be written, so each process compiles anew
        compiled.enable_caching()
        # numba looks only at the kernel's own file, and would run a callee's old code. As part of
        # the version, the stamp also keeps it from unpickling an old index that names lost types.
        index = compiled._cache._cache_file
        index._version = (index._version, source_checksum(Path(function.__code__.co_filename)))
    return cast(Function, compiled)


def on_all_cores(function: Callable[[Item], Value], items: Iterable[Item]) -> list[Value]:
    with ThreadPoolExecutor(CORES) as pool:
        return list(pool.map(function, items))


def side_by_side(first: Callable[[], Item], second: Callable[[], Value]) -> tuple[Item, Value]:
    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(second)
        return first(), other.result()
