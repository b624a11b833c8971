from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ratiocore
from ratiocore.estimators import quantiles

REFERENCE = Path(__file__).parent / "reference"
SAMPLES = dict(iter(pd.read_csv(REFERENCE / "samples.csv").groupby("sample")))


def reference(name):
    return list(pd.read_csv(REFERENCE / f"{name}.csv").itertuples())


def fit_of(sample, **rule):
    """The fit of a whole reference sample, through the loop over domains."""
    frame = SAMPLES[sample].assign(id=lambda f: range(len(f)))
    frame["w"] = 1 + (7 * (frame["id"] + 1) % 13) / 2
    weight = rule.pop("design", None)
    result = ratiocore.impute(frame, "id", targets={"y": {"by": ["x"], **rule}}, weight=weight)
    return result.fits.iloc[0]


def test_every_row_of_the_authors_package_is_reproduced():
    for row in reference("regrm"):
        sample = SAMPLES[row.sample]
        settings = {
            key: getattr(row, key) for key in ("gamma", "weight", "scale", "c", "tolerance")
        }
        fit = ratiocore.fit_ratio(sample.x, sample.y, start="least_squares", **settings)
        assert fit.ratio == pytest.approx(row.ratio, rel=1e-9), row
        if row.tolerance == 0.01:
            assert fit.iterations == row.reweightings, row


@pytest.mark.parametrize("row", reference("rlm"), ids=lambda row: f"{row.sample}-{row.weight}")
def test_pannekoeks_ratios_agree_with_mass_rlm(row):
    sample = SAMPLES[row.sample]
    fit = ratiocore.fit_ratio(sample.x, sample.y, weight=row.weight, scale="mar", c=row.c)
    assert (fit.ratio, fit.scale) == pytest.approx((row.ratio, row.sigma), rel=1e-9)
    assert fit_of(row.sample, method=row.weight).ratio == pytest.approx(row.ratio, rel=1e-7)


@pytest.mark.parametrize("row", reference("fences"), ids=lambda row: row.sample)
def test_fences_agree_with_r(row):
    fit = fit_of(row.sample, method="wada")
    assert (fit.fence_x, fit.fence_y) == pytest.approx((row.fence_x, row.fence_y), rel=1e-9)


@pytest.mark.parametrize("row", reference("svyratio"), ids=lambda row: row.sample)
def test_weighted_means_agrees_with_svyratio(row):
    assert fit_of(row.sample, method="means", design="w").ratio == pytest.approx(row.ratio, 1e-12)


@pytest.mark.parametrize(("method", "gamma"), [("A", 1), ("B", 0.5), ("C", 0)])
def test_named_estimators_are_regrm_when_no_fence_bites(method, gamma):
    wanted = ("high_10_percent", "tukey", gamma, "aad", 0.01)
    [row] = [
        r
        for r in reference("regrm")
        if (r.sample, r.weight, r.gamma, r.scale, r.tolerance) == wanted
    ]
    assert fit_of(row.sample, method=method, fence=1e9).ratio == pytest.approx(row.ratio, rel=1e-9)


@pytest.mark.parametrize(
    ("method", "formula"),
    [
        ("A'", lambda x, y: (y / x).mean()),
        ("B′", lambda x, y: y.sum() / x.sum()),
        ("C'", lambda x, y: (x * y).sum() / (x * x).sum()),
        ("means", lambda x, y: y.mean() / x.mean()),
        ("median", lambda x, y: (y / x).median()),
    ],
)
def test_classical_estimators_follow_their_formulas(method, formula):
    sample = SAMPLES["skewed"]
    expected = formula(sample.x, sample.y)
    assert fit_of("skewed", method=method, fence=1e9).ratio == pytest.approx(expected, rel=1e-12)


def test_a_huge_constant_gives_the_classical_estimator_for_any_gamma():
    x, y = SAMPLES["high_10_percent"].x, SAMPLES["high_10_percent"].y
    classical = (y * x**0.4).sum() / (x**1.4).sum()
    assert ratiocore.fit_ratio(x, y, gamma=0.3, c=1e9).ratio == pytest.approx(classical)


