import json
import re
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness import census, query, with_text, write_project
from ratioflow.audit.report.shareable import TOP, disclosable


@pytest.fixture(scope="module")
def shared(ratioflow, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shareable")
    frame = census(800)
    frame["id"] = "firm" + frame.id
    frame[["sales", "salary", "expenditure"]] *= 1237
    frame.loc[:2, "group"] = "tiny"
    frame.loc[3:22, "group"] = "smallest"  # would give `tiny` away
    frame.loc[400:429, "group"] = "modest"  # with three gaps in sales
    frame.loc[750:, ["division", "group"]] = ["03", "031"]
    frame.loc[720:779, "group"] = "astride"  # in two divisions
    config = write_project(folder, with_text(frame, 1, "sales", "12x4"))
    run = ratioflow("run", config, "--json").folder
    assert ratioflow("report", run, "--shareable", "--to", folder / "shared.html").code == 0
    return run, folder / "shared.html"


def tables(file):
    return json.loads(re.search(r'id="tables">(.*?)</script>', file.read_text())[1])


def test_it_holds_no_id_amount_fence_or_path(shared):
    run, file = shared
    source = file.read_text()
    for secret in ("firm", "12x4", "tiny", "census.csv", str(file.parent), "line 3"):
        assert secret not in source
    amounts = query(
        run,
        """SELECT unnest([sales, salary, expenditure]) FROM completed
        UNION SELECT unnest([total, reported_total, imputed_total]) FROM domains
        UNION SELECT unnest([fence_x, fence_y]) FROM fits WHERE predictor = 'expenditure'""",
    ).iloc[:, 0]
    numbers = {int(found.replace(",", "")) for found in re.findall(r"\d[\d,]*", source)}
    amounts = amounts[amounts > 10_000]
    assert len(amounts) > 1000
    assert numbers.isdisjoint([*np.floor(amounts), *np.ceil(amounts)])
    assert set(tables(file)["cells"]) == {
        "place",
        "target",
        "reported",
        "imputed",
        "corrected",
        "unfilled",
    }


def test_small_domains_are_left_out_with_those_that_would_give_them_away(shared, opened):
    assert tables(shared[1])["domains"]["code"] == [
        *("all", "01", "02", "03", "011", "012", "021", "022", "02›astride", "031"),
        *("03›astride", "modest"),
    ]
    page = opened(shared[1])
    page.fill("#search", "modest")
    cells = page.locator("#tree tbody td.n").all_inner_texts()
    assert cells == ["30", "27", "3", "0", "10.0%"]


def test_a_census_of_few_gives_no_figure(ratioflow, tmp_path):
    run = ratioflow("run", write_project(tmp_path, census(9)), "--json").folder
    assert ratioflow("report", run, "--shareable", "--to", tmp_path / "shared.html").code == 0
    assert "<table" not in (tmp_path / "shared.html").read_text()


SIZES = st.lists(st.integers(0, 25), min_size=1, max_size=3)


@given(st.lists(SIZES, min_size=1, max_size=3))
def test_no_sum_or_difference_of_shown_domains_is_a_group_of_few(divisions):
    """Each division's first group is its records without a finer code."""
    members, parents = {TOP: set()}, {}
    for d, groups in enumerate(divisions):
        members[division := ("2", str(d))], parents[division] = set(), TOP
        for g, size in enumerate(groups):
            records = {(d, g, n) for n in range(size)}
            members[TOP] |= records
            members[division] |= records
            if g:
                members[group := ("3", f"{d}{g}")], parents[group] = records, division
    shown = disclosable({label: len(records) for label, records in members.items()}, parents)
    assert (TOP in shown) == (len(members[TOP]) >= 10)
    everyone = sorted(members[TOP])
    rows = [[record in members[label] for record in everyone] for label in shown]
    for signs in product([-1, 0, 1], repeat=len(rows)) if rows else ():
        assert not 0 < np.count_nonzero(np.dot(signs, np.array(rows, int))) < 10


def test_reports_that_are_one_return_apart_say_nothing_of_its_amount(ratioflow, tmp_path):
    """Whatever the late return is, the second report is the same, so no difference can give it."""
    pages = set()
    for amount in (0, 3000, 40_000):
        frame = census()
        frame.loc[10, "sales"] = amount
        run = ratioflow("run", write_project(tmp_path / str(amount), frame), "--json").folder
        ratioflow("report", run, "--shareable", "--to", file := run.parent.parent / "shared.html")
        pages.add(re.sub(f".*{run.name}.*", "", file.read_text()))
    assert len(pages) == 1
