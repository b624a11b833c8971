import re
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ratiocore
from harness import LEVELS, RULES, census, query, with_text, write_project
from ratioflow.audit.report import domains, drawing
from ratioflow.audit.report.formats import percent


def codes(page):
    return page.locator("#tree tbody b").all_inner_texts()


def choose(page, label):
    page.fill("#search", label)
    page.click("#tree tbody tr")


def drawn(page):
    """The points of the linear plot, by their role."""
    traces = page.evaluate("byId('plot-inside').data.filter((trace) => trace.mode == 'markers')")
    return {trace["name"]: sorted(zip(trace["x"], trace["y"], strict=True)) for trace in traces}


def fact(page, term):
    text = page.locator(f"#fit-facts dt:text-is('{term}') + dd").inner_text()
    return float(text.replace(",", ""))


def test_the_table_drills_down_sorts_and_searches(planted, opened):
    page = opened(planted[0] / "report.html")
    assert codes(page) == ["All businesses", "01", "02"]
    page.click("#tree tbody tr:has(b:text-is('02'))")
    assert codes(page) == ["All businesses", "01", "02", "021", "022", "023"]
    assert page.inner_text("#domain-title") == "2:02"
    page.select_option("#level", "3")
    page.click("#tree th button:text-is('Ratio')")
    assert codes(page) == ["023", "022", "012", "011", "021"]  # 12, 4, 3, 2 and 1.5
    page.fill("#search", "01")
    assert codes(page) == ["012", "011"]


@pytest.mark.slow
def test_a_review_item_leads_to_its_domain_and_back(planted, opened):
    page = opened(planted[0] / "report.html")
    page.select_option("#review-kind", "ratio far from its parent's")
    page.click("#review-list tr:visible a:text-is('3:023')")
    assert page.inner_text("#domain-title") == "3:023"
    assert fact(page, "Ratio") == pytest.approx(12, rel=0.1)
    page.click("#domain-facts a")
    assert set(page.locator("#review-list td.domain").all_inner_texts()) == {"3:023"}


def test_the_plot_shows_each_record_in_the_part_that_it_played(planted, opened):
    run, frame = planted
    page = opened(run / "report.html")
    choose(page, "3:011")
    own = query(run, "FROM completed")[:200]
    reasons = query(
        run,
        """FROM exclusions WHERE target = 'sales' AND predictor = 'expenditure'
        AND domain = '011'""",
    ).set_index("id")["reason"]
    role = own.id.map(reasons).replace(
        {"gross error": "Excluded: gross error", "probably wrong": "Probably wrong"}
        | {f"above the fence on {axis}": "Excluded: above a fence" for axis in "xy"}
    )
    role[frame.sales[:200].isna()] = "Imputed"
    role[20] = "Probably wrong"  # imputed, but not from the expenditure that it reported
    inside = own[role.isna()]
    weights = ratiocore.fit_ratio(inside.expenditure, inside.sales).weights
    role[inside.index] = np.where(weights < 0.8, "Down-weighted", "Donor")
    points = drawn(page)
    assert role[2] == "Down-weighted"
    assert len(points) == 5
    for name, records in own.groupby(role):
        expected = np.sort(records[["expenditure", "sales"]], axis=0)
        assert np.sort(points[name], axis=0) == pytest.approx(expected, rel=0.004)


@pytest.mark.slow
def test_a_partial_run_and_its_rerun_say_what_happened(ratioflow, opened, tmp_path):
    frame = census()
    config = write_project(tmp_path, with_text(frame, 301, "sales", "12x4"))
    partial = ratioflow("run", config, "--json").folder
    page = opened(partial / "report.html")
    verdict = page.inner_text("#verdict")
    for said in ("partial: 1 domain failed", "3:022", "line 303", f"ratioflow rerun {partial}"):
        assert said in verdict
    assert "incomplete" in page.inner_text("#targets tr:has(th:text-is('sales'))")
    assert "incomplete" not in page.inner_text("#targets tr:has(th:text-is('salary'))")

    write_project(tmp_path, frame)
    child = ratioflow("rerun", partial, "--json").folder
    page = opened(child / "report.html")
    assert f"{partial.name} → this run" in page.inner_text("#provenance")
    assert "failed → complete" in page.inner_text("#changes")
    choose(page, "3:011")
    assert fact(page, "Ratio") == pytest.approx(2, rel=0.1)
    assert f"kept from run {partial.name}" in page.inner_text("#fit-remarks")

    shutil.rmtree(partial)
    assert ratioflow("report", child, "--to", tmp_path / "copy.html").code == 0
    assert (tmp_path / "copy.html").read_bytes() == (child / "report.html").read_bytes()
    assert (tmp_path / "copy.html").stat().st_mode & 0o077 == 0
    assert ratioflow("report", child, "--to", child / "copy.html").code == 2


def test_users_text_stays_text(ratioflow, opened, tmp_path):
    code, id = "</script><b id=x>'\"", "<img src=x>&{{7*7}}"
    target = "<i id=x>sales"
    frame = census().replace({"group": {"011": code}, "id": {"00001": id}})
    frame.loc[1, "sales"] *= 1000
    rules = RULES.replace('"sales"', f'"{target}"')
    config = write_project(tmp_path, frame.rename(columns={"sales": target}), rules)
    run = ratioflow("run", config, "--json").folder
    assert ratioflow("report", run, "--shareable", "--to", tmp_path / "shared.html").code == 0
    for file in (tmp_path / "shared.html", run / "report.html"):
        page = opened(file)
        choose(page, "script")
        assert codes(page) == [code]
        assert page.locator("#x, img").count() == 0
    assert id in page.inner_text("#review-list")
    page.fill("#review-search", id)
    page.click("#review-list td.record a")
    assert page.inner_text("#record").startswith(f"Record {id} is marked")
    assert page.text_content("#plot-all .ytitle") == target
    assert "</script><b i…" in page.text_content("#plot-ratios")


