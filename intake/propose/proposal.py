"""A first configuration for an extract, proposed from a sample of its records."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from ratiocore.errors import InputError, some, suggestion
from ratiocore.names import ALL, PREVIOUS, status_of
from ratiocore.settings.parsing import parse
from ratioflow.intake.config.document import Config, Document, Operation, Source
from ratioflow.intake.database import connect
from ratioflow.intake.load.ingest import ingest
from ratioflow.intake.propose import hints
from ratioflow.intake.propose.amounts import judge, may_be_amount
from ratioflow.intake.propose.balances import Sum, find_sums
from ratioflow.intake.propose.columns import Sampled
from ratioflow.intake.propose.design import Weights, find_strata, find_weights
from ratioflow.intake.propose.keys import Key, find_key
from ratioflow.intake.propose.levels import WORTH_CROSSING, Classification, find_levels
from ratioflow.intake.propose.missing import DASH, Marks, find_marks
from ratioflow.intake.propose.sampling import Sample, draw
from ratioflow.intake.propose.targets import Target, choose_targets, mostly_blank, plan_target
from ratioflow.intake.sources.table import key

MOST_AMOUNTS = 100
MOST_CODES = 100
MOST_RATIOS = 12
MOST_LABEL_ROWS = 5
CHECKED_CELLS = 200_000
"""An extract of this size is also loaded as a run would load it."""


@dataclass(frozen=True)
class Proposal:
    """What each column was taken for."""

    given: dict[str, Any]
    """The settings of [extract] that come from the user."""
    sample: Sample
    key: Key
    amounts: list[Sampled]
    marks: dict[str, Marks]
    """For each of the amounts."""
    weights: Weights
    strata: list[Sampled]
    classification: Classification
    targets: list[Target]
    sums: list[Sum]
    unrelated: list[Sampled]
    """Columns that are spread like amounts but do not grow with them."""
    blank: list[Sampled]
    """Amounts that are not imputed, because their blanks may mean 0."""
    unread: list[Sampled]
    """Amounts beyond MOST_AMOUNTS."""

    @property
    def document(self) -> dict[str, Any]:
        """The configuration's tables."""
        return {
            "extract": self._extract(),
            "level": self._levels(),
            "impute": [target.settings for target in self.targets],
            "balance": [balance(one) for one in self.sums if not one.short],
            "errors": {"correct": True},
        }

    @property
    def symbols(self) -> list[str]:
        """Those that are taken for gaps. In a file without zeros, a dash may well be one."""
        found = sorted({symbol for marks in self.marks.values() for symbol in marks.symbols})
        zeros = any((amount.reported == 0).any() for amount in self.amounts)
        return [symbol for symbol in found if zeros or not DASH.fullmatch(symbol)]

    def _extract(self) -> dict[str, Any]:
        real = {
            name: [found.value for found in marks.labelled if found.seems_an_amount]
            for name, marks in self.marks.items()
        }
        found = {
            "id": _one_or_list(self.key.names),
            "period": _one_or_list([column.name for column in self.key.period]),
            "weight": self.weights.chosen and self.weights.chosen.name,
            "strata": [column.name for column in self.strata],
            "missing": self.symbols,
            "missing_in": {name: marks.gaps for name, marks in self.marks.items() if marks.gaps},
            "amounts_in": {name: values for name, values in real.items() if values},
        }
        return self.given | {setting: value for setting, value in found.items() if value}

    def _levels(self) -> list[dict[str, Any]]:
        tables: list[dict[str, Any]] = []
        taken = {ALL}
        for level in self.classification.levels:
            title = level.code.name.replace(":", " ")
            if numbered := re.fullmatch(r"level[_ ]?(\d[\d_.]*)", title, re.IGNORECASE):
                title = numbered[1].replace("_", ".")
            title += f"_{level.prefix}" if level.prefix else ""
            while title.casefold() in taken:
                title += "_"
            taken.add(title.casefold())
            prefix = {"prefix": level.prefix} if level.prefix else {}
            tables.append({"name": title, "column": level.code.name, **prefix})
        if self.classification.cross and self.classification.gain >= WORTH_CROSSING:
            tables[-1]["cross"] = [self.classification.cross.name]
        return tables


