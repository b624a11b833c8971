import shutil

import numpy as np
import pytest

from harness import census, write_project


@pytest.fixture(scope="session")
def planted(ratioflow, tmp_path_factory):
    """A run with one fault of each kind. Rows 0–199 are group 011, then 012, 021 and 022."""
    frame = census(800)
    frame.loc[1, "sales"] *= 1000
    frame.loc[20, "expenditure"] *= 1000  # predicts its gap in sales
    frame.loc[2, ["expenditure", "employees", "sales"]] = [1000, 10, 4000]  # twice the ratio
    frame.loc[210, ["expenditure", "employees"]] = [40_000, 400]  # large, and sound
    frame.loc[(frame.group == "021") & (frame.expenditure > 2000), "sales"] = np.nan
    frame.loc[430, ["expenditure", "employees", "salary"]] = [25_000, 250, 7500]
    frame.loc[425:599, "sales"] = np.nan
    frame.loc[780:, "group"] = "023"
    frame.loc[780:, "sales"] *= 3
    config = write_project(tmp_path_factory.mktemp("planted"), frame)
    return ratioflow("run", config, "--json").folder, frame


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("no `chromium` on the PATH to open the report in")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def opened(browser):
    """Opens a report. The test fails if the page logs an error, opens a dialog or asks for more."""
    context, faults = browser.new_context(offline=True), []

    def open_page(file, view="", ready="#tree tbody tr"):
        page, address = context.new_page(), file.resolve().as_uri()
        page.set_default_timeout(20_000)
        page.on("console", lambda said: said.type == "error" and faults.append(said.text))
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        own = (address, "blob:")  # the table library is imported from the page's own text
        page.on("request", lambda asked: asked.url.startswith(own) or faults.append(asked.url))
        page.goto(address + view)
        page.wait_for_selector(ready)
        return page

    yield open_page
    context.close()
    assert faults == []
