"""Inputs that break other imputation tools. The true ratio is 2."""

import numpy as np
import pandas as pd
import pytest

import ratiocore
from harness import WITHOUT_DOUBTS

NAN = np.nan


def donors(n, seed=0, **columns):
    rng = np.random.default_rng(seed)
    x = rng.lognormal(5, 0.7, n)
    return pd.DataFrame({"x": x, "y": 2 * x * rng.lognormal(0, 0.05, n), **columns})


def gaps(**columns):
    return pd.DataFrame(columns).assign(y=NAN)


def impute(*frames, by=("x",), levels=(), **rule):
    frame = pd.concat(frames, ignore_index=True)
    frame["id"] = range(len(frame))
    return ratiocore.impute(frame, id="id", levels=levels, targets={"y": {"by": by, **rule}})


def in_order(result):
    return result.imputations.sort_values("id", ignore_index=True)


def near(expected):
    return pytest.approx(expected, rel=0.1)


@pytest.mark.parametrize(("n", "column"), [(50, "x"), (11, "y")])
@WITHOUT_DOUBTS
def test_one_amount_keyed_a_thousand_times_too_large_is_excluded(n, column):
    frame = donors(n)
    frame.loc[3, column] *= 1000
    fit = impute(frame).fits.iloc[0]
    assert (fit.ratio, fit.gross_errors) == (near(2), 1)


def test_one_record_wholly_in_the_wrong_unit_does_not_set_the_large_ratio():
    frame = donors(200)
    frame.loc[0, ["x", "y"]] = 150_000, 1_500_000
    assert impute(frame).fits.large_ratio[0] < 3


@WITHOUT_DOUBTS
def test_the_five_steps_agree_with_a_plain_reading_of_them():
    rng = np.random.default_rng(3)
    x = rng.lognormal(5, 1.5, 600)
    y = (
        2
        * x**1.05
        * rng.lognormal(0, 0.3, 600)
        * rng.choice([0, 1, 1000], 600, p=[0.1, 0.88, 0.02])
    )

    def fence(values):
        q1, q3 = np.quantile(values, [0.25, 0.75])
        return q3 + 3 * (q3 - q1)

    typical = np.median((y / x)[y > 0])
    sound = (y == 0) | ((y / x <= 30 * typical) & (y / x >= typical / 30))
    inside = sound & (x <= fence(x)) & (y <= fence(y[y > 0]))
    xs, ys, w = x[inside & (y > 0)], y[inside & (y > 0)], 1
    for _ in range(200):
        ratio = np.sum(w * ys) / np.sum(w * xs)
        e = (ys - ratio * xs) / np.sqrt(xs)
        w = np.maximum(1 - (e / (8 * np.abs(e).mean())) ** 2, 0) ** 2
    ratio *= xs.sum() / x[inside].sum()
    large = sound & (x > fence(x))
    large_ratio = np.average((y / x)[large], weights=np.minimum(x, 5 * fence(x))[large])

    result = impute(pd.DataFrame({"x": x, "y": y}), gaps(x=[100, 2 * fence(x)]))
    assert list(in_order(result).value) == pytest.approx([100 * ratio, 2 * fence(x) * large_ratio])
    assert result.fits.excluded[0] == (~inside).sum()


@WITHOUT_DOUBTS
def test_a_gap_whose_first_predictor_is_a_thousand_times_too_large_is_suspect_not_overruled():
    frame = donors(100).assign(z=lambda f: f.x / 10)
    cells = in_order(impute(frame, gaps(x=[150_000, 150], z=[15, 15]), by=["x", "z"]))
    assert list(cells.suspect) == [True, False]
    assert cells.value[0] == near(300_000)


@WITHOUT_DOUBTS
def test_a_predictor_far_beyond_every_donor_is_suspect():
    assert list(in_order(impute(donors(100), gaps(x=[1e6, 900]))).suspect) == [True, False]


def test_negatives_of_a_signed_target_donate_and_must_be_declared():
    frame = donors(90)
    frame.loc[::3, "y"] *= -1
    fit = impute(frame, signed=True).fits.iloc[0]
    assert (fit.donors, fit.ratio) == (90, pytest.approx(frame.y.sum() / frame.x.sum(), abs=0.3))
    assert impute(frame, signed=False).fits.ratio[0] == near(2)
    with pytest.raises(ratiocore.InputError, match="signed = true"):
        impute(frame)


