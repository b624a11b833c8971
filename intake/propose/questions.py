"""What a proposal is unsure of, where the answer moves the totals."""

from collections.abc import Iterable, Iterator

import numpy as np

from ratiocore.errors import some
from ratiocore.wording import count
from ratioflow.intake.propose import hints
from ratioflow.intake.propose.columns import Sampled
from ratioflow.intake.propose.periods import needs_start, possible_periods
from ratioflow.intake.propose.proposal import MOST_AMOUNTS, Proposal

SURE_SUM = 0.8
MATERIAL = 0.01
"""Of a total, or of the records."""
FEW_PERIODS = 12
FEW_RECORDS = 100


def questions(proposal: Proposal) -> list[str]:
    """Each says what was seen, what was chosen, and what to do if that is wrong."""
    topics = (_sample, _key, _weights, _gaps, _amounts, _signs, _sums, _levels)
    return [question for topic in topics for question in topic(proposal)]


def _listed(columns: Iterable[Sampled]) -> str:
    return some((f"'{column.name}'" for column in columns), 8)


def _sample(proposal: Proposal) -> Iterator[str]:
    if proposal.sample.rows is None:
        yield (
            "Are the first records like the rest? Only they were seen. If the records are "
            "sorted, run `init` on a copy in plain UTF-8 text or Parquet, which it can sample."
        )


def _key(proposal: Proposal) -> Iterator[str]:
    key = proposal.key
    if repeated := key.repeated:
        yield (
            f"Is {_listed(key.columns)} the id? It repeats in {repeated:,} of the records seen, so "
            "a run is rejected. `ratioflow check` names the lines."
        )
    if key.period and key.before is None:
        yield (
            f"Is {_listed(key.period)} the period? Its values show no order in time, so a run is "
            "rejected until they are written as 2024-01 is. If all records belong in one total, "
            "move it from `period` into `id`."
        )
    elif key.period:
        yield (
            f"Is {_listed(key.period)} the period? Each is run on its own, and has its own totals. "
            "If all records belong in one total, move it from `period` into `id`."
        )
        if needs_start(key.period):
            yield (
                f"With which '{key.period[-1].name}' does the year start? A run is rejected until "
                "you set `year_starts` under [extract]: 1, or 4 for April to March."
            )
    elif len(key.columns) > 1 and not proposal.given["id"]:
        yield (
            f"Is each {_listed(key.columns)} a business of its own? No single column tells the "
            "records apart. If some are periods, versions or subtotals, they count twice."
        )
    elif not proposal.sample.whole:
        for column, *part in possible_periods(proposal.sample.columns):
            if not part and column.is_time and column.distinct <= FEW_PERIODS:
                yield (
                    f"Does a business come once for each '{column.name}'? None did in the sample, "
                    "so all records are taken for one period."
                )


def _weights(proposal: Proposal) -> Iterator[str]:
    chosen, doubtful = proposal.weights.chosen, proposal.weights.doubtful
    if chosen and (doubtful or not chosen.called(hints.DESIGN_WEIGHT)):
        rivals = f" It might also be {_listed(doubtful)}." if doubtful else ""
        yield (
            f"Is '{chosen.name}' the design weight? It is used as one, so each record counts "
            f"{chosen.reported.mean():.3g} times on average.{rivals} If not, change `weight`."
        )
    elif doubtful:
        yield (
            f"Is {_listed(doubtful)} a design weight? None is used, so each record counts once. "
            "If this is a sample, set `weight` under [extract]."
        )
    if chosen and (lacking := int((~(chosen.values > 0)).sum())):
        yield (
            f"What do the {lacking:,} records without a '{chosen.name}' above 0 stand for? "
            "A run is rejected until they have a weight, or are removed."
        )
    if not chosen and (probabilities := proposal.weights.probabilities):
        yield (
            f"Is {_listed(probabilities)} the probability of being sampled? Then the totals are "
            "those of the sample alone. Add a column of 1 / probability, and name it as `weight`."
        )


def _gaps(proposal: Proposal) -> Iterator[str]:
    marks = proposal.marks
    if symbols := proposal.symbols:
        yield (
            f"Does {some(map(repr, symbols), 8)} in an amount mean a gap? It is imputed. "
            "If it means 0, write 0 in the extract."
        )
    if dashes := sorted({s for own in marks.values() for s in own.symbols} - {*symbols}):
        yield (
            f"Does {some(map(repr, dashes))} in an amount mean 0 or a gap? No amount is written "
            "as 0. Its domains fail until you write 0 in the extract, or add it to `missing`."
        )
    if coded := [name for name in marks if marks[name].codes]:
        codes = sorted({code for name in coded for code in marks[name].codes})
        yield (
            f"Does {some(codes, 8)} in {some(map(repr, coded), 8)} mean a gap? It stands out from "
            "the other values, and is imputed. If it is real, take it out of `missing_in`."
        )
    if labelled := [name for name in marks if marks[name].labelled]:
        yield (
            f"Are the labelled values of {some(map(repr, labelled), 8)} read rightly? "
            "See `missing_in` and `amounts_in`."
        )
    if proposal.blank:
        yield (
            f"Does a blank in {_listed(proposal.blank)} mean 0? Most are blank and none is 0, so "
            "they are not imputed. If they are gaps, add an [[impute]]."
        )
    size = proposal.sample.size
    if stranded := [t.column for t in proposal.targets if t.stranded > MATERIAL * size]:
        yield (
            f"Are the records with no amounts active businesses? Their gaps in {_listed(stranded)} "
            "have no predictor, and get their domain's median. If not, remove `last_resort`."
        )


def _amounts(proposal: Proposal) -> Iterator[str]:
    if proposal.unrelated:
        yield (
            f"Is {_listed(proposal.unrelated)} an amount? It does not grow with the others, and "
            "is left as it is. If its total is wanted, add an [[impute]]."
        )
    if proposal.unread:
        yield (
            f"Are totals of {_listed(proposal.unread)} wanted? "
            f"Only the first {MOST_AMOUNTS} amounts were considered."
        )
    words = {c: int(c.counts[np.isnan(c.numbers)].sum()) for c in proposal.amounts}
    if unreadable := [column for column in words if words[column]]:
        yield (
            f"What is meant by the {count(sum(words.values()), 'unreadable value')} in "
            f"{_listed(unreadable)}? "
            "A domain that has one fails. `ratioflow check` names the lines."
        )


def _signs(proposal: Proposal) -> Iterator[str]:
    checked = {name for one in proposal.sums for name in one.false_negatives}
    for target in proposal.targets:
        values = target.column.reported
        material = -values[values < 0].sum() > MATERIAL * np.abs(values).sum()
        if target.signed is False and material and target.column.name not in checked:
            yield (
                f"Can '{target.column.name}' be negative? Only {(values < 0).sum():,} of its "
                "values are, and they are taken for errors. If it can, set `signed = true`."
            )


def _sums(proposal: Proposal) -> Iterator[str]:
    for one in proposal.sums:
        seen = f"Must {one}? It holds in {one.share:.0%} of the complete records"
        if one.short:
            yield f"{seen}; the rest seem to lack a part, so its [[balance]] is a comment."
        elif one.share < SURE_SUM:
            yield f"{seen}, and the rest are taken for errors. If not, remove its [[balance]]."


def _levels(proposal: Proposal) -> Iterator[str]:
    if (codes := proposal.classification.rejected) and proposal.sample.size >= FEW_RECORDS:
        yield (
            f"Is {_listed(codes)} the industry? No code explains the ratios, so all records form "
            "one domain. If it is, add a [[level]]."
        )
