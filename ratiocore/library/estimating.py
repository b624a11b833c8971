"""`Result.estimate`: the completed frame's domains, handed to the code that the command uses."""

import warnings
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from ratiocore.census.records import Census
from ratiocore.results.estimates import (
    Design,
    TargetValues,
    check_columns,
    check_domain_count,
    estimates,
)


def estimates_frame(
    records: pd.DataFrame, by: str | Sequence[str], census: Census, targets: Iterable[TargetValues]
) -> pd.DataFrame:
    """`records` has the completed records, each at the row that the census gives it."""
    by = [by] if isinstance(by, str) else list(by)
    check_columns(by, list(records.columns))
    codes = records[by].take(census.rows).reset_index(drop=True)
    domain = np.zeros(len(census), np.int64)
    if by:
        domain = codes.groupby(by, dropna=False, observed=True).ngroup().to_numpy()
    firsts = np.unique(domain, return_index=True)[1]
    check_domain_count(len(firsts))
    found = estimates(domain, len(firsts), Design(census.weight, census.stratum), targets)
    for remark in found.remarks:
        warnings.warn(remark, stacklevel=3)
    front = codes.take(np.resize(firsts, len(found.table))).reset_index(drop=True)
    return pd.concat([front, found.table.to_pandas()], axis=1)
