import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog

ITEMS = ["wages", "goods", "other", "costs", "sales", "profit"]
TRUE = {"staff": 10, "wages": 412_345, "goods": 1_203_871, "other": 80_416}
TRUE |= {"costs": 1_696_632, "sales": 1_880_257, "profit": 183_625}


def with_form(frame, **reported):
    frame.loc[0] = {"industry": "B"} | TRUE | reported
    return frame


def corrections(doubts, row=0):
    cells = doubts.cells[doubts.cells["correctable"] & (doubts.cells.row == row)]
    return {cell.column: (cell.likely, cell.kind) for cell in cells.itertuples()}


def corrected(frame, doubts):
    frame = frame.copy()
    for cell in doubts.cells[doubts.cells["correctable"]].itertuples():
        frame.loc[cell.row, cell.column] = cell.likely if cell.determined else np.nan
    return frame


@pytest.mark.parametrize(
    ("reported", "kind"),
    [
        ({"wages": 412_345_210}, "unit too large"),
        ({"goods": 1_204}, "unit too small"),
        ({"goods": 1_023_871}, "digit"),
        ({"wages": 4_122_345}, "digit"),
        ({"sales": 180_257}, "digit"),
        ({"profit": -183_625}, "sign"),
        ({"costs": 1_696_633}, "rounding"),
        ({"costs": 2_511_900}, "other"),
        ({"wages": 0}, "other"),
        ({"other": 9_999_999}, "placeholder"),
        ({"costs": 1_880_257, "sales": 1_696_632}, "swap"),
        ({"wages": 1_880_257, "sales": 412_345}, "swap"),
        ({"goods": 1_023_871, "sales": 18_880_257}, "digit"),
        ({item: TRUE[item] * 1000 for item in ITEMS}, "unit too large"),
    ],
)
def test_a_slip_is_found_named_and_undone(forms, doubt_forms, reported, kind):
    doubts = doubt_forms(with_form(forms(), **reported))
    assert corrections(doubts) == {column: (TRUE[column], kind) for column in reported}
    assert doubts.cells[doubts.cells["correctable"]].determined.all()


def test_sound_forms_are_not_corrected_and_expect_next_to_no_error(forms, doubt_forms):
    frame = forms().mask(lambda f: np.random.default_rng(0).random(f.shape) < 0.1)
    cells = doubt_forms(frame).cells
    assert not cells["correctable"].any()
    assert cells.error_if_left.sum() < 0.001 * frame.sales.sum()


def test_a_wrong_cell_beside_a_gap_shows_in_what_is_deduced(forms, doubt_forms):
    doubts = doubt_forms(with_form(forms(), sales=1_880_257_000, profit=np.nan))
    assert corrections(doubts) == {"sales": (TRUE["sales"], "unit too large")}


def test_a_form_in_another_unit_may_hold_a_slip_too(forms, doubt_forms):
    reported = {item: TRUE[item] * 1000 for item in ITEMS} | {"goods": 1_023_871_000}
    frame = with_form(forms(), **reported)
    assert corrected(frame, doubt_forms(frame)).loc[0, list(TRUE)].to_dict() == TRUE


def test_a_unit_error_is_followed_into_the_totals_worked_out_from_it(forms, doubt_forms):
    excess = 999 * TRUE["wages"]
    frame = with_form(forms(), wages=TRUE["wages"] + excess, costs=TRUE["costs"] + excess)
    frame.loc[0, "profit"] -= excess
    assert corrected(frame, doubt_forms(frame)).loc[0, list(TRUE)].to_dict() == TRUE


def test_a_trusted_cell_is_never_doubted_and_another_gives_way(forms, doubt_forms):
    doubts = doubt_forms(with_form(forms(), goods=1_023_871), trusted={"goods": [0]})
    assert "goods" not in set(doubts.cells[doubts.cells.row == 0].column)
    assert sum(likely - TRUE[c] for c, (likely, _) in corrections(doubts).items()) == 180_000