def balance(one: Sum) -> dict[str, Any]:
    """A [[balance]] table."""
    tolerance = {"tolerance": one.tolerance} if one.tolerance else {}
    return {"parts": one.parts, "total": one.total, **tolerance}


def propose(files: Sequence[Path], destination: Path, stated: Mapping[str, object]) -> Proposal:
    """`stated` has the settings of [extract] that the user gave. With no files, it has a `url`."""
    listed = [_path(file, destination.parent) for file in files]
    path = {"path": _one_or_list(listed)} if files else {}
    given: dict[str, Any] = {**path, **stated, "id": stated.get("id", "")}
    any_target = {"target": "?", "last_resort": "median"}
    draft = _config(destination, {"extract": given, "impute": [any_target]})
    origin = str(files[0]) if files else "The query's result"
    with (
        TemporaryDirectory(prefix="ratioflow-") as folder,
        connect(spill=Path(folder), memory_limit=Operation().ample_memory) as connection,
    ):
        sample = draw(files, draft, connection, Path(folder))
        ids = _stated_ids(origin, sample, draft.settings.extract)
        proposal = _judge(origin, sample, given, ids)
        config = _config(destination, proposal.document)
        if files and sample.whole and sample.size * len(sample.columns) <= CHECKED_CELLS:
            ingest(config, list(files), connection, Path(folder))  # names totals and notes
    return proposal


def _one_or_list(names: list[str]) -> str | list[str]:
    return names[0] if len(names) == 1 else names


def _config(path: Path, document: dict[str, Any]) -> Config:
    return Config(path, "", parse(Document, document, "options"))


def _path(file: Path, folder: Path) -> str:
    """Relative where the two are near, and so likely to be moved together."""
    whole = file.parent.resolve() / file.name
    near = whole.is_relative_to(folder.resolve().parent)
    return Path(os.path.relpath(whole, folder.resolve()) if near else whole).as_posix()


def _stated_ids(origin: str, sample: Sample, source: Source) -> list[Sampled]:
    columns = {key(column.name): column for column in sample.columns}
    stated = [name for name in source.id_columns if name]
    for name in stated:
        if key(name) not in columns:
            known = [column.name for column in sample.columns]
            raise InputError(f"{origin} has no column '{name}'. {suggestion(name, known)}")
    return [columns[key(name)] for name in stated]


