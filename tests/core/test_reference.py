"""The compiled loops give what estimators/reference.py specifies."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ratiocore
from ratiocore.estimators import reference

pytestmark = pytest.mark.usefixtures("undoubting")

seeds = st.integers(0, 10**6)


@given(
    seed=seeds,
    gamma=st.sampled_from([0.0, 0.5, 0.7, 1.0]),
    estimator=st.sampled_from(
        [
            ("tukey", "aad", 8.0),
            ("tukey", "mad", 10.03),
            ("tukey", "mar", 4.685),
            ("huber", "aad", 2.3),
            ("huber", "mar", 1.345),
            ("none", "aad", 1.0),
        ]
    ),
    weighted=st.booleans(),
)
def test_the_papers_estimators(seed, gamma, estimator, weighted):
    rng = np.random.default_rng(seed)
    x = rng.lognormal(4, 0.7, 80)
    y = 2 * x * rng.lognormal(0, 0.2, 80) * rng.choice([1, 3], 80, p=[0.95, 0.05])
    d = rng.integers(1, 9, 80) if weighted else np.ones(80)
    fit = ratiocore.fit_ratio(x, y, gamma, *estimator, design_weights=d if weighted else None)
    assert fit.ratio == pytest.approx(reference.robust_ratio(x, y, d, gamma, *estimator), rel=1e-8)


@given(seed=seeds, gamma=st.sampled_from([0.0, 0.5, 1.0]))
def test_wadas_rule_for_stopping(seed, gamma):
    rng = np.random.default_rng(seed)
    x = rng.lognormal(4, 0.7, 80)
    y = 2 * x * rng.lognormal(0, 0.2, 80) * rng.choice([1, 5], 80, p=[0.9, 0.1])
    expected = reference.robust_ratio(x, y, np.ones(80), gamma, tolerance=0.01)
    assert ratiocore.fit_ratio(x, y, gamma, tolerance=0.01).ratio == pytest.approx(
        expected, rel=1e-9
    )


def test_the_median_of_ratios():
    x, y = np.random.default_rng(0).lognormal(size=(2, 30))
    fit = ratiocore.fit_ratio(x, y, weight="none", start="median")
    assert fit.ratio == pytest.approx(reference.median_ratio(x, y))


@settings(max_examples=150)
@given(
    seed=seeds,
    n=st.sampled_from([15, 40, 400]),
    tied=st.sampled_from([0, 0.5, 0.85]),
    zeros=st.sampled_from([(0, 0), (0.3, 0.3), (0.9, 0.05), (0.9, 0.8)]),
    signed=st.booleans(),
    weighted=st.booleans(),
)
def test_the_default_method_with_all_its_guards(seed, n, tied, zeros, signed, weighted):
    rng = np.random.default_rng(seed)
    x = np.where(rng.random(n) < tied, 1.0, 1 + rng.lognormal(1, 1.3, n))
    y = 2 * x * rng.lognormal(0, 0.3, n) * rng.choice([1, 1000, 0.001], n, p=[0.96, 0.02, 0.02])
    y *= rng.random(n) > np.where(x < 2, *zeros)
    y *= rng.choice([1, -1], n, p=[0.8, 0.2]) if signed else 1
    d = rng.integers(1, 9, n).astype(float) if weighted else np.ones(n)
    gaps = [1.0, 1.5, 4.0, 30.0, 3000.0]
    frame = pd.DataFrame({"x": [*x, *gaps], "y": [*y, *[np.nan] * 5], "d": [*d, *[1] * 5]})
    result = ratiocore.impute(
        frame.reset_index(names="id"),
        "id",
        targets={"y": {"by": ["x"], "signed": signed}},
        weight="d" if weighted else None,
    )
    expected = [reference.default_method(x, y, d, gap, signed) for gap in gaps]
    assert list(result.imputations.sort_values("id").ratio) == pytest.approx(expected, rel=1e-6)