def test_a_rule_is_broken_only_beyond_its_tolerance_and_where_it_applies(forms, doubt):
    frame = forms()[["industry", "staff", "costs", "profit", "sales"]]
    frame.loc[[0, 1, 2], "sales"] += [2, 3, 3]
    rule = ({"costs": 1, "profit": 1, "sales": -1}, 0, 0, 2)
    applies = [frame.index != 2]
    cells = doubt(frame, ["costs", "profit", "sales"], [rule], ["profit"], applies=applies).cells
    assert set(cells[cells["correctable"]].row) == {1}


def test_only_targets_are_corrected_even_if_another_cell_is_likelier_wrong(forms, doubt):
    frame = with_form(forms(), costs=16_996_632)[["industry", "staff", "costs", "profit", "sales"]]
    rule = ({"costs": 1, "profit": 1, "sales": -1}, 0, 0)
    doubts = doubt(frame, ["profit"], [rule], ["profit"])
    assert corrections(doubts)["profit"][0] == TRUE["sales"] - 16_996_632
    probability = doubts.cells[doubts.cells.row == 0].set_index("column").probability
    assert probability["costs"] > 0.99 > 0.01 > probability["profit"]


def test_cents_stay_cents(forms, doubt_forms):
    frame = with_form(forms(), goods=1_023_871)
    frame[ITEMS] /= 100
    doubts = doubt_forms(frame)
    assert corrections(doubts) == {"goods": (12038.71, "digit")}
    assert doubts.cells["correctable"].sum() == 1


def test_readings_and_expected_errors_are_those_of_one_posterior(forms, doubt_forms):
    doubts = doubt_forms(with_form(forms(), goods=1_243_871))  # any part may be 40,000 too high
    readings = doubts.readings[doubts.readings.row == 0].set_index("reading")
    assert (readings.passes[0], readings.probability[0]) == (False, 0)
    weights = np.exp(readings[["log_prior", "log_reported", "log_true"]].sum(axis=1)[1:])
    assert np.allclose(readings.probability[1:], weights / weights.sum(), atol=0.01)
    changes = doubts.changes[doubts.changes.row == 0].set_index("reading")
    cells = doubts.cells[doubts.cells.row == 0].set_index("column")
    assert len(cells) > 1
    assert np.isclose(cells.probability[changes.column[1]], readings.probability[1], atol=0.01)
    assert np.allclose(cells.error_if_left, 40_000 * cells.probability, rtol=0.05)
    assert np.allclose(cells.error_if_corrected, 40_000 * (1 - cells.probability), rtol=0.05)


@pytest.mark.parametrize("off", [114, -386])
def test_a_unit_error_is_found_in_a_form_that_is_in_the_wrong_unit(forms, doubt_forms, off):
    frame = forms()
    true = frame.loc[0, ITEMS].astype(float)
    frame.loc[0, ITEMS] = true * 999
    frame.loc[0, "costs"] = 1000 * (frame.costs[0] + off) + 114
    cells = doubt_forms(frame).cells.query("row == 0 and correctable").set_index("column")
    assert cells.likely["sales"] == pytest.approx(true["sales"], rel=0.01)


def spoilt(true, seed):
    rng = np.random.default_rng(seed)
    values = true[ITEMS].to_numpy()
    luck = rng.random(values.shape)
    values = np.where(luck < 0.01, np.round(values * rng.lognormal(0, 1, values.shape)), values)
    values = np.where(luck > 0.995, values * rng.choice([10, 1000, -1], values.shape), values)
    values[rng.random(len(values)) < 0.01] *= 1000
    values[rng.random(values.shape) < 0.05] = np.nan
    return true.assign(**dict(zip(ITEMS, values.T, strict=True)))


