"""Where mapped tasks run: on this machine's threads, or on Dask."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from prefect import Task, unmapped
from prefect.task_runners import TaskRunner, ThreadPoolTaskRunner

from ratiocore.compiled import CORES
from ratiocore.errors import InputError
from ratioflow.audit.store.staging import Staging

MapTask = Callable[..., list[Any]]
"""Takes a task, and a list of values for each of its parameters after `staging`."""


def _dask_runner(address: str, staging: Staging) -> TaskRunner[Any]:
    try:
        from prefect_dask import DaskTaskRunner
    except ImportError:
        raise InputError('--dask needs an extra. In the checkout: pip install ".[dask]"') from None
    if address != "local":
        return DaskTaskRunner(address=address)
    cluster = {
        "n_workers": CORES,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",  # by default it listens on every interface
        "worker_dashboard_address": "127.0.0.1:0",
        "local_directory": str(staging.scratch),
    }
    return DaskTaskRunner(cluster_kwargs=cluster)


@contextmanager
def mapping(staging: Staging, dask: str | None) -> Iterator[MapTask]:
    runner = _dask_runner(dask, staging) if dask else ThreadPoolTaskRunner(max_workers=CORES)

    def map_task(task: Task[..., Any], **lists: list[Any]) -> list[Any]:
        futures = runner.map(task, {"staging": unmapped(staging), **lists})
        futures.wait()  # none may still be writing when a failure clears the staging folder
        return [future.result() for future in futures]

    with runner:
        yield map_task
