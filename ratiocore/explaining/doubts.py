"""Which readings of a record were weighed, and why the likeliest won."""

from collections.abc import Iterator
from itertools import groupby
from math import exp
from operator import itemgetter

from ratiocore.explaining.account import Row
from ratiocore.wording import figure

PARTS = {
    "log_prior": "records like that are {} times as common",
    "log_reported": "the reported figures are {} times as likely to come from it",
    "log_true": "its true values are {} times as plausible for the domain, size and last period",
}


def _percent(probability: float) -> str:
    return (
        "over 99 %"
        if probability > 0.99
        else "under 1 %"
        if probability < 0.01
        else f"{100 * probability:.0f} %"
    )


def doubt_sentence(doubt: Row) -> str:
    known = doubt["probability"] is not None
    chance = (
        f"is wrong with a probability of {_percent(doubt['probability'])}"
        if known
        else "looks wrong"
    )
    likely = f"If so, it is likeliest {figure(doubt['likely'])}."
    return f"{figure(doubt['value'])} {chance} ({doubt['kind']}). {likely}"


def _reading(changes: list[Row]) -> str:
    if changes[0]["column"] is None:
        return "as it stands"
    return ", ".join(
        f"{each['column']} is {figure(each['likely'])} ({each['kind']})" for each in changes
    )


def _why(winner: Row, rival: Row) -> str:
    """The parts of the weight in which the winner is ahead, largest first."""
    leads = sorted(
        ((winner[part] - rival[part], words) for part, words in PARTS.items()), reverse=True
    )
    reasons = [
        words.format("over a million" if lead > 13.8 else figure(float(f"{exp(lead):.2g}")))
        for lead, words in leads
        if lead > 0.1
    ]
    return "; and ".join(reasons) or "the two are nearly level"


def reading_lines(rows: list[Row]) -> Iterator[str]:
    """`rows` are a record's in `readings`, in their order."""
    readings = [list(changes) for _, changes in groupby(rows, itemgetter("reading"))]
    readings.sort(key=lambda changes: -changes[0]["probability"])
    yield "The likeliest readings of the record:"
    for changes in readings:
        about = changes[0]
        verdict = _percent(about["probability"]) if about["passes"] else "it breaks a rule"
        yield f"  {_reading(changes)}: {verdict}"
    passing = [changes[0] for changes in readings if changes[0]["passes"]]
    if len(passing) > 1:
        yield f"  The first beats the next because {_why(*passing[:2])}."
    elif passing:
        yield "  No other reading that passes the rules comes near the first."
