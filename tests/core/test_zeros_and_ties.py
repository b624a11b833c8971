"""Targets that are often 0, and predictors that most businesses share."""

import numpy as np
import pandas as pd
import pytest

import ratiocore


def firms(tied, n=4000, seed=0, owners_pay=0.0, classes=1):
    """Employers pay 30 a head. Of those who work alone, one in twenty does, and the rest little."""
    rng = np.random.default_rng(seed)
    persons = np.where(rng.random(n) < tied, 1, 1 + np.ceil(rng.lognormal(0.7, 0.9, n)))
    pay = np.where((persons > 1) | (rng.random(n) < 0.05), 30, owners_pay)
    true = persons * pay * rng.lognormal(-0.02, 0.2, n)
    frame = pd.DataFrame({"id": range(n), "class": rng.integers(0, classes, n), "x": persons})
    return frame.assign(true=true, y=np.where(rng.random(n) < 0.2, np.nan, true))


def filled(frame, by=("x",), levels=(), method="ratio"):
    completed = ratiocore.impute(frame, "id", levels, targets={"y": by}, method=method).completed
    return completed[frame.y.isna()]


def share_of_truth(cells):
    return cells.y.sum() / cells.true.sum()


@pytest.mark.parametrize("method", ["ratio", "boost", "auto"])
@pytest.mark.parametrize("tied", [0.2, 0.5, 0.7, 0.85, 0.95])
def test_the_zeros_of_one_person_firms_do_not_lower_employers_salaries(tied, method):
    cells = filled(firms(tied), method=method)
    assert share_of_truth(cells.query("x > 1")) == pytest.approx(1, abs=0.1)
    assert cells.query("x == 1").y.mean() < 2.5  # the truth is 1.5


@pytest.mark.parametrize("method", ["ratio", "boost"])
def test_nor_does_a_small_pay_that_most_of_them_draw(method):
    cells = filled(firms(0.85, owners_pay=8.0), method=method)
    assert share_of_truth(cells.query("x > 1")) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("method", ["ratio", "boost"])
def test_a_class_with_no_employer_among_its_donors_does_not_speak_for_one(method):
    cells = filled(firms(0.9, classes=150), levels=["class"], method=method).query("x > 1")
    assert share_of_truth(cells) == pytest.approx(1, abs=0.1)
    assert (cells.y > 0).all()


@pytest.mark.parametrize("zeros", [0.7, 0.9, 0.97])
def test_auto_keeps_the_total_of_a_target_that_is_mostly_zero(zeros):
    samples = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        x = rng.lognormal(5, 0.7, 4000)
        true = x * 0.3 * rng.lognormal(0, 0.3, 4000) * (rng.random(4000) > zeros)
        y = np.where(rng.random(4000) < 0.4, np.nan, true)
        frame = pd.DataFrame({"id": range(4000), "x": x, "y": y, "true": true})
        samples.append(filled(frame, method="auto"))
    assert share_of_truth(pd.concat(samples)) == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("method", ["ratio", "wada", "boost", "auto"])
@pytest.mark.parametrize("staff_of_dormant", [0, 1])
def test_other_predictors_are_heard_before_a_zero_is_given(method, staff_of_dormant):
    staff = np.arange(1.0, 101)
    frame = pd.concat(
        [
            pd.DataFrame({"sales": 200 * staff, "staff": staff, "y": 40 * staff}),
            pd.DataFrame({"sales": 0, "staff": staff_of_dormant, "y": np.zeros(12)}),
            pd.DataFrame({"sales": 0, "staff": [250, staff_of_dormant], "y": np.nan}),
        ],
        ignore_index=True,
    ).reset_index(names="id")
    cells = filled(frame, ["sales", "staff"], method=method)
    assert list(cells.y) == pytest.approx([10_000, 0], rel=0.1)
