"""What a wrong value does to the whole job: the imputed values, the calls and the gate."""

import numpy as np
import pandas as pd
import pytest

import ratiocore
from ratioflow.demo_census import LEVELS, PREDICTORS, make_census

CORRECT = {"correct": True}
ITEMS = ["wages", "goods", "other", "costs", "sales", "profit"]
BALANCES = [
    {"parts": ["wages", "goods", "other"], "total": "costs"},
    {"parts": ["costs", "profit"], "total": "sales"},
]


def pairs(records=400):
    """Wages are a fifth of sales, and blank in every tenth record."""
    rng = np.random.default_rng(0)
    sales = np.round(rng.lognormal(7, 1, records))
    wages = np.round(0.2 * sales * rng.lognormal(0, 0.1, records))
    frame = pd.DataFrame({"id": range(records), "sales": sales, "wages": wages})
    return frame.assign(wages=frame.wages.mask(frame.id % 10 == 9))


def impute(frame, **more):
    return ratiocore.impute(frame, "id", targets={"wages": ["sales"]}, **more)


def impute_forms(frame, **more):
    targets = {item: {"by": ["staff"], "signed": item == "profit", "round": 0} for item in ITEMS}
    frame = frame.reset_index(names="id")
    return ratiocore.impute(frame, "id", ["industry"], targets=targets, balance=BALANCES, **more)


def doubted(result):
    return set(result.doubts.query("probability > 0.5").id)


def first_calls(result, count=1):
    return set(result.calls.id[:count])


def worst_share(result):
    return result.domains.query("level == 'all'").expected_share.max()


def imputed(result):
    return result.imputations.value.sum()


def near(expected):
    return pytest.approx(expected, rel=0.1)


def test_a_gaps_predictor_in_the_wrong_unit_does_not_inflate_it():
    frame = pairs()
    frame.loc[19, "sales"] = 2_345_000
    result = impute(frame)
    assert result.completed.wages[19] == near(0.2 * 2345)
    assert doubted(result) == {19} <= first_calls(result, 2)  # beside the largest gap


def test_each_domain_sees_its_own_stand_ins_where_methods_are_mixed():
    """A likely value in the last domain comes before a deduced one in the first."""
    frame = pairs().assign(industry=lambda f: np.where(f.id < 200, "A", "B"), tax=50.0)
    frame["gross"] = frame.sales + frame.tax
    true = frame.sales.copy()
    frame.loc[19, "sales"] = np.nan
    frame.loc[219, ["sales", "tax", "gross"]] = 1000 * true[219], np.nan, np.nan
    results = {}
    for plain in "AB":
        override = [{"domain": f"industry:{plain}", "method": "wada"}]
        results[plain] = (
            ratiocore.impute(
                frame,
                "id",
                ["industry"],
                targets={"wages": {"by": ["sales"], "override": override}},
                balance=[{"parts": ["sales", "tax"], "total": "gross"}],
            )
            .imputations.query("target == 'wages'")
            .set_index("id")
            .predictor_value
        )
    assert (results["B"][19], results["B"][219]) == (true[19], 1000 * true[219])
    assert results["A"][219] == true[219]


