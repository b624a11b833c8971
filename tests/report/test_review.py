import numpy as np
import pandas as pd
import pytest

from harness import census, query, write_project


def item(run, where):
    [found] = query(run, f"FROM review WHERE target = 'sales' AND {where}").itertuples()
    return found


def sales(run):
    return query(run, "FROM completed")


def test_a_thousandfold_value_puts_its_excess_at_stake(planted):
    run, frame = planted
    found, completed = item(run, "id = '00001'"), sales(run)
    excess = frame.sales[1] - frame.sales[1] / 1000
    assert (found.kind, found.level, found.domain) == ("thousandfold value", "3", "011")
    assert found.effect == pytest.approx(excess / completed.sales[:200].sum(), rel=1e-3)
    assert found.overall_effect == pytest.approx(excess / completed.sales.sum(), rel=1e-3)


@pytest.mark.parametrize(
    ("id", "kind"),
    [
        ("00210", "large imputation"),
        ("00430", "outside the donors' range"),
    ],
)
def test_an_imputed_value_is_listed_once_under_its_gravest_kind(planted, id, kind):
    assert item(planted[0], f"id = '{id}'").kind == kind


def test_a_thin_fit_puts_all_that_it_filled_at_stake(planted):
    run, frame = planted
    found = item(run, "kind = 'thin fit' AND domain = '021'")
    filled = sales(run).sales[(frame.group == "021") & frame.sales.isna()]
    assert (found.gaps, found.amount) == (len(filled), pytest.approx(filled.sum()))


def test_a_far_ratio_puts_its_difference_from_the_parents_at_stake(planted):
    run, frame = planted
    found = item(run, "kind LIKE 'ratio far%' AND domain = '023'")
    assert found.ratio == pytest.approx(12, rel=0.1)
    assert found.parent_ratio == pytest.approx(4, rel=0.15)
    predictors = frame.expenditure[[780, 790]].sum()
    assert found.amount == pytest.approx((found.ratio - found.parent_ratio) * predictors)


def test_items_are_ranked_by_effect_and_no_large_imputation_is_missed(planted):
    run, _ = planted
    review, completed = query(run, "FROM review"), sales(run)
    assert list(review["rank"]) == list(range(1, len(review) + 1))
    assert review.effect.dropna().is_monotonic_decreasing
    share = completed.sales / completed.groupby("group").sales.transform("sum")
    imputed = completed[completed.sales_status == "imputed"]
    expected = {*imputed.id[share >= 0.05], *imputed.nlargest(10, "sales").id}
    assert set(review.query("target == 'sales' and method.notna()").id) == expected


def test_effects_are_weighted_and_belong_to_the_records_own_domain(ratioflow, tmp_path):
    frame = census().assign(weight=1.0)
    frame.loc[10, ["weight", "expenditure", "employees"]] = [500, 100, 1]
    frame.loc[[10, 11, 12], "group"] = "019"  # too few donors: it borrows from division 01
    config = write_project(tmp_path, frame, extract='weight = "weight"')
    run = ratioflow("run", config, "--json").folder
    found = item(run, "id = '00010'")
    assert found.domain == "019"
    stake = 500 * found.value
    assert found.effect == pytest.approx(stake / (stake + frame.sales[[11, 12]].sum()))


def test_the_list_does_not_depend_on_the_order_of_the_records(ratioflow, planted, tmp_path):
    run, frame = planted
    shuffled = frame.iloc[np.random.default_rng(1).permutation(len(frame))]
    again = ratioflow("run", write_project(tmp_path, shuffled), "--json").folder
    lists = [query(each, "SELECT * EXCLUDE (row) FROM review") for each in (run, again)]
    pd.testing.assert_frame_equal(*lists, check_exact=True)
