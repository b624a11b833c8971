"""A first configuration for an extract, proposed from its contents."""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ratiocore.errors import InputError, some, suggestion
from ratiocore.names import ALL, PREVIOUS, status_of
from ratiocore.settings.parsing import parse
from ratiocore.settings.target import MOST_NEGATIVES
from ratioflow.intake.config.document import Config, Document, Operation, Source
from ratioflow.intake.database import Connection, connect, name
from ratioflow.intake.load.header import named_columns
from ratioflow.intake.load.ingest import ingest, unload
from ratioflow.intake.load.labels import Labelled, LabelledAmountsError
from ratioflow.intake.propose import roles
from ratioflow.intake.propose.roles import Sample
from ratioflow.intake.sources.formats import open_table
from ratioflow.intake.sources.table import Reading, key

MOST_AMOUNTS = 100  # reading each takes DuckDB megabytes, however few the records
MOST_TARGETS = 12
MOST_PREDICTORS = 3

Values = NDArray[np.float64]


@dataclass(frozen=True)
class Tally:
    """One amount, counted over the whole extract."""

    reported: int
    gaps: int
    negatives: int

    @property
    def signed(self) -> bool:
        return self.negatives > MOST_NEGATIVES * self.reported


@dataclass(frozen=True)
class Proposal:
    """The tables of a configuration, and what its comments tell."""

    extract: dict[str, Any]
    levels: list[dict[str, Any]]
    rules: list[dict[str, Any]]
    rows: int
    tallies: dict[str, Tally]
    other_codes: list[str]
    symbols: list[str]
    """Short texts, such as X, that stand in amounts and may be missing-value codes."""
    labelled: Sequence[Labelled]
    warnings: list[str]


def propose(files: Sequence[Path], destination: Path, stated: Mapping[str, object]) -> Proposal:
    """`stated` has the settings of [extract] that the user gave."""
    listed = [_path(file, destination.parent) for file in files]
    extract: dict[str, Any] = {"path": listed if listed[1:] else listed[0], "id": "", **stated}
    source = parse(Source, extract, "options")
    with (
        TemporaryDirectory(prefix="ratioflow-") as folder,
        connect(spill=Path(folder), memory_limit=Operation().ample_memory) as connection,
    ):
        samples = _sample(files[0], source, connection, Path(folder))
        extract["id"] = _id(files[0], samples, source.id)
        others = [column for column in samples if column.name != extract["id"] and column.counts]
        amounts = [c.name for c in others if c.is_amount and not c.name.startswith(PREVIOUS)]
        if not amounts:
            raise InputError(f"{files[0]} has no column of amounts. Check that it is the extract.")
        amounts, unread = amounts[:MOST_AMOUNTS], amounts[MOST_AMOUNTS:]

        def load() -> int:
            rule = {"target": amounts[0], "last_resort": "median"}
            draft = parse(Document, {"extract": extract, "impute": [rule]}, "options")
            config = Config(destination, "", draft)
            return ingest(config, list(files), connection, Path(folder), amounts).rows

        labelled: Sequence[Labelled] = []
        try:
            rows = load()
        except LabelledAmountsError as asked:
            labelled = asked.found
            extract |= _meanings(labelled)
            unload(connection)
            rows = load()
        tallies = _tallies(connection, amounts)
        values = _values(connection, amounts, rows)
        symbols, warnings = _symbols(connection), _warnings(connection, extract["id"])
    if labelled:
        columns = some(dict.fromkeys(found.column for found in labelled))
        warnings.append(f"Values of {columns} have labels. Check what was made of each.")
    if unread:
        warnings.append(
            f"Only the first {MOST_AMOUNTS} amounts were considered, not {some(unread)}."
        )
    codes = [column for column in others if column.is_code and len(column.counts) > 1]
    chain = roles.choose_levels(codes)
    rules = [_rule(target, tallies, values) for target in _targets(samples, tallies)]
    unused = [code.name for code in codes if not any(code is level for level in chain)]
    return Proposal(
        extract, _levels(chain), rules, rows, tallies, unused, symbols, labelled, warnings
    )


def _meanings(labelled: Sequence[Labelled]) -> dict[str, dict[str, list[float]]]:
    """The settings that say which labelled values are gaps, and which are amounts."""
    settings: dict[str, dict[str, list[float]]] = {}
    for found in labelled:
        setting = settings.setdefault("amounts_in" if found.seems_an_amount else "missing_in", {})
        setting.setdefault(found.column, []).append(found.value)
    return settings


def _path(file: Path, folder: Path) -> str:
    """Relative where the two are near, and so likely to be moved together."""
    whole = file.parent.resolve() / file.name
    near = whole.is_relative_to(folder.resolve().parent)
    return Path(os.path.relpath(whole, folder.resolve()) if near else whole).as_posix()


def _sample(path: Path, source: Source, connection: Connection, scratch: Path) -> list[Sample]:
    with ExitStack() as cleanup:
        known = [source.id] if source.id else []
        table = open_table(path, Reading(source, known, connection, scratch, cleanup))
        samples = roles.sample(connection, table, named_columns(table, []))
    if not samples:
        raise InputError(f"{path} has a header but no records. Check that it was delivered whole.")
    return samples