def test_a_third_of_the_donors_keyed_a_thousand_times_too_large():
    frame = donors(90)
    frame.loc[::3, "y"] *= 1000
    assert impute(frame).fits.ratio[0] == near(2)


def test_a_predictor_that_is_mostly_one_value_has_no_fence():
    x = np.r_[np.ones(80), np.arange(2, 22)]
    fit = impute(pd.DataFrame({"x": x, "y": 2 * x})).fits.iloc[0]
    assert np.isnan(fit.fence_x)
    assert (fit.excluded, fit.ratio) == (0, 2)


def test_true_zeros_are_not_outliers():
    frame = donors(400)
    frame.loc[frame.index % 10 > 0, "y"] = 0
    assert impute(frame).fits.ratio[0] == pytest.approx(frame.y.sum() / frame.x.sum(), rel=0.25)


@pytest.mark.parametrize("method", ["ratio", "wada", "huber"])
def test_where_every_donor_has_zero_gaps_get_zero(method):
    result = impute(donors(40).assign(y=0.0), gaps(x=[5, 1e6]), method=method)
    assert list(result.imputations.value) == [0, 0]


def test_records_without_a_positive_predictor_do_not_donate():
    fit = impute(donors(30), pd.DataFrame({"x": [0, -5, NAN], "y": 1e9})).fits.iloc[0]
    assert (fit.donors, fit.ratio) == (30, near(2))


def test_a_gap_takes_the_next_predictor_or_gives_a_reason():
    frame = donors(30).assign(z=lambda f: f.x / 10)
    cells = in_order(impute(frame, gaps(x=[NAN, -1, NAN], z=[10, 10, NAN]), by=["x", "z"]))
    assert list(cells.value[:2]) == near([200, 200])
    assert list(cells.reason.fillna("")) == ["", "", "no predictor is reported and positive"]


@pytest.mark.parametrize(("zeros", "others", "expected"), [(9, 1, 0), (8, 2, 200), (9, 0, 200)])
def test_a_zero_predictor_gives_zero_only_where_such_reporters_have_zero(zeros, others, expected):
    frame = donors(30).assign(z=lambda f: f.x / 10)
    at_zero = pd.DataFrame({"x": 0, "y": [0] * zeros + [5] * others})
    result = impute(frame, at_zero, gaps(x=[0], z=[expected / 20 or NAN]), by=["x", "z"])
    assert result.imputations.value[0] == near(expected)


def test_imputed_values_never_predict():
    frame = pd.concat([donors(30), gaps(x=[NAN])], ignore_index=True).reset_index()
    frame["z"] = frame.x.fillna(100)
    result = ratiocore.impute(frame, "index", targets={"x": ["y", "z"], "y": ["x"]})
    assert list(result.completed.iloc[-1][["x_status", "y_status"]]) == ["imputed", "missing"]


def test_thin_and_uncoded_records_fall_back_to_their_finest_usable_domain():
    result = impute(
        donors(30, a="01", b="01"),
        donors(9, a="01", b="02").assign(y=lambda f: 1.1 * f.y),
        gaps(x=100, a=["01", "01", "01", "01", None, "09"], b=["01", "02", "03", None, None, "9"]),
        levels=["a", "b"],
    )
    cells = in_order(result)
    assert list(cells.level) == ["b", "a", "a", "a", "all", "all"]
    assert list(cells.domain) == ["01"] * 4 + ["all"] * 2
    assert list(cells.borrowed) == [False, True, True, False, False, True]
    assert list(result.fits.query("domain == '01'").donors) == [39, 30]


def test_a_code_under_two_parents_falls_back_to_each_records_own():
    result = impute(
        donors(30, a="A", b="1"),
        donors(30, a="B", b="2").assign(y=lambda f: 3 * f.y),
        gaps(x=100, a=["A", "B"], b="shared"),
        levels=["a", "b"],
    )
    assert list(in_order(result).value) == near([200, 600])


def test_the_level_all_needs_three_donors():
    assert impute(donors(3), gaps(x=[100])).imputations.value[0] == near(200)
    reason = impute(donors(2), gaps(x=[100])).imputations.reason[0]
    assert reason == "too few donors at every level"


