"""Properties that every registered method must have."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ratiocore
from harness import census
from ratiocore import compiled
from ratiocore.methods.registry import methods

pytestmark = pytest.mark.parametrize("method", methods())
few = settings(max_examples=3)


def impute(frame, method):
    targets = {"sales": ["expenditure", "employees"]}
    return ratiocore.impute(frame, "id", ["division", "group"], targets=targets, method=method)


@few
@given(seed=st.integers(0, 1000))
def test_reported_values_stay_and_gaps_get_sound_ones(method, seed):
    frame = census(seed=seed)
    completed, gap = impute(frame, method).completed, frame.sales.isna()
    pd.testing.assert_frame_equal(completed.loc[~gap, frame.columns], frame[~gap])
    assert (completed.sales_status == np.where(gap, "imputed", "reported")).all()
    truth = frame.group.map({"011": 2.0, "012": 3.0, "021": 1.5, "022": 4.0}) * frame.expenditure
    assert (completed.sales / truth)[gap].median() == pytest.approx(1, abs=0.06)


@few
@given(seed=st.integers(0, 1000))
def test_row_order_and_threads_do_not_change_a_bit(method, seed):
    frame = census(seed=seed)
    expected = impute(frame, method)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(compiled, "CORES", 1)
        shuffled = impute(frame.sample(frac=1, random_state=seed), method)
    for table in ("imputations", "fits", "domains"):
        pd.testing.assert_frame_equal(
            *(getattr(r, table) for r in (shuffled, expected)), check_exact=True
        )


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e11, 1e11), (1e-9, 1e-9), (1e3, 1e-2)])
def test_the_unit_of_the_amounts_does_not_matter(method, x_unit, y_unit):
    frame = census()
    rescaled = frame.assign(expenditure=frame.expenditure * x_unit, sales=frame.sales * y_unit)
    values = impute(rescaled, method).completed.sales / y_unit
    assert list(values) == pytest.approx(list(impute(frame, method).completed.sales), rel=1e-6)


def test_sparse_domains_and_domains_without_donors_leave_no_gap(method):
    frame = census(800)
    frame.loc[2:199, "sales"] *= 0
    frame.loc[frame.group.isin(["012", "022"]), "sales"] = np.nan
    assert impute(frame, method).completed.sales.notna().all()