def _id(path: Path, samples: Sequence[Sample], stated: str) -> str:
    names = {key(column.name): column.name for column in samples}
    if stated and key(stated) not in names:
        raise InputError(f"{path} has no column '{stated}'. {suggestion(stated, names.values())}")
    if stated:
        return names[key(stated)]
    if chosen := roles.choose_id(samples):
        return chosen.name
    raise InputError(f"{path}: no column identifies each record. Add one, or name it with --id.")


def _tallies(connection: Connection, amounts: Sequence[str]) -> dict[str, Tally]:
    counts = (
        f"[count({a}), count(*) - count({a}), count(if({a} < 0, 1, NULL))]"
        for a in map(name, amounts)
    )
    found = connection.execute(f"SELECT {', '.join(counts)} FROM records").fetchall()[0]
    return {amount: Tally(*tally) for amount, tally in zip(amounts, found, strict=True)}


def _values(connection: Connection, amounts: Sequence[str], rows: int) -> dict[str, Values]:
    columns = ", ".join(f"coalesce({name(amount)}, 'nan')" for amount in amounts)
    step = rows // roles.SAMPLE_ROWS + 1
    query = f"SELECT {columns} FROM records WHERE hash(__row) % {step} = 0"
    found = connection.execute(query).fetchnumpy().values()
    return {amount: np.asarray(x, float) for amount, x in zip(amounts, found, strict=True)}


def _symbols(connection: Connection) -> list[str]:
    query = """SELECT DISTINCT trim(text) FROM originals
        WHERE problem = 'unreadable' AND regexp_full_match(trim(text), '\\D{1,4}')
        ORDER BY ALL LIMIT 5"""
    return [text for (text,) in connection.execute(query).fetchall()]


def _warnings(connection: Connection, id: str) -> list[str]:
    [(ids, unreadable)] = connection.execute(
        f"SELECT count(*) - count(DISTINCT {name(id)}), "
        "(SELECT count(*) FROM originals WHERE problem = 'unreadable') FROM records"
    ).fetchall()
    found = {f"Records with a repeated or missing '{id}'": ids, "Unreadable amounts": unreadable}
    return [f"{what}: {n:,}. `ratioflow check` names the lines." for what, n in found.items() if n]


def _levels(chain: Sequence[Sample]) -> list[dict[str, Any]]:
    levels: list[dict[str, Any]] = []
    if len(chain) == 1:
        levels = [{"column": chain[0].name, "prefix": n} for n in roles.prefixes(chain[0])]
    levels += [{"column": code.name} for code in chain]
    taken = {ALL}
    for n, level in enumerate(levels):
        title = level["column"].replace(":", " ")
        if numbered := re.fullmatch(r"level[_ ]?(\d[\d_.]*)", title, re.IGNORECASE):
            title = numbered[1].replace("_", ".")
        title += f"_{level['prefix']}" if "prefix" in level else ""
        while title.casefold() in taken:
            title += "_"
        taken.add(title.casefold())
        levels[n] = {"name": title, **level}
    return levels


def _targets(samples: Sequence[Sample], tallies: Mapping[str, Tally]) -> list[str]:
    """Amounts with gaps; and, while there is room, those in which later extracts may have some."""
    names = {key(column.name) for column in samples}
    free = [c for c in samples if c.name in tallies and key(status_of(c.name)) not in names]
    free = [column for column in free if tallies[column.name].reported]
    chosen = {column.name for column in free if tallies[column.name].gaps}
    if len(free) <= MOST_TARGETS or not chosen:
        headcounts = {c.name for c in free if c.called(roles.HEADCOUNT)}
        chosen |= set([c.name for c in free if c.name not in headcounts][:MOST_TARGETS])
    if not free:
        raise InputError(
            f"Each amount, {some(tallies)}, is empty or has a column NAME_status beside it, "
            "which the results need for themselves. Rename or remove those columns."
        )
    return [column.name for column in free if column.name in chosen or not chosen]


def _rule(
    target: str, tallies: Mapping[str, Tally], values: Mapping[str, Values]
) -> dict[str, Any]:
    """Predictors go by the mean distance of log |y/x| from its median."""
    y = np.abs(values[target])
    spreads = {}
    for predictor, x in values.items():
        both = (x > 0) & (y > 0)
        enough = both.sum() >= max(min(10, (y > 0).sum() / 2), 1)
        if enough and predictor != target and not tallies[predictor].signed:
            logs = np.log(y[both]) - np.log(x[both])
            spreads[predictor] = np.abs(logs - np.median(logs)).mean()
    ranked = sorted(spreads, key=spreads.__getitem__)
    by = ranked[:MOST_PREDICTORS]
    # The closest predictors are often missing together with the target.
    left = np.isnan(y) & ~np.any([values[predictor] > 0 for predictor in by], axis=0)
    by += [p for p in ranked[len(by) :] if (values[p][left] > 0).sum() > left.sum() / 2][:1]
    rule: dict[str, Any] = {"target": target, **({"by": by} if by else {"last_resort": "median"})}
    return rule | ({"signed": True} if tallies[target].signed else {})