def test_no_gap_imputes_nothing_and_no_reporter_is_refused():
    assert impute(donors(30)).imputations.empty
    with pytest.raises(ratiocore.InputError, match="no reported value"):
        impute(gaps(x=[1, 2, 3]))


def test_whole_numbers_beyond_a_double_keep_every_digit():
    y = pd.array([*(2**53 + 1 + 2 * np.arange(20)), None], "Int64")
    completed = impute(pd.DataFrame({"x": 2.0**52, "y": y})).completed
    assert list(completed.y[:20]) == list(y[:20])
    assert completed.y[20] == near(2**53)


def test_index_and_column_types_do_not_move_values_between_rows():
    plain = pd.concat([donors(40, a="1"), donors(40, 1, a="2")], ignore_index=True).round()
    plain = plain.assign(id=range(80), y=plain.y.mask(plain.index % 9 == 0))
    odd = plain.astype({"x": "Int64", "y": "Int64", "a": "category", "id": "category"})
    odd.index = np.arange(80)[::-1] // 2
    untouched = odd.copy()
    expected, got = (ratiocore.impute(f, "id", ["a"], targets={"y": ["x"]}) for f in (plain, odd))
    assert list(got.completed.y) == list(expected.completed.y)
    assert got.completed.index.equals(odd.index)
    pd.testing.assert_frame_equal(odd, untouched)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: f.assign(id=1), "Ids repeat"),
        (lambda f: f.assign(id=f.id.mask(f.id == 2)), "no id"),
        (lambda f: f.assign(x=f.x.astype(str)), "not numeric"),
        (lambda f: f.assign(x=np.inf), "infinite"),
        (lambda f: f.rename(columns={"x": "X"}), "Did you mean 'X'"),
        (lambda f: f.assign(y_status="imputed"), "y_status"),
        (lambda f: f[:0], "no records"),
    ],
)
def test_an_unusable_frame_is_refused_with_the_cause(change, message):
    with pytest.raises(ratiocore.InputError, match=message):
        ratiocore.impute(change(donors(20).assign(id=range(20))), "id", targets={"y": ["x"]})


@pytest.mark.parametrize("method", ["ratio", "boost"])
@pytest.mark.parametrize(
    ("nonzero", "levels", "expected"),
    [
        ([200_000], ["group"], 0),
        ([200_000, 200_000, 200], ["group"], 200 / 28),
        ([200_000, 200], [], 200 / 29),
        ([10_000, 10_000], ["group"], 20_000 / 30),  # unlike its parent, but no unit error
    ],
)
@WITHOUT_DOUBTS
def test_unit_errors_do_not_take_over_few_nonzero_donors(nonzero, levels, expected, method):
    sparse = pd.DataFrame({"group": "a", "x": 100.0, "y": np.pad(nonzero, (0, 30 - len(nonzero)))})
    others = [donors(50, group="b")] * len(levels)
    result = impute(sparse, *others, gaps(x=[100.0], group="a"), levels=levels, method=method)
    assert result.imputations.value[0] == pytest.approx(expected)


def test_with_no_fence_a_zero_with_a_placeholder_for_x_does_not_sink_the_ratio():
    x = np.r_[np.ones(160), np.resize(np.arange(2, 7), 40)]
    result = impute(pd.DataFrame({"x": [*x, 999_999], "y": [*2 * x, 0]}), gaps(x=[1]))
    assert result.imputations.value[0] == near(2)


@pytest.mark.parametrize("giants", [1, 2])
@WITHOUT_DOUBTS
def test_a_donor_in_the_wrong_unit_does_not_vouch_for_a_gap_in_it(giants):
    frame = donors(100)
    frame.loc[: giants - 1] *= 1000
    assert list(in_order(impute(frame, gaps(x=[150_000, 150]))).suspect) == [True, False]


@pytest.mark.parametrize(("slip", "suspect"), [(1, False), (10, True)])
@WITHOUT_DOUBTS
def test_a_large_ratio_that_one_donor_doubles_is_suspect(slip, suspect):
    x = np.r_[np.arange(100.0, 138), 1200, 2000]
    frame = pd.DataFrame({"x": x, "y": 2 * x * np.where(x == 2000, slip, 1)})
    cells = in_order(impute(frame, gaps(x=[1800, 120])))
    assert list(cells.suspicion.str.startswith("a single donor")) == [suspect, False]


