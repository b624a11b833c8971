"""Polars and Arrow tables, ids of several columns, and the library's `explain`."""

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import ratiocore
from harness import census

TARGETS = {"sales": ["previous.sales", "expenditure"], "salary": ["expenditure"]}
TABLES = ["imputations", "fits", "domains", "later_steps", "edits", "doubts", "calls", "decisions"]


def plants():
    frame = census().assign(firm=lambda f: 2**60 + f.index // 2, plant=lambda f: f.index % 2)
    frame.loc[1, "sales"] *= 1000
    return frame.drop(columns="id").astype({"employees": "Int64", "group": "category"})


def impute(frame, previous):
    return ratiocore.impute(
        frame,
        ["firm", "plant"],
        ["division", "group"],
        targets=TARGETS,
        previous=previous,
        errors={"correct": True},
        decisions=[ratiocore.Decision((2**60 + 2, 1), "", "drop", "no business")],
    )


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas])
def test_a_table_comes_back_in_its_own_kind_with_the_same_values(convert):
    earlier = plants().assign(sales=lambda f: f.expenditure * 2).drop(index=1)
    expected = impute(plants(), earlier)
    given = convert(plants())
    result = impute(given, convert(earlier))
    assert {type(getattr(result, name)) for name in ["completed", *TABLES]} == {type(given)}
    for column in ("firm", "group"):
        assert pa.table(result.completed)[column].type == pa.table(given)[column].type
    columns = ["firm", "sales", "sales_status", "salary"]
    done = result.completed.to_pandas()[columns]
    pd.testing.assert_frame_equal(
        done, expected.completed[columns].reset_index(drop=True), check_exact=True
    )
    assert result.doubts.to_pandas().id[0] == f"{2**60}+1"


def test_a_key_of_several_columns_must_be_unique_as_a_whole():
    with pytest.raises(ratiocore.InputError, match="Ids repeat"):
        ratiocore.impute(plants(), ["firm", "division"], targets={"sales": ["expenditure"]})


def test_a_result_may_be_last_period_whatever_its_kind():
    targets = {"sales": ["expenditure"]}
    first = ratiocore.impute(
        pl.from_pandas(plants()), ["firm", "plant"], targets=targets, errors={"correct": True}
    )
    now = plants().assign(sales=lambda f: f.sales.mask(f.index < 3) * 1.1)
    used = impute(now, first).imputations.query("target == 'sales'").set_index("id").predictor
    # Last period the first was imputed, the second corrected, and the third reported.
    assert list(used[[f"{2**60}+0", f"{2**60}+1", f"{2**60 + 1}+0"]]) == [
        *("expenditure", "expenditure", "previous.sales")
    ]
