"""The values that a run hands on to the next period in place of reported ones."""

from collections.abc import Iterator

import numpy as np

from ratiocore.census.carrying import Carried, targets_resting_on
from ratiocore.methods.registry import method_of
from ratiocore.names import NEXT, PREVIOUS, carried_for
from ratioflow.intake.config.document import Document
from ratioflow.intake.database import Connection, arrow, column_types, literal, name


def _imputed(connection: Connection, column: str, most: int) -> str:
    """Those that go back to the business's own figure, and are not too old.

    One that was made from another column is not carried: it is made again from this period's.
    """
    before, after = literal(PREVIOUS + column), literal(NEXT + column)
    own = f"predictor IN ({before}, {after}) OR starts_with(predictor, {before} || '/')"
    exact = "lower IS NOT DISTINCT FROM upper AND value <> 0"  # deduced, set or corrected
    ages = carried_for(PREVIOUS + column)
    so_far = name(ages) if ages in column_types(connection, "inputs") else "0"
    return f"""SELECT row, value, periods FROM imputations
        JOIN (SELECT __row AS row, coalesce({so_far}, 0) + 1 AS periods FROM inputs) USING (row)
        WHERE target = {literal(column)} AND value IS NOT NULL AND periods <= {most}
        AND ({own} OR {exact})"""


def _likely(column: str) -> str:
    """In place of the reported values that the run believed to be wrong."""
    return f"""SELECT row, value, 1 AS periods FROM edits
        WHERE "column" = {literal(column)} AND operation = 'doubt' AND value IS NOT NULL"""


def carried_values(connection: Connection, settings: Document, records: int) -> Iterator[Carried]:
    """From last period's run, which has so many records."""
    most = settings.extract.periods_carried
    for column in settings.targets:
        resting = [settings.targets[target] for target in targets_resting_on(settings, column)]
        queries = [_imputed(connection, column, most)] if resting and most else []
        if any(method_of(target).takes_doubts for target in resting):
            queries.append(_likely(column))
        if not queries or not (cells := arrow(connection, " UNION ALL ".join(queries))).num_rows:
            continue
        values, periods = np.full((2, records), np.nan)
        rows = cells["row"].to_numpy()
        values[rows], periods[rows] = cells["value"].to_numpy(), cells["periods"].to_numpy()
        yield Carried(column, values, periods)
