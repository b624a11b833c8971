"""Robust ratio imputation on arrays and frames."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .edits import Decision
    from .errors import InputError
    from .estimator import Fit, fit_ratio
    from .frames import impute
    from .result import Result

__all__ = ["Decision", "Fit", "InputError", "Result", "fit_ratio", "impute"]

_HOMES = {
    "Decision": "edits",
    "Fit": "estimator",
    "InputError": "errors",
    "Result": "result",
    "fit_ratio": "estimator",
    "impute": "frames",
}


def __getattr__(name: str) -> Any:
    # numba and pandas take most of a second to import, which reading a run should not pay.
    if name not in _HOMES:
        raise AttributeError(f"module 'ratiocore' has no attribute '{name}'")
    return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
