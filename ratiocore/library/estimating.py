"""`Result.estimate`: the completed frame's domains, handed to the code that the command uses."""

import warnings
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from ratiocore.census.records import Census
from ratiocore.library.given import Given
from ratiocore.results.estimates import (
    Design,
    TargetValues,
    check_columns,
    check_domain_count,
    estimates,
)


def estimates_frame(
    completed: Given, by: str | Sequence[str], census: Census, targets: Iterable[TargetValues]
) -> pd.DataFrame:
    by = [by] if isinstance(by, str) else list(by)
    check_columns(by, completed.names)
    codes = pd.DataFrame(
        {column: completed[column].array for column in by}, pd.RangeIndex(len(completed))
    )
    numbers = np.zeros(len(codes), np.int64)
    if by:
        numbers = codes.groupby(by, dropna=False, observed=True).ngroup().to_numpy()
    firsts = np.unique(numbers, return_index=True)[1]
    check_domain_count(len(firsts))
    by_row = np.full(len(census), len(firsts))
    by_row[np.delete(np.arange(len(census)), census.rows[census.dropped])] = numbers
    domain = by_row[census.rows]
    found = estimates(domain, len(firsts), Design(census.weight, census.stratum), targets)
    for remark in found.remarks:
        warnings.warn(remark, stacklevel=3)
    front = codes.take(np.resize(firsts, len(found.table))).reset_index(drop=True)
    return pd.concat([front, found.table.to_pandas()], axis=1)
