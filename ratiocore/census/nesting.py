"""Each domain lies within one domain of the level above it.

Where codes start again under each parent, the code 1 under A and the code 1 under B are different
industries. Such a code gets its parent's in front: A›1 and B›1.
"""

from itertools import pairwise

import pandas as pd

from ratiocore.arrays import Ints
from ratiocore.errors import InputError
from ratiocore.names import WITHIN

USUAL_PARENT = 0.9
"""Under a parent that has this share of a code's records, the code stays as it is."""


def _refuse_finest_first(codes: pd.DataFrame, records: int) -> None:
    for above, below in pairwise(codes.columns):
        pairs = codes.loc[codes[above].notna(), [above, below]].drop_duplicates()
        only_groups_them = pairs[above].is_unique and pairs[below].notna().all()
        if only_groups_them and 4 <= 2 * codes[below].nunique() <= len(pairs) <= records / 3:
            raise InputError(
                f"The level {below} is coarser than {above}, which is listed before it. "
                "List the levels coarsest first."
            )


def nested_codes(codes: pd.DataFrame, records: Ints) -> pd.DataFrame:
    """`codes` has a column for each level, coarsest first, and a row for each combination."""
    _refuse_finest_first(codes, int(records.sum()))
    nested, counts = codes.astype("str"), pd.Series(records, codes.index)
    for place in range(1, len(codes.columns)):
        code = nested.iloc[:, place].copy()
        for above in range(place):  # the nearest level at which a record has a code comes last
            parent = nested.iloc[:, above]
            known = counts.where(parent.notna(), 0)
            under_parent = known.groupby([parent, code]).transform("sum")
            usual = ~(under_parent < USUAL_PARENT * known.groupby(code).transform("sum"))
            named = code.where(usual, parent + WITHIN + code)
            nested.iloc[:, place] = named.where(parent.notna(), nested.iloc[:, place])
    return nested