def _judge(origin: str, sample: Sample, given: dict[str, Any], ids: list[Sampled]) -> Proposal:
    columns = [column for column in sample.columns if column.distinct and column not in ids]
    _refuse_label_rows(origin, columns)
    numeric = [c for c in columns if may_be_amount(c, first=c is sample.columns[0])]
    numeric = [column for column in numeric if not column.name.startswith(PREVIOUS)]
    marks = find_marks(numeric)
    cleaned = [column.without(marks[column.name].among(column)) for column in numeric]
    cleaned = [column for column in cleaned if len(column.reported)]
    if not cleaned or not (judged := judge(cleaned)).amounts:
        raise InputError(f"{origin} has no column of amounts. Check that it is the extract.")

    def others(*taken: Sampled | None) -> list[Sampled]:
        names = {column.name for column in taken if column}
        return [column for column in columns if column.name not in names]

    weights = find_weights(others(*judged.amounts), judged.size)
    designed = [weights.chosen, *weights.doubtful, *weights.probabilities]
    free = {column.name for column in others(*designed)}
    # An item that is seldom above 0 shows itself only as a part of a sum.
    ranked = [*judged.amounts, *judged.unsure, *(c for c in cleaned if c.distinct > 3)]
    summable = set([c for c in dict.fromkeys(ranked) if c.name in free][:MOST_AMOUNTS])
    sums = find_sums([column for column in cleaned if column in summable])
    summed = {name for one in sums for name in one.columns}
    unrelated = [c for c in judged.unsure if c.name in free and c.name not in summed]
    amounts = [c for c in cleaned if c in summable and (c in judged.amounts or c.name in summed)]

    rest = others(*amounts, *judged.amounts, weights.chosen)
    found = find_key(rest, sample.columns[0], sample.whole, ids)
    if found is None:
        raise InputError(
            f"{origin}: no column, and no two or three, tell the records apart. Remove any lines "
            "that are repeated or are no businesses; or add an id, and name it with --id."
        )
    unrelated = [column for column in unrelated if column.name not in found.names]
    if found.period:  # the id repeats, and must not pass for strata that settle a weight
        weights = find_weights(others(*judged.amounts, *found.columns), judged.size)

    balances = [one for one in sums if not one.short]
    blank = [c for c in amounts if c.name not in summed and mostly_blank(c, amounts)]
    chosen = choose_targets(_without_clashes(amounts, blank, sample), balances)
    targets = [plan_target(column, amounts, balances, found.before) for column in chosen]

    codes = [c for c in others(*amounts, *unrelated, *designed, *found.period) if _is_code(c)]
    codes = sorted(codes, key=lambda code: not code.called(hints.INDUSTRY))[:MOST_CODES]
    # The first part of a key is the firm, and no class of firms.
    codes = [c for c in codes if c not in found.columns or c.distinct < found.widest]
    ratios = [ratio for target in targets for ratio in target.ratios]
    return Proposal(
        given=given,
        sample=sample,
        key=found,
        amounts=amounts,
        marks={column.name: marks[column.name] for column in amounts},
        weights=weights,
        strata=find_strata(weights.chosen, codes) if weights.chosen else [],
        classification=find_levels(codes, ratios[:: len(ratios) // MOST_RATIOS + 1], judged.size),
        targets=targets,
        sums=sums,
        unrelated=unrelated,
        blank=blank,
        unread=[column for column in judged.amounts if column not in summable],
    )


def _is_code(column: Sampled) -> bool:
    measured = column.numeric and not column.whole and column.share(r"\d\d?(\.\d\d?)?") < 1
    # In a file of plants, the firm's number is shared by a few records too.
    fewest = 10 if column.called(hints.ID) and not column.called(hints.INDUSTRY) else 3
    return column.distinct > 1 and column.repeats >= fewest and not (measured or column.is_time)


def _refuse_label_rows(origin: str, columns: Sequence[Sampled]) -> None:
    """Rows under the header with words in most columns of numbers, and no number in any."""
    numeric = [column for column in columns if column.numeric]
    rows = 0
    for row in range(min(MOST_LABEL_ROWS, len(columns[0].which)) if numeric else 0):
        worded = [c for c in numeric if c.which[row] >= 0 and c.counts[c.which[row]] <= 2]
        if len(worded) <= len(numeric) / 2 or any(np.isfinite(c.values[row]) for c in numeric):
            break
        rows += 1
    if rows:
        which = f"{rows} rows under the header hold" if rows > 1 else "row under the header holds"
        raise InputError(
            f"{origin}: the {which} words where the records have numbers, as labels or units do. "
            "Remove every row between the header and the first record."
        )


def _without_clashes(
    amounts: Sequence[Sampled], blank: Sequence[Sampled], sample: Sample
) -> list[Sampled]:
    names = {key(column.name) for column in sample.columns}
    free = [column for column in amounts if key(status_of(column.name)) not in names]
    if not free:
        raise InputError(
            f"Each amount, {some(c.name for c in amounts)}, has a column NAME_status beside it, "
            "which the results need for themselves. Rename or remove those columns."
        )
    return [column for column in free if column not in blank] or free
