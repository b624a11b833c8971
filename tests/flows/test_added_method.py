"""A method from another package, which names it in its entry points."""

import textwrap

import pytest

from harness import census, query, write_project
from ratiocore.methods.registry import methods

PACKAGE = """
    import numpy as np
    from ratiocore.methods.per_domain import DomainMethod
    from ratiocore.results.steps import Action, Step

    class Line:
        def __init__(self, name, slope, intercept):
            self.name, self.slope, self.intercept = name, slope, intercept

        def predict(self, x):
            yield Step("slope", Action.SET, x[self.name], self.slope, note=self.name)
            yield Step("intercept", Action.ADD, self.intercept)

    class Regression(DomainMethod):
        def fit_domain(self, sample, settings):
            name = next(iter(sample.x))
            return Line(name, *np.polyfit(sample.x[name], sample.y, 1))

    METHOD = Regression("a straight line by least squares")
"""
TARGET = '[[impute]]\ntarget = "sales"\nby = ["expenditure"]\nmethod = "line"\n'


@pytest.fixture
def installed(tmp_path, monkeypatch):
    (tmp_path / "straight.py").write_text(textwrap.dedent(PACKAGE))
    (about := tmp_path / "straight-1.dist-info").mkdir()
    (about / "METADATA").write_text("Name: straight\nVersion: 1\n")
    (about / "entry_points.txt").write_text("[ratioflow.methods]\nline = straight:METHOD\n")
    monkeypatch.syspath_prepend(tmp_path)
    methods.cache_clear()
    yield
    methods.cache_clear()


@pytest.mark.slow
def test_run_explain_simulate_and_the_report_work_with_it(ratioflow, installed, tmp_path):
    frame = census().assign(sales=lambda f: (500 + 2 * f.expenditure).where(f.sales.notna()))
    config = write_project(tmp_path / "project", frame, TARGET)
    run = ratioflow("run", config, "--json").folder
    filled = query(run, "FROM completed WHERE sales_status = 'imputed'")
    assert list(filled.sales) == pytest.approx(list(500 + 2 * filled.expenditure))
    assert ratioflow("verify", run).code == 0
    assert "intercept" in ratioflow("explain", run, "00010").out
    assert "a straight line by least squares" in (run / "report.html").read_text()
    study = ratioflow("simulate", config, "--methods", "ratio,line", "--repeats", 3, "--json")
    assert study.json["recommendations"][0]["method"] == "line"
