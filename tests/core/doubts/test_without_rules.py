import numpy as np
import pandas as pd
import pytest

from ratiocore.doubts.files import UnitsDiffer

MONEY = ["wages", "costs", "sales"]


@pytest.fixture
def table(forms):
    return forms()[["industry", "staff", *MONEY]]


def pairs(records=2000, spread=1.0):
    rng = np.random.default_rng(0)
    sales = np.round(rng.lognormal(7, spread, records))
    wages = np.round(0.2 * sales * rng.lognormal(0, 0.15, records))
    return pd.DataFrame(
        {"industry": np.resize(["A", "B"], records), "sales": sales, "wages": wages}
    )


def a_period_before(table):
    earlier = table.copy()
    growth = np.random.default_rng(1).lognormal(0.03, 0.05, (len(table), len(MONEY)))
    earlier[MONEY] = np.round(table[MONEY] / growth)
    return earlier


def doubted(doubts):
    cells = doubts.cells[doubts.cells.probability > 0.5]
    return {(cell.row, cell.column): cell.likely for cell in cells.itertuples()}


@pytest.mark.parametrize("times", [1e6, 1000, 10, 0.1, 0.001])
def test_one_amount_keyed_a_power_of_ten_off(table, doubt, times):
    row = table.sales.idxmax()
    true = table.sales[row]
    table.loc[row, "sales"] = np.round(true * times)
    doubts = doubt(table, MONEY)
    assert doubted(doubts) == {(row, "sales"): pytest.approx(true, rel=0.001)}
    assert doubts.cells["correctable"].sum() == 1


@pytest.mark.parametrize("times", [1000, 0.001])
def test_a_form_in_another_unit_is_shown_by_the_register(table, doubt, times):
    true = table.loc[3, MONEY]
    table.loc[3, MONEY] = np.round(true.astype(float) * times)
    expected = {(3, column): pytest.approx(true[column], rel=0.01) for column in MONEY}
    assert doubted(doubt(table, MONEY)) == expected


def test_a_wrong_predictor_is_doubted_and_its_target_left(doubt):
    frame = pairs()
    frame.loc[5, "sales"] *= 1000
    doubts = doubt(frame, ["wages"])
    assert doubted(doubts) == {(5, "sales"): pairs().sales[5]}
    assert not doubts.cells["correctable"].any()


def test_a_lone_figure_far_beyond_all_others_is_doubted_but_never_corrected(doubt):
    frame = pairs(spread=1.5)
    frame.loc[5, ["sales", "wages"]] = 1_499_000, np.nan
    doubts = doubt(frame, ["sales", "wages"])
    assert doubted(doubts) == {(5, "sales"): 1499}
    assert not doubts.cells["correctable"].any()


def test_the_giants_of_a_pareto_tail_are_not_doubted(doubt):
    rng = np.random.default_rng(3)
    sales = np.round(1000 * (1 + rng.pareto(1.1, 15_000)))
    frame = pd.DataFrame(
        {"sales": sales, "costs": np.round(sales * rng.lognormal(-0.1, 0.1, 15_000))}
    )
    assert (sales > 1e6).sum() >= 4
    assert doubted(doubt(frame, ["sales", "costs"])) == {}


def test_banks_are_giants_with_ordinary_plant(doubt):
    rng = np.random.default_rng(0)
    assets = np.round(rng.lognormal(9, 1.4, 500))
    shares = {"debts": rng.uniform(0.2, 0.7, 500), "plant": rng.lognormal(-1.9, 0.7, 500)}
    frame = pd.DataFrame({"assets": assets} | {c: np.round(assets * s) for c, s in shares.items()})
    frame.iloc[:5] = np.outer([2.2e6, 3.1e6, 4.4e6, 5.2e6, 7.9e6], [1, 0.92, 0.002]).round()
    assert [row for row, _ in doubted(doubt(frame, list(frame))) if row < 5] == []


def test_a_giant_with_a_giant_staff_is_not_doubted(table, doubt):
    table.loc[0, ["staff", *MONEY]] *= 1000
    assert doubted(doubt(table, MONEY)) == {}


def test_a_column_from_another_source_does_not_slip_with_the_form(doubt):
    frame = pairs(4000, spread=2.0)
    frame["taxed"] = np.round(frame.sales * np.random.default_rng(1).lognormal(0, 0.2, 4000))
    frame.loc[1:40, ["sales", "wages"]] *= 1000
    frame.loc[0, ["sales", "wages", "taxed"]] = 2_500_000, 500_000, 2_400_000
    found = doubted(doubt(frame, ["sales", "wages"]))
    assert {row for row, _ in found} == set(range(1, 41))


def test_an_error_in_last_period_is_put_there(table, doubt):
    earlier = a_period_before(table)
    true = earlier.loc[7, MONEY]
    earlier.loc[7, MONEY] *= 1000
    doubts = doubt(table, MONEY, previous=earlier)
    assert doubted(doubts) == {(7, f"previous.{column}"): true[column] for column in MONEY}
    assert not doubts.cells["correctable"].any()


def test_files_in_different_units_are_named_and_no_record_is_doubted(table, doubt):
    earlier = a_period_before(table)
    earlier[MONEY] = np.round(earlier[MONEY] / 1000)
    doubts = doubt(table, MONEY, previous=earlier)
    assert doubts.units_differ == [UnitsDiffer(column, 1000) for column in MONEY]
    assert doubted(doubts) == {}


@pytest.mark.parametrize("count", [1, 2, 100])
def test_placeholders_are_doubted_however_many(doubt, count):
    frame = pairs()
    frame.loc[: count - 1, ["sales", "wages"]] = 9_999_999
    cells = doubt(frame, ["wages"]).cells.query("probability > 0.5")
    assert (len(cells), set(cells.kind), cells.determined.any()) == (
        2 * count,
        {"placeholder"},
        False,
    )


