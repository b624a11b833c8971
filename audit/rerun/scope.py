"""Which domains a rerun redoes. A domain here is some record's finest, written LEVEL:CODE."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from math import inf

import numpy as np
import pyarrow as pa

from ratiocore.arrays import Flags, Ints
from ratiocore.census.records import Census
from ratiocore.errors import InputError, some
from ratiocore.settings.by_domain import settings_by_domain
from ratiocore.settings.target import Target
from ratioflow.audit.read.changes import attach, changed_records
from ratioflow.audit.store.migration import as_today
from ratioflow.audit.store.runs import Run
from ratioflow.audit.store.staging import Slot
from ratioflow.intake.config.document import Document
from ratioflow.intake.database import Connection, arrow, column_types

GATES = {"max_imputed_share", "max_unfilled_share"}


@dataclass(frozen=True)
class Scope:
    domains: list[str]
    changed: pa.Table  # the records that differ from the parent's
    same_rows: bool  # each record stands in the same row as in the parent
    positions: Ints  # of the records in those domains
    rows: Flags  # whether each row of the extract is one of them


SCOPE = Slot[Scope | None]("scope")  # None unless it is a rerun


def _differ(old: Target, new: Target) -> bool:
    """A gate that was loosened cannot move a value that passed it."""
    tighter = any(
        (inf if (now := getattr(new, gate)) is None else now)
        < (inf if (then := getattr(old, gate)) is None else then)
        for gate in GATES
    )
    before, after = (target.model_dump(exclude={"override", *GATES}) for target in (old, new))
    return tighter or before != after


def _retuned(census: Census, old: Document, new: Document) -> Flags:
    """The blocks whose settings changed."""
    shared = [
        (
            d.extract.id,
            d.extract.weight,
            d.level_names,
            d.balance,
            d.rule,
            d.errors.correct,
            d.thousands.correct,
            {*d.thousands.witnesses},
            bool(d.extract.previous),
            {*d.targets},
        )
        for d in (old, new)
    ]
    changed = np.full(census.block_count, shared[0] != shared[1])
    if changed.all():
        return changed
    labels = set(map(census.label, range(len(census.domain_codes))))
    for target, rule in new.targets.items():
        then = old.targets[target]
        standing = tuple(override for override in then.override if override.domain in labels)
        before = settings_by_domain(census, then.model_copy(update={"override": standing}))
        after = settings_by_domain(census, rule)
        differs = [[_differ(a, b) for b in after.variants] for a in before.variants]
        changed |= np.array(differs)[before.of_block, after.of_block]
    return changed


def _labels(census: Census, blocks: Flags) -> set[str]:
    return set(map(census.label, np.unique(census.finest[blocks])))


def _strings(connection: Connection, query: str) -> set[str]:
    return {text for (text,) in connection.execute(query).fetchall() if text is not None}


def _resting_on_changed_donors(connection: Connection, parent: Run) -> set[str]:
    """A donor may stand in another domain than the records that took its values."""
    cells = as_today("old", "imputations", parent.manifest.format_version)
    takers = f"SELECT id FROM {cells} WHERE donor IN (SELECT id FROM changed)"
    query = f"SELECT DISTINCT __level || ':' || __domain FROM inputs WHERE __id IN ({takers})"
    return _strings(connection, query)


def _own_columns(connection: Connection, records: str) -> set[str]:
    return {c.casefold() for c in column_types(connection, records) if not c.startswith("__")}


def rerun_scope(
    connection: Connection,
    census: Census,
    settings: Document,
    parent: Run,
    named: Sequence[str],
    failing: Collection[str],
    take_changed: bool,
    same_rows: bool,
) -> Scope:
    """The failed and named domains, and if asked the changed. `failing` fail validation now."""
    attach(connection, parent.database)
    failed = "SELECT level || ':' || domain FROM old.domains WHERE status = 'failed'"
    scope = _strings(connection, failed)
    for label in named:
        scope |= _labels(census, census.blocks_under(label))

    changed = arrow(connection, changed_records(connection, settings.extract.id, same_rows))
    connection.register("changed", changed)
    moved = _strings(connection, "SELECT DISTINCT unnest([old_label, new_label]) FROM changed")
    columns = _own_columns(connection, "records") ^ _own_columns(connection, "old.records")
    everywhere = _labels(census, np.full(census.block_count, bool(columns)))
    outside = {
        f"Columns came or went ({some(sorted(columns))})": everywhere - scope,
        "Records or decisions changed": moved - scope,
        "Donors changed for records": _resting_on_changed_donors(connection, parent) - scope,
        "Settings changed": _labels(census, _retuned(census, parent.settings, settings)) - scope,
        "Validation now fails": set(failing) - scope - moved,
    }
    if any(outside.values()) and not take_changed:
        causes = [f"{why} in {some(sorted(at), 20)}." for why, at in outside.items() if at]
        raise InputError(
            "\n".join(["This rerun would keep domains that are no longer as they were.", *causes])
            + "\nAdd --changed to redo those too, or undo the changes."
        )
    if not (scope := scope.union(*outside.values())):
        raise InputError(
            f"There is nothing to redo: no domain of {parent.id} failed, and none has changed. "
            "Name one with --domain LEVEL:CODE."
        )
    blocks = np.array([census.label(domain) in scope for domain in census.finest])
    positions = np.flatnonzero(np.repeat(blocks, np.diff(census.bounds)))
    rows = np.zeros(len(census), bool)
    rows[census.rows[positions]] = True
    return Scope(sorted(scope), changed, same_rows, positions, rows)
