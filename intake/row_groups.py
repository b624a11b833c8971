"""Arrow tables on their way into DuckDB, which would compress a broken row group twice."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain

import duckdb
import pyarrow as pa

from ratioflow.intake.database import Connection

ROW_GROUP = 122_880


def in_row_groups(parts: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """The same rows, in tables of one chunk. Only the last is short, and it may be empty."""
    waiting = None
    for part in parts:
        both = [part] if waiting is None else [waiting, part]
        waiting = pa.concat_tables(both, promote_options="permissive")
        while len(waiting) > ROW_GROUP:
            yield waiting[:ROW_GROUP].combine_chunks()
            waiting = waiting[ROW_GROUP:]
    if waiting is not None:
        yield waiting.combine_chunks()


def read_ahead(parts: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """Each part is made while the one before it is used."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, parts, None)
        while (part := coming.result()) is not None:
            coming = pool.submit(next, parts, None)
            yield part


class _Stream:
    """Given a reader as such, DuckDB would have pyarrow read ahead without a limit."""

    def __init__(self, reader: pa.RecordBatchReader) -> None:
        self.__arrow_c_schema__ = reader.schema.__arrow_c_schema__
        self.__arrow_c_stream__ = reader.__arrow_c_stream__


@contextmanager
def streamed(connection: Connection, view: str, parts: Iterable[pa.Table]) -> Iterator[None]:
    """A view that can be read once. An exception in making the parts is raised as it was."""
    groups, faults = in_row_groups(parts), []
    first = next(groups)

    def batches() -> Iterator[pa.RecordBatch]:
        try:
            for group in chain([first], groups):
                yield from group.to_batches()
        except Exception as fault:
            faults.append(fault)
            raise

    connection.register(view, _Stream(pa.RecordBatchReader.from_batches(first.schema, batches())))
    try:
        yield
    except duckdb.Error as error:
        raise (faults[0] if faults else error) from None
    finally:
        connection.unregister(view)
