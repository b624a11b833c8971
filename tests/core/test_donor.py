"""`donor`: who donates, how the values are scaled, and that the records come out plausible."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ratiocore
from harness import WITHOUT_DOUBTS
from ratiocore.errors import InputError

BALANCE = [{"parts": ["home", "exports"], "total": "sales"}]
ITEMS = ["home", "exports", "sales", "profit"]


def small():
    """`x` is silent. By staff, `c` is nearest to it, then `b`, `d` and `a`; `e` is elsewhere."""
    return pd.DataFrame(
        [
            ("x", "11", 20, None, None, None, None),
            ("a", "11", 5, 500, 0, 500, 40),
            ("b", "11", 16, 1200, 400, 1600, 80),
            ("c", "11", 22, 2200, 0, 2200, -110),
            ("d", "11", 40, 3000, 2000, 5000, 300),
            ("e", "12", 20, 1000, 1000, 2000, 7),
        ],
        columns=["id", "class", "staff", *ITEMS],
    ).astype(dict.fromkeys(ITEMS, float))


def forms(n=1500, seed=0):
    """A third export, and a fifth make a loss."""
    rng = np.random.default_rng(seed)
    staff = np.ceil(rng.lognormal(2, 1, n))
    home = np.round(staff * rng.lognormal(5, 0.4, n))
    exports = np.round(home * rng.uniform(0.1, 1, n)) * (rng.random(n) < 1 / 3)
    profit = np.round(home * rng.normal(0.084, 0.1, n))
    amounts = {"home": home, "exports": exports, "sales": home + exports, "profit": profit}
    codes = {"id": 2**60 + np.arange(n), "class": rng.choice(["11", "12"], n)}
    return pd.DataFrame({**codes, "staff": staff, **amounts})


def impute(frame, decisions=(), **keys):
    targets = {t: {"by": ["staff"], "min_donors": 2, **keys} for t in ITEMS}
    targets["profit"]["signed"] = True
    job = {"targets": targets, "balance": BALANCE, "decisions": decisions}
    return ratiocore.impute(frame, "id", ["class"], method="donor", **job)


@WITHOUT_DOUBTS
def test_all_gaps_come_from_the_nearest_donor_scaled_by_size():
    result = impute(small())
    assert list(result.completed.loc[0, ITEMS]) == pytest.approx([2000, 0, 2000, -100])
    assert {*result.imputations.donor} == {"c"}
    assert "Its donor is c, of class:11." in result.explain("x")


@WITHOUT_DOUBTS
def test_reported_items_choose_the_donor_and_the_rules_adjust_its_values():
    """`x` is as profitable as `b`, whose parts are then brought to the reported total."""
    frame = small()
    frame.loc[0, ["sales", "profit"]] = 2400, 120
    result = impute(frame)
    assert {*result.imputations.donor} == {"b"}
    assert list(result.completed.loc[0, ["home", "exports"]]) == pytest.approx([1800, 600])


@WITHOUT_DOUBTS
@pytest.mark.parametrize("fault", ["breaks a rule", "gap", "bar", "drop"])
def test_an_unsound_record_does_not_donate(fault):
    frame, decisions = small(), []
    if fault == "breaks a rule":
        frame.loc[3, "sales"] = 2300
    elif fault == "gap":
        frame.loc[3, "profit"] = np.nan
    else:
        decisions = [{"id": "c", "column": "profit", "action": fault, "reason": "odd"}]
    assert {*impute(frame, decisions).imputations.query("id == 'x'").donor} == {"b"}


def test_a_probably_wrong_record_does_not_donate():
    frame = forms(600)
    frame.loc[:199, ITEMS] = np.nan
    used = impute(frame).imputations.donor.unique()[:5]
    frame.loc[frame.id.isin(used), ITEMS] *= 1000
    assert not impute(frame).imputations.donor.isin(used).any()


@WITHOUT_DOUBTS
def test_a_thin_domain_falls_back_and_a_used_up_pool_leaves_the_ratio():
    [cell] = impute(small(), min_donors=5).imputations.query("target == 'home'").itertuples()
    assert (cell.donor, cell.level, cell.borrowed) == ("e", "all", True)
    many = pd.concat([small(), *(small()[:1].assign(id=f"x{n}") for n in range(11))])
    cells = impute(many, max_uses=2).imputations.query("target == 'home'")
    assert cells.donor.value_counts().to_dict() == dict.fromkeys("abcde", 2)
    assert list(cells.method[cells.donor.isna()]) == ["ratio"] * 2


def test_silent_forms_come_out_like_real_ones_and_add_up():
    true = forms()
    silent = true.index % 3 == 0
    result = impute(true.assign(**{item: true[item].mask(silent) for item in ITEMS}), round=0)
    ours, theirs = result.completed[silent], true[silent]
    assert (ours.exports > 0).mean() == pytest.approx(1 / 3, abs=0.05)
    assert (ours.profit < 0).mean() == pytest.approx(1 / 5, abs=0.05)
    spreads = [np.log(each.sales / each.staff).std() for each in (ours, theirs)]
    assert spreads[0] == pytest.approx(spreads[1], rel=0.15)
    assert (ours.home + ours.exports == ours.sales).all()
    cells = result.imputations
    assert cells.donor.isin(true.id[~silent]).all()  # ids beyond 2**53 keep their digits
    assert cells.value.between(cells.lower, cells.upper).all()


@WITHOUT_DOUBTS
def test_an_item_behind_an_unanswered_condition_follows_the_donor():
    frame = forms(600).assign(shipments=lambda f: f.exports.where(f.exports > 0))
    frame.loc[:199, ["exports", "shipments"]] = np.nan
    targets = {"exports": ["staff"], "shipments": {"by": ["staff"], "applies_if": "exports > 0"}}
    ours = ratiocore.impute(frame, "id", targets=targets, method="donor").completed[:200]
    assert (ours.exports > 0).mean() == pytest.approx(1 / 3, abs=0.1)
    assert list(ours.shipments.fillna(0)) == list(ours.exports)


@settings(max_examples=3)
@given(seed=st.integers(0, 1000))
def test_each_record_has_one_donor_whatever_the_row_order(seed):
    frame, rng = forms(300, seed), np.random.default_rng(seed)
    frame[ITEMS] = frame[ITEMS].mask(rng.random((300, 4)) < 0.25)
    cells, shuffled = (impute(f).imputations for f in (frame, frame.sample(frac=1, random_state=0)))
    pd.testing.assert_frame_equal(cells, shuffled, check_exact=True)
    assert cells.groupby("id").donor.nunique().max() == 1
    assert cells.groupby("donor").id.nunique().max() <= 5


def test_max_uses_is_refused_under_another_method():
    with pytest.raises(InputError, match="`max_uses` has no effect"):
        impute(small(), method="ratio", max_uses=2)