RICH = """
[[impute]]
target = "sales"
by = ["expenditure", "employees"]
method = "auto"
[[impute.override]]
domain = "3:012"
method = "ratio"
ratio = 3.25

[[impute]]
target = "salary"
by = ["expenditure", "employees"]
method = "boost"
applies_if = "employees > 2"

[[impute]]
target = "profit"
by = ["sales"]
signed = true
round = 0
last_resort = "median"

[[balance]]
parts = ["salary", "other"]
total = "expenditure"

[thousands]
correct = true

[run]
decisions = "decisions.csv"
"""
NAMED = 'cross = ["region"]\nlookup = {path = "names.csv", key = "code", label = "name"}\n'


@pytest.mark.slow
def test_every_domain_of_a_run_with_every_feature_can_be_shown(ratioflow, opened, tmp_path):
    frame = census(1200)
    frame["region"] = np.resize(["north", "south", "south"], len(frame))
    frame["profit"] = (frame.sales - 2 * frame.expenditure).where(frame.index % 9 > 0)
    frame["other"] = frame.expenditure - frame.salary
    frame.loc[::13, "profit"] = 0
    frame.loc[3, "other"] += 5
    frame.loc[11, "sales"] *= 1000
    frame.loc[50:52, "group"] = None
    frame.loc[1190:, ["group", "sales"]] = ["029", np.nan]
    config = write_project(tmp_path, frame, RICH, LEVELS + NAMED)
    names = "code,name\n011,Rice\n012,Tea\n021,Timber\n022,Cork\n029,Other\n"
    (tmp_path / "names.csv").write_text(names)
    decision = "id,column,action,reason,value\n00005,sales,set,phoned them,77\n"
    decision += "00006,sales,confirm,it is right,\n00012,,drop,no business,\n"
    decision += f"00008,sales,answer,late,{frame.sales[8] + 1}\n"
    (tmp_path / "decisions.csv").write_text(decision)
    page = opened(ratioflow("run", config, "--json").folder / "report.html")
    assert "phoned them" in page.inner_text("#edits")
    assert "salary + other = expenditure" in page.inner_text("#edits")
    assert "choices" in page.inner_text("#models")
    page.fill("#edits-search", "00008")
    page.click("#edits-list td.record a")
    assert f"answer, was {frame.sales[8]:,.0f}, late" in page.inner_text("#record-amounts")
    page.fill("#edits-search", "00012")
    page.click("#edits-list td.record a")
    assert "is not on these plots" in page.inner_text("#record")
    choose(page, "tea")
    assert fact(page, "Ratio") == 3.25
    choose(page, "3:011")
    assert [len(drawn(page)[role]) for role in ("Excluded: edited or barred", "Corrected")] == [
        1,
        1,
    ]
    page.select_option("#target", "profit")
    assert min(y for _, y in drawn(page)["Donor"]) < 0
    for label in ("3:029", "3×region:021×south"):
        choose(page, label)
        for target in ("sales", "salary", "other"):
            page.select_option("#target", target)
            assert page.inner_text("#domain-facts").startswith(target)


@pytest.mark.slow
def test_a_run_without_levels_or_gaps_has_a_report(ratioflow, opened, tmp_path):
    config = write_project(tmp_path, census().dropna(), levels="")
    page = opened(ratioflow("run", config, "--json").folder / "report.html")
    assert "nothing was imputed" in page.inner_text("#verdict")
    assert codes(page) == ["All businesses"]


@pytest.mark.slow
def test_a_damaged_earlier_run_does_not_stop_the_next(ratioflow, tmp_path):
    config = write_project(tmp_path)
    database = ratioflow("run", config, "--json").folder / "audit.duckdb"
    database.unlink()
    database.write_text("damaged")
    page = (ratioflow("run", config, "--json").folder / "report.html").read_text()
    assert "could not be read, so nothing is compared" in page


@pytest.mark.slow
def test_a_page_that_is_short_of_room_says_what_it_leaves_out(
    ratioflow, opened, tmp_path, monkeypatch
):
    monkeypatch.setattr(domains, "MOST_BYTES", 20_000)
    frame = census(6000)
    frame["group"] += [f"-{n % 250}" for n in range(len(frame))]
    config = write_project(tmp_path, with_text(frame, 5999, "sales", "12x4"))
    file = ratioflow("run", config, "--json").folder / "report.html"
    packed = re.findall(r'gzip" id="(?:tables|points)">([^<]*)', file.read_text())
    assert 10_000 < sum(map(len, packed)) <= 20_000
    page = opened(file)
    assert "of the 1,003 domains" in page.inner_text("#domains")
    assert "A sample" in page.inner_text("#plot-note")
    choose(page, "failed")
    assert codes(page) == ["022-249"]


@given(st.lists(st.integers(1, 5000), min_size=1, max_size=50), st.integers(0, 50_000))
def test_samples_fit_their_room_and_are_never_too_small_to_read(records, room):
    taken = drawing.quotas(records := np.array(records), room)
    assert taken.sum() <= room
    assert (taken <= records).all()
    assert ((taken == 0) | (taken >= np.minimum(records, 60))).all()


def test_a_share_is_not_rounded_to_none_or_all():
    shares = [0, 1e-6, 0.123, 0.99999, 1]
    assert [*map(percent, shares)] == ["0.0%", "<0.1%", "12.3%", ">99.9%", "100.0%"]
