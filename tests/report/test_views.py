"""Moving about in the report: its address, its lists, its jumps, the keyboard and paper."""

import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest

from harness import census, query, write_project

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def survey(ratioflow, tmp_path_factory):
    folder = tmp_path_factory.mktemp("views") / "survey"
    shutil.copytree(Path(__file__).parents[2] / "examples" / "survey", folder)
    runpy.run_path(folder / "generate.py")
    return ratioflow("run", folder / "survey.toml", "--json").folder


@pytest.fixture(scope="module")
def scattered(ratioflow, tmp_path_factory):
    """400 small groups. Every 50th record lacks sales and all that could predict them."""
    frame = census(1600)
    frame["group"] += [f"-{n % 100:05}" for n in range(len(frame))]
    frame.loc[::50, ["expenditure", "employees"]] = np.nan
    config = write_project(tmp_path_factory.mktemp("scattered"), frame)
    return ratioflow("run", config, "--json").folder, frame


def column(page, name, look):
    return page.locator(f"#{name}-list tbody td.{look}").all_inner_texts()


def focused(page):
    return page.evaluate("document.activeElement.textContent")


def test_the_address_holds_the_view_through_reload_back_and_a_colleague(scattered, opened):
    file = scattered[0] / "report.html"
    page = opened(file)
    page.select_option("#review-target", "salary")
    page.select_option("#review-within", "2:02")
    page.click("#review-list th:has-text('Record')")
    page.click("#review-list .dt-paging-button:text-is('2')")
    expected = query(
        scattered[0],
        "FROM review WHERE target = 'salary' AND domain LIKE '02%' ORDER BY id NULLS FIRST",
    ).id[15:30]
    assert column(page, "review", "record") == list(expected)

    link = page.locator("#review-list td.record a").nth(3)
    id, domain = link.inner_text(), column(page, "review", "domain")[3]
    link.focus()
    scrolled = page.evaluate("scrollY")
    page.keyboard.press("Enter")
    page.reload()
    for reader in (page, opened(file, page.evaluate("location.hash"))):
        assert reader.inner_text("#record").startswith(f"Record {id} is marked")
        assert reader.inner_text("#domain-title") == domain
        assert reader.input_value("#target") == "salary"
        assert column(reader, "review", "record") == list(expected)
        assert 0 <= reader.locator("#domain").bounding_box()["y"] < 100

    page.click("#its-items")
    assert set(column(page, "review", "domain")) == {domain}
    page.go_back()
    page.go_back()
    assert column(page, "review", "record") == list(expected)
    assert focused(page) == id
    assert page.evaluate("scrollY") == scrolled


def test_an_address_that_fits_nothing_says_so(scattered, opened):
    view = "#x?review.kind=none&review.sort=99&review.page=1e9&domains.domain=x&domains.sort=x"
    page = opened(scattered[0] / "report.html", view)
    assert "No row matches" in page.inner_text("#review-list")
    assert page.inner_text("#domain-title") == "All businesses"


def test_unfilled_records_are_listed(scattered, opened):
    run, frame = scattered
    page = opened(run / "report.html")
    page.click("#targets tr:has(th:text-is('sales')) a:text-is('incomplete')")
    page.select_option("#unfilled-list .dt-length select", "-1")
    assert column(page, "unfilled", "record") == list(frame.id[::50])
    page.click("#unfilled-list a:text-is('00050')")
    assert "is not on these plots, as it has no sales" in page.inner_text("#record")


def test_show_more_moves_the_keyboard_to_the_first_new_row(scattered, opened):
    page = opened(scattered[0] / "report.html", "#domains?domains.level=3")
    page.press("#tree-more", "Enter")
    code = sorted(set(scattered[1].group))[300]
    assert focused(page).strip() == f"3:{code}"
    page.keyboard.press("Enter")
    assert (focused(page).strip(), page.inner_text("#domain-title")) == (f"3:{code}",) * 2


def test_every_jump_marks_its_record_on_a_plot_of_its_target(survey, opened):
    page = opened(survey / "report.html", "#review-list?review.rows=-1")
    shown = page.locator("#review-list td.record a").evaluate_all("""(all) => all.map((link) => {
        link.click();
        const mark = byId("plot-inside").data.find((trace) => trace.meta === "own");
        const { xaxis, yaxis } = byId("plot-all").layout;
        const { x: [x], y: [y] } = byId("plot-all").data.find((trace) => trace.meta === "own");
        const inside = (at, { range }) => range[0] < at && at < range[1];
        return [link.text, byId("target").value, mark.y[0], inside(x, xaxis) && inside(y, yaxis)];
    })""")
    items = query(survey, "SELECT id, target, value, true FROM review WHERE id IS NOT NULL")
    assert set(items.target) == {"turnover", "other", "total"}
    assert sorted(shown) == sorted(map(list, items.itertuples(index=False)))


def test_a_weighted_total_does_not_pass_its_imputation_error_for_the_whole(survey, opened):
    page = opened(survey / "report.html")
    whole = query(survey, "FROM domains WHERE level = 'all' AND target = 'turnover'").iloc[0]
    sampling, imputing = f"{whole.sampling_error:,.0f}", f"{whole.standard_error:,.0f}"
    assert page.inner_text("#targets tr:has(th:text-is('turnover'))").split()[-2:] == [
        sampling,
        imputing,
    ]
    assert f"{sampling} from sampling, and {imputing} from imputing" in page.inner_text(
        "#domain-facts"
    )


def test_nothing_is_cut_off_or_stacked_at_768_pixels(scattered, survey, opened):
    for run, view in ((scattered[0], "#domains?domains.level=3"), (survey, "")):
        page = opened(run / "report.html", view)
        page.set_viewport_size({"width": 768, "height": 1024})
        boxes = page.locator("nav, .wide, .scroller, .dt-layout-table")
        assert not any(boxes.evaluate_all("(all) => all.map((e) => e.scrollWidth > e.clientWidth)"))
        lines = "(codes) => codes.map((code) => code.getClientRects().length)"
        assert set(page.eval_on_selector_all("#tree b, td.domain a", lines)) == {1}


def test_a_printout_is_marked_and_says_that_it_is_filtered(scattered, opened):
    page = opened(scattered[0] / "report.html")
    page.emulate_media(media="print")
    assert page.inner_text(".running") == "CONFIDENTIAL: SHOWS SINGLE BUSINESSES"
    assert page.evaluate("getComputedStyle(document.querySelector('.running')).position") == "fixed"
    page.evaluate("location.hash = '#review?review.target=sales&domains.search=011'")
    assert "A FILTERED VIEW" in page.inner_text(".running")
    assert "Filtered. Target: sales" in page.inner_text("#review")
    assert "Filtered. Search: 011" in page.inner_text("#domains")


def test_a_simulation_opens_with_its_recommendation(ratioflow, opened, tmp_path):
    arguments = ["--methods", "ratio", "--repeats", 2, "--json"]
    study = ratioflow("simulate", write_project(tmp_path), *arguments).folder
    page = opened(study / "report.html", ready=".js-plotly-plot")
    assert page.inner_text("main").startswith("Recommendation\nsales: keep ratio.")
