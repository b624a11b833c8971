"""What every task has in common: Prefect sees that it ran, and never a record."""

import errno
import os
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, Literal, ParamSpec, TypeVar

import duckdb
from prefect import Task, task
from prefect.cache_policies import NO_CACHE

from ratiocore.errors import MACHINE_FAULTS, InputError
from ratioflow.intake.load.delivery import DeliveryError

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

RETRY_SECONDS = [1.0, 4.0]
LASTING = {errno.EACCES, errno.EPERM, errno.EROFS, errno.EISDIR, errno.ENOTDIR}
OUT_OF_RESOURCES = (*MACHINE_FAULTS, duckdb.IOException, duckdb.OutOfMemoryException)


class Concealed(Exception):
    """Stands in for an exception, whose text could quote a record: Prefect stores such texts.

    `detail` is for the operator's terminal only.
    """

    kind: Literal["rejected", "transient", "fault"] = "fault"
    detail = ""


def _concealed(error: Exception) -> Concealed:
    kind = type(error).__name__
    if isinstance(error, InputError):
        public = "The input was rejected. `ratioflow check` or `ratioflow status` says why."
        hidden = Concealed(str(error) if isinstance(error, DeliveryError) else public)
        hidden.kind, hidden.detail = "rejected", str(error)
    elif isinstance(error, OUT_OF_RESOURCES) or "No space left on device" in str(error):
        hidden = Concealed(f"The disk or the memory failed ({kind}).")
        hidden.kind = "fault" if getattr(error, "errno", None) in LASTING else "transient"
        hidden.detail = f"{kind}: {str(error).splitlines()[0] if str(error) else 'out of memory'}"
        if isinstance(error, duckdb.OutOfMemoryException):
            hidden.detail += "\nRaise `memory_limit` under [run]."
    else:
        hidden = Concealed(f"An unexpected {kind} was raised.")
        text = "its text is shown with RATIOFLOW_DEBUG=1, as it may quote a record."
        text = str(error) if os.environ.get("RATIOFLOW_DEBUG") else text
        hidden.detail = f"{''.join(traceback.format_tb(error.__traceback__))}{kind}: {text}"
    return hidden


@contextmanager
def concealing() -> Iterator[None]:
    try:
        yield
    except Concealed:
        raise
    except Exception as error:
        if isinstance(error.__cause__ or error.__context__, KeyboardInterrupt):
            raise KeyboardInterrupt from None  # DuckDB wraps it
        raise _concealed(error) from None


def _is_transient(_task: Any, _run: Any, state: Any) -> bool:
    return getattr(state.data, "kind", None) == "transient"


def stage(
    run_name: str,
) -> Callable[[Callable[Parameters, Result]], Task[Parameters, Result]]:
    """Make a task. `run_name` names its runs in Prefect, and may use its parameters."""

    def decorate(function: Callable[Parameters, Result]) -> Task[Parameters, Result]:
        @wraps(function)
        def guarded(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Result:
            with concealing():
                return function(*arguments, **keywords)

        return task(
            task_run_name=run_name,
            cache_policy=NO_CACHE,
            persist_result=False,
            retries=len(RETRY_SECONDS),
            retry_delay_seconds=RETRY_SECONDS,
            retry_condition_fn=_is_transient,
        )(guarded)

    return decorate
