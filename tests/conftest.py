import io
import os
import shutil
import sys
import tempfile
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import settings

from harness import WITHOUT_DOUBTS, Ran

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    """Prefect reads its settings on import: keep the tests away from the user's own."""
    for key in [key for key in os.environ if key.startswith("PREFECT_")]:
        del os.environ[key]
    home = os.environ["PREFECT_HOME"] = tempfile.mkdtemp(prefix="ratioflow-tests-")
    os.environ["PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL"] = "CRITICAL"
    config.add_cleanup(lambda: shutil.rmtree(home, ignore_errors=True))


def pytest_collection_modifyitems(items):
    """One worker compiles the kernels while the other reads files; the short files come last."""
    order = ["core/test_every_method", "intake/", "core/rules/", "flows/", "report/", "audit/"]

    def place(item):
        return next((n for n, part in enumerate(order) if part in item.nodeid), len(order))

    items.sort(key=place)


@pytest.fixture(scope="session")
def real_data():
    """The folder of real tables, which belong to others and are not part of the project."""
    beside = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("RATIOFLOW_REAL_DATA", beside))
    if not folder.is_dir():
        pytest.skip(f"no real tables in {folder}; RATIOFLOW_REAL_DATA names their folder")
    return folder


@pytest.fixture(scope="module")
def undoubting():
    """For tests of a method or rule alone, on toy tables in which any odd value is doubted."""
    with WITHOUT_DOUBTS:
        yield


@pytest.fixture(scope="session")
def server():
    from ratioflow.flows.server import prefect_server

    with prefect_server() as started:
        started.wait_until_ready()
        yield started


@pytest.fixture(scope="session")
def ratioflow(server):
    """Runs a command in this process, as in `ratioflow("run", config, "--json").folder`."""
    from ratioflow.main import main

    def run(*arguments):
        out, err = io.StringIO(), io.StringIO()
        with (
            mock.patch.object(sys, "argv", ["ratioflow", *map(str, arguments)]),
            redirect_stdout(out),
            redirect_stderr(err),
            pytest.raises(SystemExit) as stopped,
        ):
            main()
        return Ran(stopped.value.code or 0, out.getvalue(), err.getvalue())

    return run
