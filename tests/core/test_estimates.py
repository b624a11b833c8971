"""Totals with their sampling and imputation errors."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ratiocore
from harness import census
from ratiocore.errors import InputError

DESIGN = {"weight": "weight", "strata": ["stratum"]}


def sample():
    """Regions cut across strata. One stratum is taken whole, and one has unequal weights."""
    n = np.arange(60)
    stratum = np.repeat(["large", "medium", "small"], [10, 20, 30])
    staff = np.repeat([200, 30, 4], [10, 20, 30]) + n * 7 % 11
    return pd.DataFrame(
        {
            "id": n,
            "stratum": stratum,
            "region": np.array(["east", "north", "west"])[n * n % 7 % 3],
            "weight": np.select([stratum == "large", stratum == "medium"], [1, 2.5], 20 + n % 4),
            "staff": staff,
            "sales": staff * (90.0 + n * 13 % 29),
        }
    )


def impute(frame, levels=(), **design):
    return ratiocore.impute(frame, "id", levels, targets={"sales": ["staff"]}, **design)


# From R's survey 4.5: svytotal(~sales, d) and svyby(~sales, ~region, d, svytotal), where
# d <- svydesign(~1, strata = ~stratum, weights = ~weight, fpc = ~N), and N is Σ weight by stratum.
R_TOTAL = (992007.5, 38886.63484901)
R_BY_REGION = [(149209, 41906.27440201), (551970.5, 61165.13981242), (290828, 59695.06544684)]


def test_it_equals_r_where_nothing_is_imputed():
    result = impute(sample(), ["region"], **DESIGN)
    expected, figures = np.array([R_TOTAL, *R_BY_REGION]), ["total", "sampling_error"]
    found = pd.concat([result.estimate(), result.estimate(by=["region"])])
    assert found[figures].to_numpy() == pytest.approx(expected, rel=1e-11)
    assert result.domains[figures].to_numpy() == pytest.approx(expected, rel=1e-11)
    assert list(found.cv) == pytest.approx(expected[:, 1] / expected[:, 0])
    assert list(found.region[1:]) == ["east", "north", "west"]
    assert (found.records.iloc[0], found.businesses.iloc[0]) == (60, 10 + 50 + 647)


def test_a_stratum_of_one_is_measured_from_zero_unless_it_is_certain():
    frame = pd.DataFrame({"id": [1, 2], "stratum": ["a", "b"], "weight": [1, 4], "staff": 1})
    result = impute(frame.assign(sales=[900, 10]), **DESIGN)
    with pytest.warns(UserWarning, match="in 1 of the strata"):
        assert result.estimate().sampling_error[0] == pytest.approx((1 - 1 / 4) ** 0.5 * 40)


def test_a_doubtful_design_is_remarked_on():
    with pytest.warns(UserWarning, match="no strata are named"):
        impute(sample(), weight="weight").estimate()
    with pytest.warns(UserWarning, match="average below 1.*30 records"):
        impute(sample().eval("weight = weight / 10"), **DESIGN).estimate()


@pytest.mark.parametrize("method", ["ratio", "donor"])
def test_filled_in_values_do_not_shrink_the_sampling_error(method):
    """Size explains little here, so predictions alone would lose half of the variance."""
    rng, n = np.random.default_rng(0), 4000
    frame = pd.DataFrame({"id": range(n), "weight": 10, "staff": rng.uniform(10, 11, n)})
    frame["sales"] = frame.staff * rng.normal(100, 20, n)
    true = (n * 10**2 * (1 - 1 / 10) * frame.sales.var()) ** 0.5
    frame.loc[::2, "sales"] = np.nan
    found = impute(frame, weight="weight", method=method).estimate().iloc[0]
    assert 0.97 * true < found.sampling_error < 1.25 * true
    assert found.standard_error == pytest.approx(
        np.hypot(found.sampling_error, found.imputation_error)
    )


def test_a_census_has_no_sampling_error_and_its_gaps_are_counted():
    frame = census().assign(staff=lambda f: f.employees.mask(f.index == 10))
    result = impute(frame, ["group"])
    found, domains = result.estimate("group"), result.domains[1:]
    assert list(found.unfilled) == [1, 0, 0, 0]
    assert (found.sampling_error == 0).all()
    assert domains.sampling_error.isna().all()
    assert list(found.total) == pytest.approx(list(result.completed.groupby("group").sales.sum()))
    assert list(found.imputation_error) == pytest.approx(list(domains.standard_error))
    assert list(found.imputed_share) == pytest.approx(list(domains.imputed_share))


@settings(max_examples=5)
@given(seed=st.integers(0, 1000))
def test_blank_codes_are_a_domain_and_row_order_changes_no_bit(seed):
    frame, rng = sample(), np.random.default_rng(seed)
    frame.loc[rng.choice(60, 9), "sales"] = np.nan
    frame.loc[rng.choice(60, 5), "region"] = None
    results = [impute(f, **DESIGN) for f in (frame, frame.sample(frac=1, random_state=seed))]
    found, shuffled = (result.estimate(["region", "stratum"]) for result in results)
    pd.testing.assert_frame_equal(found, shuffled, check_exact=True)
    assert found.records[found.region.isna()].sum() == frame.region.isna().sum()
    completed = results[0].completed
    assert found.total.sum() == pytest.approx(completed.weight @ completed.sales)


@pytest.mark.parametrize(
    ("by", "message"),
    [(["regoin"], "Did you mean 'region'"), (["region"] * 2, "twice"), (["cv"], "of their own")],
)
def test_wrong_columns_are_refused(by, message):
    with pytest.raises(InputError, match=message):
        impute(sample().assign(cv=1)).estimate(by)