def test_probabilities_mean_what_they_say(forms, doubt_forms):
    true = forms(8000)
    frame = spoilt(true, 1)
    cells = doubt_forms(frame).cells
    wrong = np.array([c.value != true.loc[c.row, c.column] for c in cells.itertuples()])
    sure, unsure = cells.probability > 0.9, cells.probability.between(0.2, 0.7)
    assert sure.sum() > 0.7 * (frame[ITEMS].notna() & (frame != true)[ITEMS]).sum().sum()
    assert wrong[sure].mean() > 0.95
    assert abs(wrong[unsure].mean() - cells.probability[unsure].mean()) < 0.1


def test_the_bits_depend_on_neither_row_order_nor_threads(forms, doubt_forms, monkeypatch):
    frame = spoilt(forms(40_000), 2)
    first = doubt_forms(frame)
    monkeypatch.setattr("ratiocore.compiled.CORES", 1)
    second = doubt_forms(frame.sample(frac=1, random_state=0))
    assert len(first.cells) > 1000
    for table in ("cells", "readings", "changes"):
        pd.testing.assert_frame_equal(
            getattr(first, table), getattr(second, table), check_exact=True
        )


@pytest.mark.parametrize("seed", range(12))
def test_under_any_rules_a_corrected_record_can_be_completed(doubt, seed):
    """Sums that share cells, and bounds on ratios. HiGHS says whether the gaps can be filled."""
    rng = np.random.default_rng(seed)
    size = rng.lognormal(7, 1, (60, 1))
    frame = pd.DataFrame(np.round(size * rng.lognormal(0, 0.5, (60, 5))), columns=list("abcde"))
    rules = []
    for total in "stuv":
        parts = rng.choice(frame.columns, rng.integers(2, 4), replace=False)
        terms = {str(part): int(rng.choice([1, 1, 2])) for part in parts}
        frame[total] = sum(times * frame[part] for part, times in terms.items())
        rules.append((terms | {total: -1}, 0, 0))
    for _ in range(3):
        above, below = map(str, rng.choice(frame.columns, 2, replace=False))
        rules.append(({above: 1, below: -np.ceil((frame[above] / frame[below]).max())}, -np.inf, 0))
    luck = rng.random(frame.shape)
    frame = frame.mask(luck < 0.15, np.round(frame * rng.normal(1, 3, frame.shape))).mask(
        luck > 0.7
    )

    matrix = np.array([[rule[0].get(c, 0) for c in frame] for rule in rules])

    def can_pass(values):
        bounds = [(0, None) if np.isnan(v) else (v, v) for v in values]
        solved = linprog(0 * matrix[0], matrix[4:], np.zeros(3), matrix[:4], np.zeros(4), bounds)
        return solved.status == 0 and not (values < 0).any()

    assert not all(map(can_pass, frame.to_numpy()))
    doubts = doubt(frame, list(frame), rules)
    assert all(map(can_pass, corrected(frame, doubts).to_numpy()))
    assert doubts.cells.notna().all().all()


def test_a_questionnaire_of_100_items_and_40_rules(doubt):
    rng = np.random.default_rng(0)
    staff = np.ceil(rng.lognormal(3, 1, 600))
    items = {f"p{k}": np.round(staff * rng.lognormal(8 + k % 3, 0.4, 600)) for k in range(70)}
    rules = [({f"p{k}": 1, f"p{k + 1}": -500}, -np.inf, 0) for k in range(10)]
    groups = [[f"p{k}" for k in range(g, 70, 24)] for g in range(24)]
    groups += [[f"t{k}" for k in range(g, 24, 5)] for g in range(5)]
    groups += [[f"t{k}" for k in range(24, 29)]]
    for number, parts in enumerate(groups):
        items[f"t{number}"] = sum(items[part] for part in parts)
        rules.append((dict.fromkeys(parts, 1) | {f"t{number}": -1}, 0, 0))
    true = pd.DataFrame(items)
    luck = rng.random(true.shape)
    frame = true.mask(luck < 0.02, true * 10 + 3).mask(luck > 0.95).assign(staff=staff)
    mended = corrected(frame, doubt(frame, list(true), rules))[list(true)]
    assert ((mended - true).abs() > 1).sum().sum() < 0.1 * (luck < 0.02).sum()