def test_an_expected_error_stands_in_the_domain_that_has_it():
    frame = pairs().assign(industry=lambda f: f.id // 100)
    frame.loc[19, "sales"] *= 1000  # a gap's predictor, whose likely value is used
    frame.loc[[210, 310], "wages"] *= 1000
    domains = impute(frame, levels=["industry"]).domains.query("level == 'industry'")
    off = 0.999 * frame.wages[[210, 310]]
    assert list(domains.expected_error[-2:]) == pytest.approx(list(off), rel=0.01)
    assert domains.expected_error[:2].sum() < 0.05 * off.min()


def test_last_periods_unit_error_does_not_inflate_a_gap():
    frame, earlier = pairs().assign(staff=lambda f: np.ceil(f.sales / 100)), pairs()
    earlier["wages"] = np.round(0.2 * earlier.sales)
    earlier["staff"], true = frame.staff, earlier.wages[19]
    earlier.loc[19, ["sales", "wages"]] *= 1000
    frame["wages"] = frame.wages.fillna(np.round(0.2 * frame.sales))
    frame.loc[19, ["sales", "wages"]] = np.nan
    targets = {"wages": ["sales", "previous.wages", "staff"]}
    result = ratiocore.impute(frame, "id", targets=targets, previous=earlier)
    assert result.completed.wages[19] == near(true)
    assert doubted(result) == first_calls(result) == {19}


@pytest.mark.parametrize("times", [10, 1e6])
def test_a_total_that_one_slip_inflates_is_expected_to_be_off_by_that_much(times):
    frame, row = pairs(), pairs().wages.idxmax()
    frame.loc[row, "wages"] *= times
    result, clean = impute(frame), impute(pairs())
    assert doubted(result) == first_calls(result) == {row}
    assert worst_share(result) == near(
        result.completed.wages.sum() / clean.completed.wages.sum() - 1
    )
    assert worst_share(clean) < 0.005


def test_an_unlikely_slip_is_a_doubt_if_a_total_hangs_on_it():
    census = make_census(2000)
    census.loc[census.id == "00000754", "salary"] *= 10  # 5 % of the total
    result = ratiocore.impute(census, "id", list(LEVELS.values()), targets=PREDICTORS)
    unlikely = result.doubts.query("probability < 0.1")
    assert unlikely[["id", "column"]].to_numpy().tolist() == [["00000754", "salary"]]
    assert "00000754" in first_calls(result, 10)
    assert worst_share(result) > 0.05 * unlikely.probability.item()


def with_a_giant(sales, costs, off=0):
    """Only money is known, and record 0 stands beside the largest of a Pareto tail."""
    rng = np.random.default_rng(3)
    frame = pd.DataFrame({"sales": np.round(1000 * (1 + rng.pareto(1.1, 5000)))})
    frame["costs"] = np.round(frame.sales * rng.uniform(0.7, 0.95, 5000))
    frame["profit"] = frame.sales - frame.costs
    frame.loc[0] = sales, costs, sales - costs + off
    return ratiocore.impute(
        frame.reset_index(names="id"),
        "id",
        targets={"sales": ["costs"], "costs": ["sales"], "profit": ["sales"]},
        balance=[{"parts": ["costs", "profit"], "total": "sales"}],
        errors=CORRECT,
    )


def test_a_giant_that_may_be_in_the_wrong_unit_heads_the_calls_and_its_zeros_tell():
    plain, padded = with_a_giant(4_217_356, 3_508_912), with_a_giant(4_217_000, 3_509_000)
    assert first_calls(plain) == first_calls(padded) == {0}
    assert 0 < worst_share(plain) < 0.01 < worst_share(padded)
    assert padded.completed.sales[0] == 4_217_000


def test_a_giant_whose_sum_is_off_is_mended_but_not_divided():
    result = with_a_giant(4_217_123_456, 3_509_654_321, off=1)
    assert result.completed.sales[0] == pytest.approx(4_217_123_456, abs=1)
    assert result.inconsistencies.empty
    assert first_calls(result) == {0}
    assert worst_share(result) > 0.01


@pytest.mark.parametrize("times", [10, 0.1])
def test_a_large_donor_keyed_tenfold_leaves_the_ratio_for_large_records(times):
    frame = pairs()
    frame.loc[frame.wages.idxmax(), "wages"] *= times
    assert impute(frame).fits.large_ratio.item() == near(0.2)


@pytest.mark.parametrize("count", [2, 15])
def test_placeholders_neither_donate_nor_predict(count):
    frame = pairs()
    frame.loc[: count - 1, "sales"] = 9_999_999
    frame.loc[: count - 1, "wages"] = frame.wages.where(frame.wages.isna(), 9_999_999)
    result = impute(frame)
    assert (result.fits.large_ratio.item(), imputed(result)) == (
        near(0.2),
        near(imputed(impute(pairs()))),
    )
    assert doubted(result) == set(range(count)) <= first_calls(result, count + 1)


@pytest.mark.parametrize(("times", "spread", "named"), [(0.1, 0.1, True), (1 / 3000, 1.0, False)])
def test_two_groups_are_named_unless_they_are_two_kinds_of_business(recwarn, times, spread, named):
    frame = pairs()
    factor = times * np.random.default_rng(1).lognormal(0, spread, len(frame))
    impute(frame.assign(wages=frame.wages * np.where(frame.id % 10 < 3, factor, 1)))
    assert any("two groups" in str(warning.message) for warning in recwarn) == named


def test_a_design_weight_keyed_a_thousandfold_holds_up_the_total():
    frame = pairs().assign(weight=lambda f: np.where(f.sales < 2000, 12.5, 2.0))
    frame.loc[4, "weight"] *= 1000
    result = impute(frame, weight="weight")
    assert doubted(result) == first_calls(result) == {4}
    assert worst_share(result) > 0.1


def test_an_amount_cut_short_is_doubted():
    frame = pairs()
    frame.loc[398, ["sales", "wages"]] = 45_123, 9  # of 9,024
    result = impute(frame)
    assert doubted(result) == {398} <= first_calls(result, 3)


@pytest.mark.parametrize("how", ["sum", "mean"])
def test_a_line_of_totals_or_means_is_the_first_call(how):
    frame = pairs(120)
    frame.loc[120] = [120, *frame[["sales", "wages"]].agg(how).round(2)]
    result = impute(frame)
    assert doubted(result) == first_calls(result) == {120}


def test_an_error_in_a_column_that_is_no_target_is_called_after_one_in_a_total():
    frame = pairs().assign(vat=lambda f: np.round(f.sales * 1.05))
    row = frame.wages.idxmax()
    frame.loc[row, "wages"] *= 10
    frame.loc[3, "vat"] *= 1e6
    assert list(impute(frame, thousands={"witnesses": ["vat"]}).calls.id[:2]) == [row, 3]


def test_banks_and_holding_companies_are_not_corrected():
    rng = np.random.default_rng(0)
    sales = np.round(rng.lognormal(12, 1.4, 3000))
    costs = np.round(sales * rng.lognormal(-0.1, 0.1, 3000))
    frame = pd.DataFrame({"sales": sales, "costs": costs})
    frame["wages"] = np.round(costs * rng.lognormal(-1.9, 0.7, 3000))
    frame.iloc[:5] = np.outer([4e7, 6e7, 9e7, 1.1e8, 1.6e8], [1, 0.92, 0.002]).round()
    shares = np.geomspace(2e-4, 0.2, 30)  # dividends are their sales
    frame.loc[5:34, ["costs", "wages"]] = frame.loc[5:34, ["costs", "wages"]].mul(shares, axis=0)
    targets = {"sales": ["costs"], "costs": ["sales"], "wages": ["costs"]}
    frame = frame.round().reset_index(names="id")
    result = ratiocore.impute(frame, "id", targets=targets, thousands=CORRECT)
    replaced = set(result.edits.query("operation == 'thousands'").id)
    assert not replaced & set(range(5))
    assert len(replaced) <= 3  # those whose costs happen to be a thousandth of the usual


def test_a_last_period_in_thousands_is_named_and_corrects_nothing():
    earlier = pairs().assign(sales=lambda f: f.sales / 1000, wages=lambda f: f.wages / 1000)
    with pytest.warns(UserWarning, match="differ in unit"):
        result = impute(pairs(), previous=earlier, thousands=CORRECT, errors=CORRECT)
    assert result.edits.empty


def test_a_unit_error_in_a_part_is_found_where_the_total_was_added_up_from_it():
    frame = pairs().assign(total=lambda f: f.sales + f.wages)
    true = frame.loc[1].copy()
    frame.loc[1, ["wages", "total"]] = 1000 * true.wages, 1000 * true.wages + true.sales
    balance = [{"parts": ["sales", "wages"], "total": "total"}]
    result = impute(frame, balance=balance, errors=CORRECT)
    assert list(result.completed.loc[1, list(frame)]) == list(true)


def test_two_parts_of_a_sum_are_swapped_back(forms):
    true = forms(600).query("other > 0")
    frame, row = true.copy(), (true.goods / true.other).idxmax()
    frame.loc[row, ["goods", "other"]] = true.other[row], true.goods[row]
    doubts = impute_forms(frame, errors=CORRECT).doubts.query("corrected")
    assert set(zip(doubts.id, doubts.column, doubts.kind, strict=True)) == {
        (row, "goods", "swap"),
        (row, "other", "swap"),
    }


def test_a_placeholder_beside_a_gap_is_given_a_value_that_fits_the_sum(forms):
    frame = forms(600)
    frame.loc[:39, ["goods", "wages"]] = 999_999_999, np.nan
    result = impute_forms(frame, errors=CORRECT)
    assert result.inconsistencies.empty
    assert set(result.completed.goods_status[:40]) == {"corrected"}


def test_a_weighted_survey_with_errors_ends_consistent_and_near_the_truth(forms):
    true = forms().assign(weight=lambda f: np.where(f.staff < 20, 8.0, 1.0))
    luck = pd.DataFrame(np.random.default_rng(1).random((len(true), 6)), columns=ITEMS)
    given = true[ITEMS].mask(luck < 0.02, true[ITEMS] + 1).mask(luck < 0.01, true[ITEMS] * 10)
    given.loc[::200] *= 1000
    frame = true.assign(**given.mask(luck > 0.93))
    assert worst_share(impute_forms(frame, weight="weight")) > 1
    result = impute_forms(frame, weight="weight", errors=CORRECT)
    assert result.inconsistencies.empty
    for item in ["wages", "costs", "sales"]:
        total = result.completed[item] @ true.weight
        assert total == pytest.approx(true[item] @ true.weight, rel=0.02)


def test_three_sums_determine_three_gaps():
    gaps = {part: [np.nan, 5] for part in "abc"}
    frame = pd.DataFrame({"id": [1, 2], "ab": [30, 10], "bc": [50, 10], "ac": [40, 10]} | gaps)
    balance = [{"parts": list(total), "total": total} for total in ("ab", "bc", "ac")]
    result = ratiocore.impute(frame, "id", targets={"a": ["ab"]}, balance=balance)
    assert list(result.completed.loc[0, list("abc")]) == [10, 20, 30]


def test_a_silent_forms_total_comes_from_last_period_and_is_shared(forms):
    true = forms(600).reset_index(names="id")
    earlier = true[["id"]].assign(
        costs=true.costs * np.random.default_rng(1).lognormal(0, 0.03, 600)
    )
    frame = true.assign(**true[ITEMS].mask(true.id % 20 == 0, axis=0))
    targets = {"costs": ["previous.costs"]} | {part: ["staff"] for part in ITEMS[:3]}
    completed = ratiocore.impute(
        frame, "id", targets=targets, balance=BALANCES[:1], previous=earlier
    ).completed[::20]
    assert list(completed.costs) == near(list(true.costs[::20]))
    assert list(completed[ITEMS[:3]].sum(axis=1)) == pytest.approx(list(completed.costs), rel=1e-13)


def test_cents_beside_billions_add_up_exactly():
    amounts = {"a": [1e10 + 0.25, 116.44, 1], "t": [1e10 + 100.5, 100, 3]}
    result = ratiocore.impute(
        pd.DataFrame({"id": [1, 2, 3], "b": [np.nan, np.nan, 2], **amounts}),
        "id",
        targets={"b": {"by": ["t"], "signed": True}},
        balance=[{"parts": ["a", "b"], "total": "t"}],
    )
    assert list(result.completed.b) == [100.25, -16.44, 2]


def test_the_demo_may_be_signed_off_once_corrected_and_not_before():
    job = {"levels": list(LEVELS.values()), "targets": PREDICTORS}
    frame = make_census(50_000)
    assert ratiocore.impute(frame, "id", **job).held_up
    assert not ratiocore.impute(frame, "id", **job, errors=CORRECT).held_up


def test_the_result_names_the_totals_beyond_the_limit_worst_first():
    true = pairs().dropna().assign(rent=lambda f: np.round(f.sales / 20))
    frame, targets = true.copy(), {"rent": ["sales"], "sales": ["wages"], "wages": ["sales"]}
    frame.loc[0, "rent"] *= 1000
    frame.loc[true.wages.idxmax(), "wages"] *= 1000
    off = {column: frame[column].sum() / true[column].sum() - 1 for column in ("wages", "rent")}
    held = ratiocore.impute(frame, "id", targets=targets).held_up
    assert list(held.items()) == [(column, near(share)) for column, share in off.items()]
    lenient = {"max_effect": 2 * off["rent"]}
    assert list(ratiocore.impute(frame, "id", targets=targets, errors=lenient).held_up) == ["wages"]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("errors", [None, CORRECT])
@pytest.mark.parametrize("name", ["charities_victoria", "enia", "hospitals_us", "rosstat"])
def test_sound_real_tables_may_be_signed_off_and_keep_their_giants(real_data, name, errors):
    frame = pd.read_csv(real_data / f"{name}.csv", dtype={"level_2": str})
    columns = [c for c in ("sales", "expenditure", "salary", "employees") if c in frame]
    targets = {target: [c for c in columns if c != target] for target in columns[:3]}
    result = ratiocore.impute(frame, "id", ["level_2"], targets=targets, errors=errors)
    assert worst_share(result) <= 0.01
    assert not set(result.doubts.query("corrected").id) & set(frame.nlargest(20, "sales").id)
