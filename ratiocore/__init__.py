"""Robust ratio imputation on arrays and frames."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ratiocore.census.edits import Decision
    from ratiocore.errors import InputError
    from ratiocore.estimators.estimator import Fit, fit_ratio
    from ratiocore.library.frames import impute
    from ratiocore.library.result import Result

__all__ = ["Decision", "Fit", "InputError", "Result", "fit_ratio", "impute"]

_HOMES = {
    "Decision": "census.edits",
    "Fit": "estimators.estimator",
    "InputError": "errors",
    "Result": "library.result",
    "fit_ratio": "estimators.estimator",
    "impute": "library.frames",
}


def __getattr__(name: str) -> Any:
    # numba and pandas take most of a second to import, which reading a run should not pay.
    if name not in _HOMES:
        raise AttributeError(f"module 'ratiocore' has no attribute '{name}'")
    return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
