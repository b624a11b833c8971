"""The methods by name: ratioflow's own, and those that other packages add."""

from functools import cache
from importlib.metadata import entry_points

from ratiocore.errors import InputError, suggestion
from ratiocore.methods.auto.model import AUTO
from ratiocore.methods.boost.model import BOOST
from ratiocore.methods.contract import Method
from ratiocore.methods.donor.method import NEAREST_DONOR
from ratiocore.methods.ratio import RATIOS, Ratio
from ratiocore.names import DONOR
from ratiocore.settings.plan import Plan
from ratiocore.settings.target import MethodSettings

ENTRY_POINTS = "ratioflow.methods"
"""A package adds a method by naming a `Method` object in this group of its entry points."""

BUILT_IN: dict[str, Method] = {**RATIOS, "boost": BOOST, "auto": AUTO, DONOR: NEAREST_DONOR}


@cache
def methods() -> dict[str, Method]:
    return {entry.name: entry.load() for entry in entry_points(group=ENTRY_POINTS)} | BUILT_IN


def method_named(name: str) -> Method:
    plain = name.replace("′", "'")
    if found := BUILT_IN.get(plain) or methods().get(plain):
        return found
    raise InputError(f"Unknown method '{name}'. {suggestion(name, methods())}")


def method_of(settings: MethodSettings) -> Method:
    return method_named(settings.method).configured(settings)


def is_plain_ratio(name: str) -> bool:
    return isinstance(method_named(name), Ratio)


def check_methods(plan: Plan) -> None:
    """A setting that no method would read is a mistake, and must not pass in silence."""
    for target in plan.impute:
        every = [
            method_of(variant) for variant in (target, *map(target.overridden, target.override))
        ]
        for settings, own in zip(target.as_written, every, strict=True):
            # A target hands its settings down to overrides, and an override may inherit its method.
            names_its_method = settings is not target and "method" in settings.model_fields_set
            readers, name = ([own], settings.method) if names_its_method else (every, target.method)
            for key in sorted(settings.model_fields_set):
                if getattr(settings, key) is not None and not any(m.reads(key) for m in readers):
                    raise InputError(
                        f"'{target.name}': `{key}` has no effect under the method '{name}'. "
                        "Take it out, or choose a method that has this setting."
                    )


def summary_of(name: str) -> str:
    """A run may be read where the package that added its method is not installed."""
    found = BUILT_IN.get(name.replace("′", "'")) or methods().get(name)
    return found.summary if found else "a method from another package"