def test_codes_that_start_again_under_each_parent_are_not_pooled():
    result = impute(
        donors(30, a="A", b="1"),
        donors(30, a="B", b="1").assign(y=lambda f: 4 * f.y),
        gaps(x=100, a=["A", "B"], b="1"),
        levels=["a", "b"],
    )
    assert list(in_order(result).value) == near([200, 800])
    assert list(in_order(result).domain) == ["A›1", "B›1"]


@pytest.mark.parametrize("middle", ["m", None])
def test_a_record_takes_its_own_parents_override_whatever_its_finer_codes(middle):
    result = impute(
        donors(30, a="A", b="a", c="A1"),
        donors(30, a="B", b="m", c="B1"),
        gaps(x=100, a=["A", "B"], b=middle, c="B1"),
        levels=["a", "b", "c"],
        override=[{"domain": "a:A", "ratio": 9}],
    )
    assert list(in_order(result).value) == near([900, 200])
    assert in_order(result).domain[1] == "B1"


def test_an_override_of_a_shared_code_holds_under_every_parent():
    frames = [donors(30, a=parent, b="1") for parent in "AB"]
    override = [{"domain": "b:1", "ratio": 9}]
    result = impute(*frames, gaps(x=1, a=["A", "B"], b="1"), levels=["a", "b"], override=override)
    assert list(result.imputations.value) == [9, 9]


@pytest.mark.parametrize("within_industry", [False, True])
def test_a_last_period_with_reassigned_ids_is_not_used(within_industry):
    frame = pd.concat([donors(200, a="A"), donors(200, 1).mul(50).assign(a="B")], ignore_index=True)
    earlier = frame.sample(frac=1, random_state=0)
    if within_industry:
        earlier = earlier.sort_values("a", kind="stable")
    now = frame.assign(id=range(400), y=frame.y.mask(frame.index % 5 == 0))
    with pytest.warns(UserWarning, match="reassigned"):
        result = ratiocore.impute(
            now,
            "id",
            ["a"],
            targets={"y": ["previous.y", "x"]},
            previous=earlier.assign(id=range(400)),
        )
    assert list(result.completed.y) == pytest.approx(list(frame.y), rel=0.2)


@pytest.mark.parametrize(
    "rule",
    [
        {"stages": 3},
        {"method": "auto", "stop": "aic"},
        {"method": "means", "c": 4},
        {"method": "boost", "override": [{"domain": "all:all", "method": "huber", "stages": 2}]},
    ],
)
def test_a_setting_that_the_method_does_not_read_is_refused(rule):
    with pytest.raises(ratiocore.InputError, match="has no effect under the method"):
        impute(donors(30), **rule)


def with_parts(*records, **rule):
    """a is 30 % and b 70 % of t, which is twice x."""
    frame = donors(40).eval("t = y").eval("a = 0.3 * t").eval("b = t - a")
    frame = pd.concat([frame, pd.DataFrame(records)], ignore_index=True).reset_index(names="id")
    targets = {"a": {"by": ["x"], **rule}, "b": ["x"], "t": ["x"]}
    balance = [{"parts": ["a", "b"], "total": "t"}]
    return ratiocore.impute(frame, "id", targets=targets, balance=balance)


@pytest.mark.parametrize("excess", [0, 1, 500])
def test_where_reported_parts_exceed_the_total_the_gap_is_zero(excess):
    assert with_parts({"x": 500, "b": 1000 + excess, "t": 1000}).completed.a.iloc[-1] == 0


def test_a_value_made_from_one_that_a_gate_withholds_is_withheld_too():
    result = with_parts({"x": 5000, "b": 1000}, max_imputed_share=0.01)
    assert list(result.completed.iloc[-1][["a_status", "t_status"]]) == ["missing", "missing"]
    assert list(result.domains.query("status == 'failed'").target) == ["a", "t"]


@pytest.mark.parametrize("method", ["ratio", "auto"])
@pytest.mark.parametrize("column", ["x", "y"])
def test_an_amount_whose_square_would_overflow_is_refused(method, column):
    frame = donors(40)
    frame.loc[3, column] = 1e308
    with pytest.raises(ratiocore.InputError, match=f"'{column}'.*row 3"):
        impute(frame, gaps(x=[100]), method=method)
