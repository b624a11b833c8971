"""A proposal as the text of a commented configuration file."""

import json
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ratioflow.intake.propose.proposal import Proposal, balance
from ratioflow.intake.propose.sampling import Sample

Document = Mapping[str, Any]


def render(proposal: Proposal, questions: Sequence[str]) -> str:
    lines = [f"# Proposed by `ratioflow init` from {records(proposal.sample)}."]
    lines.append("# Read it before use. Paths are relative to this file.")
    for question in questions:
        lines += ["#", *_comment(question)]
    document = proposal.document
    for section in (_extract, _levels, _targets, _balances, _errors):
        lines += section(proposal, document)
    return "\n".join([*lines, ""])


def records(sample: Sample) -> str:
    """How many records were seen, in words."""
    if sample.whole:
        return f"{sample.size:,} records"
    if sample.rows is None:
        return f"{sample.size:,} of the first records"
    return f"{sample.size:,} of about {float(f'{sample.rows:.2g}'):,.0f} records"


def _comment(text: str) -> list[str]:
    """A column's name may hold line breaks and control characters, which a comment may not."""
    printable = "".join(c if c.isprintable() else " " for c in text)
    return textwrap.wrap(printable, 98, initial_indent="# ", subsequent_indent="# ")


def _value(value: object) -> str:
    """JSON's strings, lists and booleans are TOML's too, but for one control character."""
    if isinstance(value, Mapping):
        return f"{{ {', '.join(f'{_value(key)} = {_value(v)}' for key, v in value.items())} }}"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _pairs(table: Mapping[str, object]) -> list[str]:
    return [f"{key} = {_value(value)}" for key, value in table.items()]


def _extract(proposal: Proposal, document: Document) -> Iterator[str]:
    yield "\n[extract]"
    yield from _pairs(document["extract"])
    for found in (found for marks in proposal.marks.values() for found in marks.labelled):
        meaning = "an amount" if found.seems_an_amount else "a gap"
        label = f"{found.value} in {_value(found.column)} is labelled {_value(found.label)}"
        yield f"#   {label}, and is taken for {meaning}."
    if not proposal.key.period:
        yield '# previous = "last_year.csv"    # last period, for predictors like "previous.sales"'


def _levels(proposal: Proposal, document: Document) -> Iterator[str]:
    found = proposal.classification
    if not found.levels:
        yield "\n# No classification was found, so all records form one domain. To name one:"
        yield '# [[level]]\n# name = "division"\n# column = "industry"\n# prefix = 2'
        return
    yield "\n# The classification, coarsest first. Gaps take the finest domain with enough donors."
    yield f"# It explains {max(found.explained, 0):.0%} of the variation in the ratios."
    for n, level in enumerate(document["level"]):
        yield "\n[[level]]" if n else "[[level]]"
        yield from _pairs(level)
    if found.cross and "cross" not in document["level"][-1]:
        yield f"# cross = {_value([found.cross.name])}    # would explain {found.gain:.0%} more"


def _targets(proposal: Proposal, document: Document) -> Iterator[str]:
    yield "\n# What to impute. A gap takes the first of `by` that is reported and positive;"
    yield "# those whose ratio to the target varies least stand first."
    for n, target in enumerate(proposal.targets):
        column = target.column
        counts = f"reported: {len(column.reported):,}, gaps: {column.gaps:,}"
        if negatives := (column.reported < 0).sum():
            counts += f", negative: {negatives:,}"
        yield ("\n" if n else "") + f"[[impute]]    # {counts}"
        yield from _pairs(target.settings)


def _balances(proposal: Proposal, document: Document) -> Iterator[str]:
    for one in proposal.sums:
        lines = [
            f"[[balance]]    # holds in {one.share:.1%} of {one.complete:,} complete records",
            *_pairs(balance(one)),
        ]
        yield ""
        yield from (f"# {line}" if one.short else line for line in lines)


def _errors(proposal: Proposal, document: Document) -> Iterator[str]:
    yield "\n# A reported value of a target that breaks a rule, or is very probably wrong, is"
    yield "# replaced by its likeliest true value. The table `edits` keeps the original. With"
    yield "# false, it stays in the totals and is only listed in `doubts`."
    yield "[errors]"
    yield from _pairs(document["errors"])
