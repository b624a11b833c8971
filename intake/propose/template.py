"""A proposal as the text of a commented configuration file."""

import json
from collections.abc import Iterator, Mapping

from ratioflow.intake.propose.proposal import Proposal


def render(proposal: Proposal) -> str:
    return "\n".join([*_extract(proposal), *_levels(proposal), *_rules(proposal), ""])


def _value(value: object) -> str:
    """JSON's strings, lists and booleans are TOML's too, but for one control character."""
    if isinstance(value, Mapping):
        return f"{{ {', '.join(f'{_value(key)} = {_value(v)}' for key, v in value.items())} }}"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _pairs(table: Mapping[str, object]) -> list[str]:
    return [f"{key} = {_value(value)}" for key, value in table.items()]


def _extract(proposal: Proposal) -> Iterator[str]:
    yield f"# Proposed by `ratioflow init` from {proposal.rows:,} records. Read it before use."
    yield "# Paths are relative to this file."
    yield "\n[extract]"
    yield from _pairs(proposal.extract)
    for found in proposal.labelled:
        meaning = "an amount" if found.seems_an_amount else "a gap"
        label = f"{found.value} in {_value(found.column)} is labelled {_value(found.label)}"
        yield f"#   {label}, and is taken for {meaning}."
    yield '# previous = "last_year.csv"    # last period, for predictors such as "previous.sales"'
    if proposal.symbols:
        yield "# These stand in amounts, and each fails its domain. If they mean a gap, say so:"
        yield f"# missing = {_value(proposal.symbols)}"
    else:
        yield '# missing = ["X", "-9999"]      # codes that mean a gap, besides blanks and NA'


def _levels(proposal: Proposal) -> Iterator[str]:
    if not proposal.levels:
        yield "\n# No classification was found, so all records form one domain. To name one:"
        yield '# [[level]]\n# name = "division"\n# column = "industry"\n# prefix = 2'
        return
    yield "\n# The classification, coarsest first. Gaps take the finest domain with enough donors."
    for n, level in enumerate(proposal.levels):
        yield "\n[[level]]" if n else "[[level]]"
        yield from _pairs(level)
    if proposal.other_codes:
        yield f"# cross = {_value(proposal.other_codes[:3])}    # splits these domains further"


def _rules(proposal: Proposal) -> Iterator[str]:
    yield "\n# What to impute. A gap takes the first of `by` that is reported and positive;"
    yield "# those whose ratio to the target varies least stand first."
    for n, rule in enumerate(proposal.rules):
        tally = proposal.tallies[rule["target"]]
        counts = f"reported: {tally.reported:,}, gaps: {tally.gaps:,}"
        counts += f", negative: {tally.negatives:,}" if tally.negatives else ""
        yield ("\n" if n else "") + f"[[impute]]    # {counts}"
        yield from _pairs(rule)
