"""What a Monte Carlo study is asked to do, and the methods that compete in it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field

from ratiocore.errors import InputError, suggestion
from ratiocore.methods.contract import ESTIMATOR_KEYS, METHODS_OWN_KEYS
from ratiocore.methods.registry import method_named, method_of
from ratiocore.names import ALL
from ratiocore.settings.parsing import Settings, parse
from ratiocore.settings.plan import Plan
from ratiocore.settings.target import Target

Protocol = Literal["production", "wada", "pannekoek"]

USUAL_RATE = 0.1
USUAL_REPEATS = {"production": 100, "wada": 100, "pannekoek": 500}
USUAL_METHODS = {
    "production": ["ratio", "wada", "means", "huber", "boost", "auto"],
    "wada": ["A", "B", "B'"],
    "pannekoek": ["means", "median", "huber", "tukey"],
}

OWN_KEYS = [*ESTIMATOR_KEYS, *METHODS_OWN_KEYS]
"""Settings that belong to the method that they were written for."""

TUNABLE = [*OWN_KEYS, "min_donors", "fence"]


class Design(Settings):
    """None leaves a setting to the protocol."""

    protocol: Protocol = "production"
    methods: tuple[str, ...] = ()
    repeats: Annotated[int, Field(ge=1)] | None = None
    rate: Annotated[float, Field(gt=0, lt=1)] | Literal["actual"] | None = None
    level: str | None = None
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0

    @property
    def repeats_wanted(self) -> int:
        return self.repeats or USUAL_REPEATS[self.protocol]

    @property
    def hiding_rate(self) -> float | Literal["actual"]:
        return self.rate or ("actual" if self.protocol == "wada" else USUAL_RATE)


@dataclass(frozen=True)
class Contender:
    """One way to impute a target."""

    method: str  # as the tables name it
    target: Target  # as a configuration would adopt it
    predictor: str | None = None  # in Pannekoek's protocol, the one that it starts from


def _split(text: str) -> tuple[str, dict[str, Any]]:
    """`B:c=4:scale=mad` is the method B with two settings."""
    name, *pairs = (part.strip() for part in text.replace("′", "'").split(":"))
    method_named(name)
    settings: dict[str, Any] = {}
    for key, _, value in (pair.partition("=") for pair in pairs):
        if key not in TUNABLE:
            raise InputError(
                f"The method '{text}' has no setting '{key}'. {suggestion(key, TUNABLE)}"
            )
        settings[key] = value.split("+") if key == "sequence" else value
    return name, settings


def changed(target: Target, source: str, **changes: Any) -> Target:
    """A checked copy of a rule."""
    target = parse(Target, target.model_dump(exclude_unset=True) | changes, source)
    method_of(target)
    return target


def with_method(target: Target, text: str) -> Target:
    """The rule under another method, in every domain. Its own method keeps it as it is."""
    name, settings = _split(text)
    source = f"The method '{text}'"
    if name == target.method.replace("′", "'"):
        return changed(target, source, **settings)
    dropped = {"method", *OWN_KEYS}
    overrides = [each.model_dump(exclude_unset=True, exclude=dropped) for each in target.override]
    kept = [override for override in overrides if len(override) > 1]
    settings = dict.fromkeys([*OWN_KEYS, "ratio"]) | settings
    return changed(target, source, **settings, method=name, override=kept)


def contenders(design: Design, target: Target) -> list[Contender]:
    texts: Sequence[str] = design.methods or USUAL_METHODS[design.protocol]
    if design.protocol == "production" and not design.methods:
        texts = [target.method, *texts]
    distinct = dict.fromkeys(text.strip().replace("′", "'") for text in texts)
    return [Contender(text, with_method(target, text)) for text in distinct]


def design_of(asked: dict[str, Any], plan: Plan, levels: Sequence[str]) -> Design:
    """A checked design. All its faults show before the extract is read."""
    design = parse(Design, asked, "simulate")
    targets, known = [target for target in plan.impute if target.by], [ALL, *levels]
    if not targets:
        raise InputError("No target has a predictor, so there are no methods to compare.")
    if design.level is not None and design.protocol != "pannekoek":
        raise InputError("`level` is for Pannekoek's protocol. The others use every level.")
    if design.level is not None and design.level not in known:
        raise InputError(f"No level is named '{design.level}'. {suggestion(design.level, known)}")
    for target in targets:
        contenders(design, target)
    return design
