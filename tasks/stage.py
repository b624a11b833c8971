"""What every task has in common: Prefect sees that it ran, and never a record."""

import errno
import os
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, Literal, ParamSpec, TypeVar

from prefect import Task, task
from prefect.cache_policies import NO_CACHE
from prefect.exceptions import TerminationSignal

from ratiocore.errors import InputError
from ratioflow.faults import machine_fault
from ratioflow.intake.load.delivery import DeliveryError

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

RETRY_SECONDS = [1.0, 4.0]
LASTING = {errno.EACCES, errno.EPERM, errno.EROFS, errno.EISDIR, errno.ENOTDIR}


class Concealed(Exception):
    """Stands in for an exception, whose text could quote a record: Prefect stores such texts.

    `detail` is for the operator's terminal only.
    """

    kind: Literal["rejected", "transient", "fault"] = "fault"
    detail = ""


def _is_lasting(error: Exception) -> bool:
    no_library = isinstance(error, ImportError) or "shared object" in str(error)
    return no_library or getattr(error, "errno", None) in LASTING


def _concealed(error: Exception) -> Concealed:
    kind = type(error).__name__
    if isinstance(error, InputError):
        public = "The input was rejected. `ratioflow check` or `ratioflow status` says why."
        hidden = Concealed(str(error) if isinstance(error, DeliveryError) else public)
        hidden.kind, hidden.detail = "rejected", str(error)
    elif cause := machine_fault(error):
        hidden = Concealed(f"The machine failed ({kind}). `ratioflow status` says how.")
        hidden.kind, hidden.detail = "fault" if _is_lasting(error) else "transient", cause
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
        cause = error.__cause__ or error.__context__
        if isinstance(cause, KeyboardInterrupt | TerminationSignal):
            raise cause from None  # DuckDB wraps what a signal raises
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
