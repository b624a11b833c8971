"""Faults of the machine, in words for the operator. None of these texts quotes a record."""

import duckdb


def _first_line(error: BaseException) -> str:
    return str(error).partition("\n")[0]


def machine_fault(error: BaseException) -> str | None:
    """The cause and the remedy; or None, if the machine is not at fault."""
    if isinstance(error, duckdb.OutOfMemoryException):
        return f"{_first_line(error)}\nRaise `memory_limit` under [run]."
    if isinstance(error, MemoryError):
        return "The machine ran out of memory."
    for cause in ("No space left on device", "Disk quota exceeded", "File too large"):
        if cause in str(error):  # each library has an exception of its own for these
            return f"There is no room on the disk ({cause}). Make room, or write to another disk."
    if isinstance(error, OSError | ImportError) and "libgomp" in str(error):
        return (
            "The OpenMP library libgomp, which LightGBM needs, is not installed. Install it: the "
            "package is libgomp1 on Debian and Ubuntu, and libgomp on Red Hat."
        )
    if isinstance(error, OSError | ImportError | duckdb.IOException):
        return _first_line(error) or type(error).__name__
    return None
