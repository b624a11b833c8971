"""The base of all settings, and messages about the faults in them."""

from collections import Counter
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from ratiocore.errors import InputError, suggestion

Positive = Annotated[float, Field(gt=0)]
Share = Annotated[float, Field(ge=0, le=1)]


class Settings(BaseModel):
    """Immutable settings that refuse an unknown key and suggest the nearest known one."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        for key, value in given.items() if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key '{key}'. {suggestion(str(key), cls.model_fields)}")
            if isinstance(value, bool) and cls.model_fields[key].annotation not in (
                bool,
                bool | None,
            ):
                raise ValueError(f"`{key}` cannot be true or false. Give a value, or leave it out.")
        return given


def refuse_repeats(what: str, names: list[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"the {what} '{name}' stands twice. Keep one.")


SettingsT = TypeVar("SettingsT", bound=Settings)


def parse(kind: type[SettingsT], given: dict[str, Any], source: str) -> SettingsT:
    """Validate settings, and word the first fault for a person."""
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        fault = error.errors()[0]
        where: list[str] = []
        for part in fault["loc"]:
            if isinstance(part, int):
                where[-1] += f" #{part + 1}"
            elif "[" not in part and part not in {"float", "constrained-float", "str"}:
                where.append(part)  # the others name the member of a union that was tried
        problem = {
            "missing": "this key is required.",
            "tuple_type": "a list is expected, in square brackets; or a [[table]], in double ones.",
        }.get(fault["type"], fault["msg"].removeprefix("Value error, "))
        raise InputError(f"{', '.join([source, *where])}: {problem}") from None
