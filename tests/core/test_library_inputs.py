"""What people pass to the library, rightly or by mistake."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import ratiocore
from harness import census

TARGETS = {"sales": ["expenditure"]}


def impute(frame=None, **changes):
    given = {"id": "id", "levels": ["division", "group"], "targets": TARGETS} | changes
    return ratiocore.impute(census() if frame is None else frame, **given)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"frame": census().to_dict()}, "^The frame must be a pandas DataFrame with one row of"),
        ({"previous": "last.csv"}, "`previous` must be a pandas DataFrame"),
        ({"levels": ["group", "division"]}, "division is coarser than group"),
        ({"levels": {"division", "group"}}, "a list of columns"),
        ({"levels": None}, "a list of columns"),
        ({"levels": ["id"]}, "is the id"),
        ({"id": [["id"]]}, "by its name, not as a list"),
        ({"weight": census().employees}, "by its name, not as a Series"),
        ({"targets": ["sales"]}, "maps each target"),
        ({"targets": {"sales": {"by": ["salary"], "ratio": False}}}, "cannot be true or false"),
        ({"targets": {"sales": {"by": ["salary"], "max": -1}}}, "needs `signed = true`"),
    ],
)
def test_a_mistaken_argument_is_named(changes, words):
    with pytest.raises(ratiocore.InputError, match=words):
        impute(**changes)


@pytest.mark.parametrize(
    ("y", "changes"),
    [
        (np.ma.masked_equal([2, 4, -9999], -9999), {}),
        (["2", "4", "x"], {}),
        ([2, 4, 6], {"gamma": None}),
        ([2, 4, 6], {"c": "8"}),
    ],
)
def test_fit_ratio_refuses_what_is_not_a_number(y, changes):
    with pytest.raises(ratiocore.InputError):
        ratiocore.fit_ratio([1, 2, 3], y, **changes)


def test_a_whole_float_is_the_same_code_or_id_in_any_column_type():
    frame = census().assign(id=np.arange(400.0), group=pd.Series(["1", 1.0] * 200, dtype=object))
    frame["division"] = pd.array([1.5] * 400, pd.ArrowDtype(pa.float64()))
    result = impute(frame, decisions=[ratiocore.Decision(2.0, "sales", "set", "known", 5)])
    assert (list(result.fits.domain), result.completed.sales[2]) == (["all", "1.5", "1"], 5)


def test_a_last_period_that_matches_no_id_is_not_passed_over_in_silence():
    with pytest.warns(UserWarning, match="No id is found"):
        impute(previous=census().assign(id=range(1000, 1400)))


def test_a_reported_decimal_keeps_every_digit():
    sales = [None, *[Decimal("1234567890123456.78")] * 399]
    frame = census().assign(sales=pd.array(sales, pd.ArrowDtype(pa.decimal128(20, 2))))
    assert impute(frame).completed.sales[1] == sales[1]