@pytest.mark.parametrize("gamma", [0.25, 0.5, 1.0])
def test_gamma_is_recovered_from_the_data(gamma):
    rng = np.random.default_rng(1)
    x = rng.lognormal(6, 1.2, 5000)
    y = 2 * x + 0.2 * x**gamma * rng.normal(size=5000)
    assert ratiocore.fit_ratio(x, y, gamma="estimate").gamma == pytest.approx(gamma, abs=0.05)


def test_weights_are_tukeys_and_come_back_in_the_order_given():
    x, y = SAMPLES["thousands_in_y"].x.to_numpy(), SAMPLES["thousands_in_y"].y.to_numpy()
    fit = ratiocore.fit_ratio(x, y)
    e = (y - fit.ratio * x) / np.sqrt(x)
    assert fit.weights == pytest.approx(np.maximum(1 - (e / (8 * abs(e).mean())) ** 2, 0) ** 2)
    assert fit.weights[np.argmax(y)] == 0


@pytest.mark.parametrize(("weight", "start"), [("tukey", "least_squares"), ("none", "median")])
def test_a_whole_design_weight_counts_as_that_many_records(weight, start):
    sample = SAMPLES["high_10_percent"]
    times = np.arange(len(sample)) % 3 + 1
    settings = {"weight": weight, "start": start}
    weighted = ratiocore.fit_ratio(sample.x, sample.y, design_weights=times, **settings)
    repeated = ratiocore.fit_ratio(sample.x.repeat(times), sample.y.repeat(times), **settings)
    assert weighted.ratio == pytest.approx(repeated.ratio, rel=1e-10)


def test_a_start_at_which_every_weight_is_zero_still_gives_the_ratio():
    sample = SAMPLES["thousands_in_y"]  # REGRM gives up here
    fit = ratiocore.fit_ratio(sample.x, sample.y, gamma=1, scale="mad", c=10.03)
    assert fit.ratio == pytest.approx(2, rel=0.1)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("scale", ["aad", "mad", "mar"])
def test_an_exact_line_converges_without_a_warning(scale):
    x = np.arange(1.0, 40)
    fit = ratiocore.fit_ratio(x, 2 * x, scale=scale)
    assert (fit.ratio, fit.scale, fit.converged) == (2, 0, True)
    assert (fit.weights == 1).all()


@pytest.mark.parametrize(
    "arguments",
    [
        {"x": [], "y": []},
        {"x": [1, 2], "y": [1]},
        {"x": [0, 2], "y": [1, 2]},
        {"x": [1, 2], "y": [np.nan, 2]},
        {"x": [1, 2], "y": [1, 2], "weight": "tuky"},
        {"x": [1, 2], "y": [1, 2], "c": 0},
    ],
)
def test_unusable_arguments_are_refused(arguments):
    with pytest.raises(ratiocore.InputError):
        ratiocore.fit_ratio(**arguments)


@given(st.lists(st.integers(-5, 5) | st.floats(-1e9, 1e9), min_size=1, max_size=200))
def test_quantiles_agree_with_numpy_whatever_the_ties(values):
    assert quantiles.median(np.array(values, float)) == pytest.approx(np.median(values), abs=1e-6)
    sizes = np.abs(np.array(values, float))
    for kept in (sizes, sizes[sizes > 0]) if sizes.any() else (sizes,):
        given, skipped = np.array(values, float), len(sizes) - len(kept)
        found = quantiles.quartiles_of_sizes(given, skipped, given)
        assert found == pytest.approx(np.quantile(kept, [0.25, 0.75]), abs=1e-5)


@pytest.mark.parametrize("spread", [0.0, 0.01, 1.0, 30.0])
def test_quartiles_of_many_sizes_are_numpys(spread):
    rng = np.random.default_rng(0)
    for n in (256, 1001, 20_000):
        values = rng.lognormal(3, spread, n) * rng.choice([-1, 0, 1], n)
        for tried in (values, values.round()):
            sizes = np.abs(tried[tried != 0])
            found = quantiles.quartiles_of_sizes(tried, n - len(sizes), np.empty(n))
            assert found == pytest.approx(np.quantile(sizes, [0.25, 0.75]), rel=1e-14)
