"""The imputation methods. A module of this package adds its own by defining `METHODS`."""

import importlib
import pkgutil
from functools import cache

from ratiocore.errors import InputError, suggestion
from ratiocore.methods.method import Method


@cache
def methods() -> dict[str, Method]:
    found: dict[str, Method] = {}
    for module in pkgutil.iter_modules(__path__):
        found |= getattr(importlib.import_module(f"{__name__}.{module.name}"), "METHODS", {})
    return found


def method_named(name: str) -> Method:
    try:
        return methods()[name.replace("′", "'")]
    except KeyError:
        raise InputError(f"Unknown method '{name}'. {suggestion(name, methods())}") from None
