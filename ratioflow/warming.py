"""The imports that take seconds. They go on while the server starts and the extract is read."""

import importlib
from types import ModuleType


def import_expectations() -> None:
    """Great Expectations imports scipy.stats, a third of its time, for tests of distributions that
    few suites have. It gets a module that imports the real one when that is first used."""
    import scipy

    deferred = ModuleType("scipy.stats")
    deferred.__getattr__ = lambda name: getattr(importlib.import_module("scipy.stats"), name)  # type: ignore[method-assign]
    vars(scipy).setdefault("stats", deferred)
    importlib.import_module(".expectations.validate", __package__)