def test_nines_among_their_like_are_an_amount(doubt):
    frame = pairs(spread=1.5)
    frame.loc[0, ["sales", "wages"]] = 9999, 2000
    assert doubted(doubt(frame, ["wages"])) == {}


def test_a_design_weight_keyed_a_thousandfold(table, doubt):
    table["weight"] = np.select([table.staff < 10, table.staff < 50], [20.5, 4.25], 1.0)
    true = table.weight[4]
    table.loc[4, "weight"] *= 1000
    assert doubted(doubt(table, MONEY)) == {(4, "weight"): true}


def test_ratios_in_two_groups_are_named(doubt):
    frame = pairs(600)
    assert doubt(frame, ["wages"]).two_groups == []
    low = (frame.industry == "B") & (frame.index % 10 < 3)
    frame.loc[low, "wages"] = np.round(frame.wages / 10)
    [found] = doubt(frame, ["wages"]).two_groups
    assert (found.domain, found.column, found.predictor) == (2, "wages", "sales")
    assert (found.low, found.high, found.share_low) == pytest.approx((0.02, 0.2, 0.2), rel=0.1)


@pytest.mark.parametrize(
    "added",
    [
        {"A": "sum"},
        {"A": "sum", "B": "sum"},
        {"A": "sum", "B": "sum", None: "sum"},
        {None: "mean"},
        {"A": "mean", "B": "mean"},
    ],
)
def test_lines_of_totals_and_means_are_doubted_whole(doubt, added):
    businesses = pairs(120)
    frame, expected = businesses.copy(), {}
    for industry, how in added.items():
        parts = businesses[businesses.industry == industry] if industry else businesses
        expected[len(frame)] = {"sum": "line of totals", "mean": "line of means"}[how]
        frame.loc[len(frame)] = [industry, *parts[["sales", "wages"]].agg(how).round(2)]
    doubts = doubt(frame, ["wages"])
    assert dict(zip(doubts.lines.row, doubts.lines.kind, strict=True)) == expected
    assert doubted(doubts) == {
        (row, column): 0 for row in expected for column in ("sales", "wages")
    }
    assert not doubts.cells["correctable"].any()


@pytest.mark.parametrize("grants", [[10_000, 10_000], [6000, 3000, 2000, 1000]])
def test_round_grants_among_zeros_are_no_totals(doubt, grants):
    frame = pairs(60).assign(wages=lambda f: f.wages + 0.25)
    frame.loc[frame.industry == "A", "wages"] = np.pad(grants, (0, 30 - len(grants)))
    assert len(doubt(frame[["industry", "wages"]], ["wages"]).lines) == 0


def test_no_line_is_a_total_by_chance_among_many_small_domains(doubt):
    frame = pairs(20_000).assign(industry=np.arange(20_000) // 5)
    assert len(doubt(frame, ["wages"]).lines) == 0


@pytest.mark.parametrize("records", [1, 2, 9])
@pytest.mark.parametrize("wages", [np.nan, 0.0, 5.0, 1e300])
def test_a_table_too_small_or_too_empty_to_learn_from_raises_no_doubt(doubt, records, wages):
    assert doubted(doubt(pairs(records).assign(wages=wages), ["wages"])) == {}


def test_sbs2000s_five_known_errors_are_found(real_data, doubt):
    frame = pd.read_csv(real_data / "sbs2000.csv", sep=";", index_col="id")
    frame = frame.drop(columns=["size", "incl.prob", "vat"])
    sums = [
        ({"turnover": 1, "other.rev": 1, "total.rev": -1}, 0, 0),
        ({"total.costs": 1, "profit": 1, "total.rev": -1}, 0, 0),
    ]
    cells = doubt(frame, list(frame)[1:], sums, ["profit"]).cells.query("probability > 0.5")
    assert set(cells[cells.kind == "unit too large"].row) == {"RET14", "RET15", "RET19", "RET36"}
    assert cells[cells.row == "RET03"][["column", "likely"]].to_numpy().tolist() == [
        ["other.rev", 33]
    ]


def test_rosstats_largest_companies_are_real(real_data, doubt):
    frame = pd.read_csv(real_data / "rosstat.csv", dtype={"level_3_5": str})
    frame = frame.rename(columns={"level_3_5": "industry"})
    frame = frame[["industry", "sales", "expenditure", "salary", "purchases"]]
    rows = {row for row, _ in doubted(doubt(frame, ["sales", "expenditure", "salary"]))}
    assert not rows & set(frame.nlargest(8, "sales").index)


@pytest.mark.parametrize("fund", ["R03902", "R01543"], ids=["staff of two", "no staff or wages"])
def test_a_real_fund_is_not_doubted_when_its_sales_are_blank(real_data, doubt, fund):
    frame = pd.read_csv(real_data / "charities_victoria.csv", index_col="id")
    frame = frame[["sales", "expenditure", "salary", "employees"]].astype(float)
    frame.loc[fund, "sales"] = np.nan
    assert fund not in {row for row, _ in doubted(doubt(frame, ["sales"]))}


def test_a_real_fund_without_staff_is_not_doubted_among_unit_errors(real_data, doubt):
    frame = pd.read_csv(real_data / "nonprofits_us.csv", index_col="id")
    frame = frame[["sales", "expenditure", "employees"]].astype(float)
    frame.iloc[::250, :2] *= 1000
    frame.loc["R05898", "sales"] = np.nan
    assert "R05898" not in {row for row, _ in doubted(doubt(frame, ["sales"]))}
