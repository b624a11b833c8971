"""Which method a study recommends for a target, and the lines of configuration that adopt it."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from ratiocore.arrays import Floats
from ratiocore.settings.target import MethodSettings, Target
from ratiocore.simulation.design import Contender, Protocol
from ratiocore.simulation.protocols import Scenario
from ratiocore.simulation.tally import Tally
from ratiocore.simulation.trials import Term

CLEAR = 2.0
"""A lead of this many standard errors is more than the chance of the draws."""

LOSSES = {
    "production": ("combined error", [Term.ABSOLUTE, Term.BY_DOMAIN, Term.TOTAL]),
    "wada": ("sum of deviations", [Term.ABSOLUTE]),
    "pannekoek": ("difference from the observed mean", [Term.TOTAL]),
}


def _lines(header: str, settings: MethodSettings, first: str) -> list[str]:
    given = settings.model_dump(exclude_unset=True, exclude_none=True, exclude={"override"})
    keys = sorted(given, key=lambda key: (key != first, key != "by"))
    return [header, *(f"{key} = {json.dumps(given[key], ensure_ascii=False)}" for key in keys)]


def as_toml(target: Target) -> str:
    tables = [_lines("[[impute]]", target, "target")]
    tables += [_lines("[[impute.override]]", override, "domain") for override in target.override]
    return "\n\n".join("\n".join(lines) for lines in tables) + "\n"


def _losses(protocol: Protocol, tallies: Sequence[Tally]) -> Floats:
    """By repeat and contender. Each measure counts alike: it is divided by its least mean."""
    measures = np.sum([tally.overall for tally in tallies], axis=0)[:, :, LOSSES[protocol][1]]
    least = measures.mean(axis=0).min(axis=0)
    return np.asarray((measures / np.maximum(least, 1e-12)).mean(axis=2))


def _lead(losses: Floats, best: int, other: int) -> tuple[float, float]:
    """The share by which `best` has the lower loss, and its standard error over paired repeats."""
    ours, theirs = losses[:, best], losses[:, other]
    if theirs.mean() < 1e-3:  # beside a least loss of 1: both are exact but for rounding
        return 0.0, 0.0
    ratio = ours.mean() / theirs.mean()
    deviations = (ours - ratio * theirs) / theirs.mean()
    error = deviations.std(ddof=1) / np.sqrt(len(ours)) if len(ours) > 1 else np.inf
    return float(1 - ratio), float(error)


def _name(contender: Contender) -> str:
    on_one = contender.predictor and not contender.target.sequence
    return f"{contender.method} on {contender.predictor}" if on_one else contender.method


def _comparison(loss: str, rival: str, gain: float, error: float) -> str:
    text = f"{loss} is {gain:.1%} lower than that of {rival}"
    text += f" (standard error {error:.1%})." if np.isfinite(error) else "."
    return text if _is_clear(gain, error) else f"{text} That may be chance."


def _is_clear(gain: float, error: float) -> bool:
    return gain > max(CLEAR * error, 1e-9)


def recommend(
    protocol: Protocol, configured: Target, scenario: Scenario, tallies: Sequence[Tally]
) -> dict[str, Any]:
    """The contender with the least loss, unless it does not clearly beat the configured rule."""
    rivals, losses = scenario.contenders, _losses(protocol, tallies)
    counts = np.sum([tally.sums[:, :, 0] for tally in tallies], axis=0)
    unfilled, names = counts[:, Term.UNFILLED], [_name(each) for each in rivals]
    advice = {"target": scenario.target, "change": False, "configuration": as_toml(configured)}
    if (counts[:, Term.HIDDEN] == unfilled).all():
        reason = "No hidden value was filled: the target has too few donors for these methods."
        return advice | {"reason": reason}

    best, *rest = np.lexsort((losses.mean(axis=0), unfilled)).tolist()
    same = (
        n for n, each in enumerate(rivals) if each.target.model_dump() == configured.model_dump()
    )
    current = next(same, None)
    other = current if current in rest else next(iter(rest), None)
    if other is None:
        reason = f"Only {names[best]} was tried."
    elif unfilled[other] > unfilled[best]:
        reason = f"Fewer values were left unfilled by {names[best]} than by {names[other]}."
    else:
        gain, error = _lead(losses, best, other)
        rival = f"the {'configured' if other == current else 'next best,'} {names[other]}"
        reason = _comparison(f"With {names[best]}, the {LOSSES[protocol][0]}", rival, gain, error)
        advice |= {"gain": gain, "gain_se": error if np.isfinite(error) else None}
        best = other if other == current and not _is_clear(gain, error) else best
    if current is None:
        reason += f" The configured {configured.method} was not compared."
        beaten = [unfilled[n] > unfilled[best] or _is_clear(*_lead(losses, best, n)) for n in rest]
        if not any(beaten):
            return advice | {"reason": reason}
    adopted = {"method": names[best], "configuration": as_toml(rivals[best].target)}
    return advice | adopted | {"change": best != current, "reason": reason}
