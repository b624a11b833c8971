"""The lines of attention of a weighted run in which nearly everything is amiss."""

import numpy as np
import pytest

from harness import RULES, census, query, write_project

MORE = """
[[balance]]
parts = ["salary", "other"]
total = "expenditure"

[thousands]
correct = true

[run]
decisions = "decisions.csv"
"""
EXPECT = """
[[expect]]
type = "{}"
kwargs = {{ column = "employees", max_value = 1 }}
on_failure = "warn"
"""
STATISTICS = ["Mean", "Median", "Max", "Sum", "Stdev"]


@pytest.fixture(scope="module")
def amiss(ratioflow, tmp_path_factory):
    folder, frame = tmp_path_factory.mktemp("amiss"), census(800)
    frame["weight"] = np.resize([1, 2, 5], len(frame))
    frame["other"] = (frame.expenditure - frame.salary).fillna(0.7 * frame.expenditure).round()
    frame.loc[11, "sales"] *= 1000
    frame.loc[222, "sales"] *= -1
    frame.loc[[33, 34], "other"] += 7
    frame.loc[610:700, "sales"] = np.nan
    frame.loc[[100, 200], ["expenditure", "employees", "other"]] = np.nan
    frame.loc[430, ["expenditure", "employees", "salary", "other"]] = [
        300_000,
        3000,
        90_000,
        210_000,
    ]
    expected = "".join(EXPECT.format(f"ExpectColumn{what}ToBeBetween") for what in STATISTICS)
    config = write_project(folder, frame, RULES + MORE + expected, extract='weight = "weight"')
    decision = "id,column,action,reason,value\n00020,sales,set,phoned them,7700\n"
    (folder / "decisions.csv").write_text(decision)
    return ratioflow("run", config, "--json"), frame


def test_there_are_ten_lines_worst_first_each_with_its_weight(amiss):
    ran, frame = amiss
    lines = ran.err.split("Needs attention, worst first\n")[1].split("\n\n")[0].splitlines()
    weights = [float(line.split("%")[0].replace("<0.1", "0")) for line in lines]
    known = [w for w, line in zip(weights, lines, strict=True) if "[findings]" not in line]
    assert (len(lines), known) == (10, sorted(known, reverse=True))
    assert "total imputed" in lines[0]
    found = {concern["text"]: concern for concern in ran.json["concerns"]}
    total = (query(ran.folder, "FROM completed").sales * frame.weight).sum()
    decided = found["1 value was replaced or filled by a decision"]
    assert (decided["of"], decided["weight"]) == ("sales", pytest.approx(5 * 7700 / total))
    corrected = found["1 reported value was corrected"]
    assert corrected["weight"] == pytest.approx(5 * frame.sales[11] / 1000 / total)


@pytest.mark.slow
def test_each_line_leads_to_its_own_records_or_domains(amiss, opened):
    page = opened(amiss[0].folder / "report.html", "#?review.search=x&edits.operation=x")
    for line, look, expected in [
        (" wrong", "record", {"00222", "00033", "00034", "00430"}),
        ("suspect", "record", {"00430"}),
        ("was corrected", "record", {"00011"}),
        ("by a decision", "record", {"00020"}),
        ("unfilled, and missing", "record", {"00100", "00200"}),
        ("a rule", "record", {"00033", "00034", "00222", "00100", "00200"}),
        ("of the total imputed", "domain", {"3:021", "3:022"}),
    ]:
        page.click(f".concerns a:has-text('{line}')")
        assert set(page.locator(f".listing:focus td.{look}").all_inner_texts()) == expected, line


def test_the_shareable_report_counts_corrections_and_failing_records(ratioflow, amiss, tmp_path):
    ratioflow("report", amiss[0].folder, "--shareable", "--to", tmp_path / "shared.html")
    page = (tmp_path / "shared.html").read_text()
    assert "corrected 1 reported value. A rule is still not met in 3 completed records" in page
    assert "other" not in page.split("<h2>Validation")[1].split("<script>")[0]
