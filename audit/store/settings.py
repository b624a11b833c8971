"""The settings of a run, stored in it, and read back without being judged again.

A run was valid when it was made. A later version's stricter checks, or other defaults, must not
change what it says.
"""

import json
from collections.abc import Iterator, Mapping
from datetime import timedelta
from functools import cache
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, TypeAdapter, ValidationError

from ratioflow.intake.config.document import Document

Model = TypeVar("Model", bound=BaseModel)


def _as_written(value: object) -> str:
    return f"{value.total_seconds()}s" if isinstance(value, timedelta) else str(value)


def settings_text(settings: Document) -> str:
    """`resolved` has the defaults too. `given` tells which keys an override sets."""
    both = {"resolved": settings.model_dump(), "given": settings.model_dump(exclude_unset=True)}
    return json.dumps(both, indent=2, ensure_ascii=False, default=_as_written) + "\n"


def _tables_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for inner in get_args(annotation):
        yield from _tables_in(inner)


@cache
def _converter(kind: type[BaseModel], key: str) -> TypeAdapter[Any]:
    return TypeAdapter(kind.model_fields[key].rebuild_annotation())


def _value(kind: type[BaseModel], key: str, stored: Any, given: Any) -> Any:
    if table := next(_tables_in(kind.model_fields[key].annotation), None):
        if isinstance(stored, dict):
            return restored(table, stored, given or {})
        if isinstance(stored, list):
            pairs = zip(stored, given or stored, strict=True)
            return tuple(restored(table, *pair) for pair in pairs)
    try:  # only to give it its type, such as a tuple for a list
        return _converter(kind, key).validate_python(stored)
    except ValidationError:
        return tuple(stored) if isinstance(stored, list) else stored


def restored(kind: type[Model], resolved: Mapping[str, Any], given: Mapping[str, Any]) -> Model:
    """Keys that this version does not know are left out; those it has added take their defaults."""
    known = [key for key in resolved if key in kind.model_fields]
    values = {key: _value(kind, key, resolved[key], given.get(key)) for key in known}
    return kind.model_construct(set(known) & set(given), **values)
