"""Tables with nothing but money, where only their size shows the forms in the wrong unit."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import ratiocore
from ratiocore.doubts.of_plan import doubts_under

TARGETS = {"sales": ["costs"], "costs": ["sales"]}


def businesses(records=4000):
    """Sizes spread so widely that a small form times 1,000 is a plausible large one."""
    rng = np.random.default_rng(0)
    sales = np.ceil(rng.lognormal(10, 2, records))
    costs = np.ceil(sales * rng.lognormal(-0.1, 0.15, records))
    return pd.DataFrame({"id": range(records), "sales": sales, "costs": costs})


def spoilt(true, every):
    frame = true.copy()
    frame.loc[::every, list(TARGETS)] *= 999
    return frame


def impute(frame, **more):
    return ratiocore.impute(frame, "id", targets=TARGETS, errors={"correct": True}, **more)


@pytest.mark.parametrize("every", [300, 30, 10, 3])
def test_totals_are_held_up_however_many_forms_are_in_the_wrong_unit(every):
    true = businesses()
    frame = spoilt(true, every)
    assert frame.sales.sum() > 1.3 * true.sales.sum()
    result = impute(frame)
    assert result.held_up.keys() == TARGETS.keys()
    assert result.calls.id[0] % every == 0
    assert not result.doubts.corrected.any()


def test_the_same_table_passes_while_it_is_sound():
    assert impute(businesses()).held_up == {}


def test_banks_far_beyond_all_others_are_believed_for_their_ordinary_plant():
    rng = np.random.default_rng(0)
    assets = np.round(rng.lognormal(9, 1.4, 500))
    shares = {"debts": rng.uniform(0.2, 0.7, 500), "plant": rng.lognormal(-1.9, 0.7, 500)}
    frame = pd.DataFrame({"assets": assets} | {c: np.round(assets * s) for c, s in shares.items()})
    frame.iloc[:5] = np.outer([2.2e6, 3.1e6, 4.4e6, 5.2e6, 7.9e6], [1, 0.92, 0.002]).round()
    targets = {"plant": ["assets"], "assets": ["debts"], "debts": ["assets"]}
    result = ratiocore.impute(frame.reset_index(names="id"), "id", targets=targets)
    assert result.doubts.query("id < 5 and probability > 0.1").empty


def test_a_form_that_is_large_only_by_its_design_weight_is_weighed_too():
    true = businesses().assign(weight=lambda f: np.clip(3e6 / f.sales, 1, 2000).round())
    frame, row = true.copy(), (true.sales - 3000).abs().idxmin()
    frame.loc[row, list(TARGETS)] *= 999
    assert frame.sales[row] < true.sales.max()
    result = impute(frame, weight="weight")
    assert (result.calls.id[0], bool(result.held_up)) == (row, True)


def test_a_giant_that_is_confirmed_is_not_doubted_among_unit_errors():
    frame = spoilt(businesses(), 30)
    row = int(frame.sales.idxmax())
    assert row in set(impute(frame).doubts.query("probability > 0.5").id)
    confirmed = ratiocore.Decision(row, "sales", "confirm", "They are that large.")
    assert row not in set(impute(frame, decisions=[confirmed]).doubts.id)


def test_some_records_get_the_doubts_that_they_have_among_all():
    frame = spoilt(businesses(), 30)
    frame.loc[1::100, "sales"] *= 1000
    tables, some = impute(frame)._tables, np.arange(0, len(frame), 2)
    reported = {column: frame[column].to_numpy()[tables.census.rows] for column in TARGETS}
    census = replace(tables.census, amounts=reported, barred={}, likely={})
    whole, part = (doubts_under(census, tables.plan, only).cells for only in (None, some))
    assert len(part) > 50
    pd.testing.assert_frame_equal(part, whole[whole.position.isin(some)].reset_index(drop=True))
