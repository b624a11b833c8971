"""Intervals and standard errors, on censuses whose errors have a known distribution."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ratiocore
from ratiocore.methods.auto import choice as auto_choice
from ratiocore.uncertainty import assessment as uncertainty

pytestmark = pytest.mark.usefixtures("undoubting")

LEVELS = ["group"]


def businesses(n=6000, seed=0, groups=4):
    """y = 2x(1 + 0.1·e), with e standard normal; z is a far worse predictor."""
    rng = np.random.default_rng(seed)
    x = rng.lognormal(3, 0.7, n)
    amounts = {"x": x, "y": 2 * x * rng.normal(1, 0.1, n), "z": x * rng.lognormal(0, 0.6, n)}
    return pd.DataFrame({"id": np.arange(n), "group": rng.integers(0, groups, n), **amounts})


def hidden(truth):
    return truth.assign(y=truth.y.mask(truth.id % 4 == 0))


def impute(frame, rule=None, **options):
    targets = {"y": {"by": ["x", "z"]} | (rule or {})}
    return ratiocore.impute(frame, "id", LEVELS, targets=targets, **options)


def covered(result, truth, target="y"):
    cells = result.imputations.query("target == @target").set_index("id")
    return truth[target][cells.index].between(cells.lower, cells.upper)


def reach(result):
    cells = result.imputations.set_index("id")
    return (cells.upper - cells.lower) / cells.value / 2


@pytest.mark.parametrize("method", ["ratio", "wada", "boost", "auto"])
def test_normal_errors_give_the_normal_interval(method):
    truth = businesses()
    result = impute(hidden(truth), method=method)
    assert reach(result).median() == pytest.approx(1.645 * 0.1, rel=0.1)
    assert covered(result, truth).mean() == pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize("method", ["ratio", "boost", "auto"])
@pytest.mark.parametrize("lacking", [["x"], ["x", "z"]])
def test_a_worse_predictor_or_none_gives_an_interval_as_wide_as_it_needs(method, lacking):
    truth = businesses()
    frame = hidden(truth)
    frame.loc[frame.id % 8 == 0, lacking] = np.nan
    inside = covered(impute(frame, {"last_resort": "median"}, method=method), truth)
    assert list(inside.groupby(inside.index % 8).mean()) == pytest.approx([0.9, 0.9], abs=0.04)


def test_a_domain_with_more_spread_gets_wider_intervals():
    truth = businesses()
    truth["y"] += (truth.group == 0) * (truth.y - 2 * truth.x)
    widths = reach(impute(hidden(truth))).groupby(truth.group).median()
    assert list(widths) == pytest.approx([0.329, 0.1645, 0.1645, 0.1645], rel=0.15)


def test_a_sample_of_the_donors_gives_the_same_interval(monkeypatch):
    monkeypatch.setattr(uncertainty, "SAMPLE", 1500)
    assert reach(impute(hidden(businesses()))).median() == pytest.approx(0.1645, rel=0.12)


def test_a_signed_value_near_zero_is_not_taken_to_be_sure():
    truth = businesses()
    truth["y"] -= 2 * truth.x
    result = impute(hidden(truth), {"signed": True})
    assert covered(result, truth).mean() == pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize("column", ["x", "y"])
def test_donors_keyed_in_the_wrong_unit_widen_nothing(column):
    frame = hidden(businesses())
    clean = impute(frame)
    frame.loc[frame.id % 12 == 1, column] *= 1000
    dirty = impute(frame)
    assert reach(dirty).median() == pytest.approx(0.1645, rel=0.1)
    assert dirty.domains.standard_error[0] == pytest.approx(
        clean.domains.standard_error[0], rel=0.3
    )


def test_two_standard_errors_cover_most_totals():
    truth = businesses(groups=200)
    result = impute(hidden(truth))
    domains = result.domains.query("level == 'group'")
    miss = domains.total - truth.groupby("group").y.sum()[domains.domain.astype(int)].to_numpy()
    assert 0.9 <= (miss.abs() <= 2 * domains.standard_error).mean() <= 0.99


def test_a_robust_ratios_bias_is_in_the_standard_error():
    truth = businesses(20_000)
    truth["y"] *= np.where(truth.id % 7 == 0, 3, 1)  # real values, which the fit takes for outliers
    whole = impute(hidden(truth)).domains.iloc[0]
    assert whole.standard_error == pytest.approx(truth.y.sum() - whole.total, rel=0.3)


def test_a_decided_value_has_no_interval():
    decision = ratiocore.Decision("0", "y", "set", "by telephone", 5.0)
    cells = impute(hidden(businesses(200)), decisions=[decision]).imputations
    assert list(cells.id[cells.lower.isna()]) == [0]


def balanced(truth, gaps, **rule):
    frame = truth.assign(**{name: truth[name].mask(where) for name, where in gaps.items()})
    targets = {"y": {"by": ["x"], **rule}, "z": ["x"]}
    balance = [{"parts": ["y", "z"], "total": "sum"}]
    return ratiocore.impute(frame, "id", LEVELS, targets=targets, balance=balance)


def test_a_total_of_imputed_parts_has_their_interval_and_a_deduced_part_none():
    truth = businesses().eval("sum = y + z")
    result = balanced(truth, {"y": truth.id % 4 == 0, "sum": truth.id % 8 == 0})
    cells = result.imputations
    assert list(cells.lower.isna()) == list(cells.method == "deduced")
    assert covered(result, truth, "sum").mean() == pytest.approx(0.9, abs=0.04)


@settings(max_examples=10)
@given(seed=st.integers(0, 1000), most=st.floats(120, 400))
def test_an_interval_holds_its_value_and_keeps_to_the_bounds(seed, most):
    truth = businesses(200, seed).eval("sum = y + z")
    gaps = dict(
        zip(["y", "z", "sum"], np.random.default_rng(seed).random((3, 200)) < 0.4, strict=True)
    )
    cells = balanced(truth, gaps, min=10, max=most, round=0).imputations
    cells = cells[cells.value.notna() & (cells.method != "deduced")]
    assert ((cells.lower >= 0) & (cells.lower <= cells.value) & (cells.value <= cells.upper)).all()
    assert cells.query("target == 'y'").eval("lower >= 10 and upper <= @most").all()


def test_a_part_cannot_reach_beyond_its_reported_total():
    truth = businesses().eval("sum = y + z")
    gaps = truth.id % 4 == 0
    result = balanced(truth, {"y": gaps, "z": gaps})
    cells = result.imputations
    assert (cells.upper <= truth["sum"][cells.id].to_numpy() + 1e-6).all()
    assert covered(result, truth, "z").mean() > 0.75


@pytest.mark.parametrize("method", ["ratio", "auto"])
def test_a_value_of_zero_has_an_interval_too(method):
    truth = businesses()
    truth.loc[truth.id % 5 == 0, ["x", "y"]] = 0
    truth.loc[truth.group == 0, "y"] = 0
    result = impute(hidden(truth), method=method)
    cells = result.imputations.set_index("id")
    assert cells.lower.notna().all()
    assert covered(result, truth)[cells.value == 0].mean() > 0.9


def test_true_zeros_are_covered_when_one_fold_gives_all_the_trials(monkeypatch):
    monkeypatch.setattr(auto_choice, "ENOUGH_TRIALS", 1)
    truth = businesses(groups=30)
    truth["y"] *= truth.id % 5 > 0
    result = impute(hidden(truth), method="auto")
    assert covered(result, truth).mean() == pytest.approx(0.9, abs=0.03)


def test_a_standard_error_worked_by_hand():
    """100 donors lie 10 off the line either way, and 25 gaps have their x.

    A new value errs by 10 · (1 + 1/100), as each donor pulled the fit its way by a hundredth. The
    25 add up as squares, and share the fit's own error: √(25 · (1 + 25/100)) · 10.1. A domain's
    spread is estimated without a fifth of its trials, so the figure is near that, not exact.
    """
    y = [*np.resize([190.0, 210.0], 100), *[np.nan] * 25]
    frame = pd.DataFrame({"id": range(125), "x": 100.0, "y": y})
    result = ratiocore.impute(frame, "id", targets={"y": ["x"]}, method="means")
    assert result.domains.standard_error[0] == pytest.approx(31.25**0.5 * 10.1, rel=1e-3)


@pytest.mark.parametrize("added", [{"staff": 0, "x": 20.0}, {"staff": 1, "x": np.nan}])
def test_records_that_do_not_apply_or_stay_gaps_change_no_standard_error(added):
    frame = businesses(400).assign(staff=1, group=lambda f: f.id % 50, y=lambda f: f.y[f.id > 199])
    more = pd.DataFrame({"id": range(400, 40_400), "group": 0, **added})
    before, after = (
        impute(each, {"applies_if": "staff > 0"}).domains.standard_error[0]
        for each in (frame, pd.concat([frame, more]))
    )
    assert after == pytest.approx(before, rel=1e-9)


@pytest.mark.parametrize("ratio_of_the_few", [2, 3])
@pytest.mark.slow
def test_the_standard_error_holds_under_weights_that_differ(ratio_of_the_few):
    misses, errors = [], []
    for seed in range(150):
        rng = np.random.default_rng(seed)
        weight = np.where(np.arange(600) < 150, 40.0, 1.0)
        x = rng.lognormal(3, 0.5, 600)
        y = x * (np.where(weight > 1, 2, ratio_of_the_few) + rng.normal(0, 0.3, 600))
        given = np.where(rng.random(600) < 0.3, np.nan, y)
        frame = pd.DataFrame({"id": range(600), "x": x, "y": given, "w": weight})
        whole = ratiocore.impute(frame, "id", targets={"y": ["x"]}, weight="w").domains.iloc[0]
        misses.append(whole.total - weight @ y)
        errors.append(whole.standard_error)
    assert np.mean(errors) == pytest.approx(np.sqrt(np.mean(np.square(misses))), rel=0.25)
