from io import StringIO

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import ratiocore
from ratiocore.errors import InputError

HEADER = "id,code,sales,costs\n"
IDS = {"numbers": "{n:03}", "prefixed": "FIRM{n}", "names": "{letter} and Sons"}


def block(code, ids="numbers"):
    """Twelve businesses, with sales of 1,278 and costs of 678 in all."""
    first = 12 * "AB".index(code)
    return "".join(
        f"{IDS[ids].format(n=first + n, letter=chr(64 + first + n))},{code},{100 + n},{50 + n}\n"
        for n in range(1, 13)
    )


A, B = block("A"), block("B")
NOTE = "Source: business census 2022,,,\n"
TOTALS = {
    "above a note": (A + B + "Total,,2556,1356\n,,,\n" + NOTE, "line 26"),
    "above a mean": (A + B + "Total,,2556,1356\nMean,,106.5,56.5\n", "line 26"),
    "first": ("合計,,2556,1356\n" + A + B, "line 2"),
    "without an id": (A + B + ",All,2556,1356\n", "line 26"),
    "with a number for an id": (A + B + "999,,2556,1356\n" + NOTE, "line 26"),
    "below a mean": (A + B + "Mean,,106.5,56.5\nTotal,,2556,1356\n", "line 27"),
    "with a cell suppressed": (A + "Total,,1300,678\n", "line 14"),
    "of one column": (A + "Total A,A,1278,\n" + B + "Total B,B,1278,\n", "line 14, line 27"),
    "rounded": (A + "Sum1,,1279,678\n" + B + "Sum2,,1277,678\n", "line 14, line 27"),
    "of one domain only": (A + "01 Total,A,1278,678\n" + B, "line 14"),
    "as headings": ("North,,1278,678\n" + A + "South,,1278,678\n" + B, "line 2, line 15"),
    "together": (A + B + "Total A,A,1278,678\nTotal B,B,1278,678\n", "line 26, line 27"),
    "numbered": (A + "901,,1278,678\n" + B + "902,,1278,678\n", "line 14, line 27"),
    "of small groups": ("1,A,1,2\n2,A,3,4\nSum,A,4,6\n" + B, "line 4"),
    "among prefixed ids": (
        block("A", "prefixed") + "SUM1,A,1278,678\n" + block("B", "prefixed"),
        "line 14",
    ),
}


@pytest.mark.parametrize(("body", "lines"), TOTALS.values(), ids=TOTALS)
def test_marked_totals_are_refused_wherever_they_stand(load, body, lines):
    with pytest.raises(InputError, match=f"a.csv {lines} holds the totals"):
        load(HEADER + body)


UNMARKED = {
    "with a number for an id, and a code": (A + B + "999,ALL,2556,1356\n", "999"),
    "with a cell suppressed": (A + B + "999,ALL,2600,1356\n", "999"),
    "of one column": (A + B + "999,ALL,2556,\n", "999"),
    "of one domain": (A + "999,A,1278,678\n" + B, "999"),
    "among names": (block("A", "names") + "Total,A,1278,678\n" + block("B", "names"), "Total"),
    "last of names": (block("A", "names") + block("B", "names") + "Sum,X,2556,1356\n", "Sum"),
}


@pytest.mark.parametrize(("body", "id"), UNMARKED.values(), ids=UNMARKED)
def test_any_other_total_is_loaded_and_doubted_as_a_whole(load, body, id):
    assert load(HEADER + body).extract.rows == 25
    frame = pd.read_csv(StringIO(HEADER + body), dtype={"id": str})
    result = ratiocore.impute(frame, "id", ["code"], targets={"sales": ["costs"]})
    doubted = result.doubts.query("probability > 0.5")
    assert (set(doubted.id), set(doubted.kind)) == ({id}, {"line of totals"})
    assert len(doubted) == frame.set_index("id").loc[id, ["sales", "costs"]].count()
    assert result.calls.id[0] == id
    assert result.domains.query("level == 'all'").expected_share.item() > 0.3


@pytest.mark.parametrize(
    ("body", "lines"),
    [
        (A + NOTE, "line 14"),
        (A + ",,,\nProvisional,,,\n2022,,,\n", "line 15"),
        (A + "Source:,Tax office,,\n※速報,,,\n", "line 14, line 15"),
        ("(in thousands),,,\n" + A, "line 2"),
        (block("A", "names") + NOTE, "line 14"),
        (A + "continued on next page,,,\n" + B, "line 14"),
        (A + "-----,,,\nC,,,\n10 Food,,,\n" + B, "line 14, line 15, line 16"),
        ("XYZ1,A,1,2\nKLM2,A,1,2\nMining,,,\nPQR3,A,1,2\n", "line 4"),
        (block("A", "names") + "Manufacturing,,,\n" + block("B", "names"), "line 14"),
        (block("A", "names") + NOTE + "Zed,A,1,2\n", "line 14"),
    ],
    ids=[
        *("last", "not last", "in two cells", "first", "below names", "between records"),
        *("short headings", "among coded ids", "a heading among names", "between names"),
    ],
)
def test_a_note_padded_with_separators_is_refused(load, body, lines):
    with pytest.raises(InputError, match=f"a.csv {lines} has words for an id"):
        load(HEADER + body)


@pytest.mark.parametrize("header", [HEADER, "\ufeff" + HEADER.upper(), "code,id,costs,sales\n"])
@pytest.mark.parametrize("ids", IDS)
def test_a_header_between_records_is_refused(load, header, ids):
    with pytest.raises(InputError, match=r"a.csv line 14 repeats the header"):
        load(HEADER + block("A", ids) + header + block("B", ids))


@pytest.mark.parametrize("sales", ["sales", "2024"])
def test_without_codes_an_id_like_a_columns_name_is_no_header(load, sales):
    header, rule = f"id,{sales},costs\n", f'[[impute]]\ntarget = "{sales}"\nby = ["costs"]'
    records = header + "IA,1,2\nID,3,4\nCOSTS,,\nIL,5,6\nIN,7,8\n"
    assert load(records, levels="", rule=rule).column("id") == ["IA", "ID", "COSTS", "IL", "IN"]
    with pytest.raises(InputError, match="line 7 repeats the header"):
        load(records + header + "KS,9,9\n", levels="", rule=rule)


def test_totals_are_found_in_a_workbook_that_is_the_second_file(load, tmp_path):
    (tmp_path / "a.csv").write_text(HEADER + A)
    rows = [line.split(",") for line in (HEADER + B + "Total,,1278,678\n,,,\n" + NOTE).splitlines()]
    pd.DataFrame(rows).to_excel(tmp_path / "b.xlsx", header=False, index=False)
    with pytest.raises(InputError, match=r"b.xlsx row 14 holds the totals"):
        load(path=["a.csv", "b.xlsx"])


BUSINESSES = {
    "blank, between names": block("A", "names") + "Acme Ltd,,,\nZed,A,1,2\n",
    "blank, between letters": "AK,A,1,2\nAL,,,\nAR,A,2,3\n",
    "named like a column": block("A", "names") + "Sales,A,1,2\n",
    "worded and blank, with a code": A + "Acme Ltd,A,,\n",
    "numbered and blank": A + "999,,,\n",
    "blank, the last of names": block("A", "names") + "Acme Ltd,,,\n",
    "called Total": A + "Total,A,1500,900\n" + B,
    "equal to the others in one amount": A + "Acme,A,1278,300\n" + B,
    "about as large as all the others": A + "999,A,1279,677\n",
    "blank, with another kind of id": A + "NEW001,,,\n",
    "without a code, as large as the two above": "1,A,1,2\n2,A,2,4\n3,,3,6\n" + B,
    "a name, as large as its two rivals": "Abe,B,1,2\nBea,B,2,4\nCyd,B,3,6\n" + block("A", "names"),
}


@pytest.mark.parametrize("body", BUSINESSES.values(), ids=BUSINESSES)
def test_a_business_is_not_taken_for_a_total_or_a_note(load, body):
    assert load(HEADER + body).extract.rows == body.count("\n")


def test_a_worded_id_with_other_columns_filled_is_not_a_note(load):
    content = (HEADER + A).replace("\n", ",town\n") + "Acme Ltd,,,,Leeds\n"
    assert load(content).extract.rows == 13


@settings(
    max_examples=10, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture]
)
@given(st.integers(0, 999), st.sampled_from([0.001, 0.2, 1]), st.sampled_from([0, 0.01, 0.5]))
def test_chance_makes_no_total_among_small_round_amounts(load, seed, worded, uncoded):
    rng, n = np.random.default_rng(seed), 5000
    costs = rng.lognormal(1, 1, n).round()
    frame = pd.DataFrame(
        {
            "id": [f"Firm {i}" if rng.random() < worded else i for i in range(n)],
            "code": np.where(rng.random(n) < uncoded, None, rng.integers(0, 100, n)),
            "sales": (costs * rng.lognormal(0.5, 0.3, n)).round(),
            "costs": costs,
        }
    )
    assert load(frame.to_csv(index=False)).extract.rows == n


@pytest.mark.parametrize("ids", IDS.values(), ids=IDS)
@pytest.mark.parametrize("grants", [{1: 5000, 20: 5000}, {0: 5000, 10: 2000, 20: 3000}])
@pytest.mark.parametrize("costs", ["0", "", "{}"])
def test_a_few_equal_grants_among_zeros_are_no_totals(load, ids, grants, costs):
    ids = [ids.format(n=n, letter=chr(65 + n)) for n in range(26)]
    rows = (f"{ids[n]},A,{grants.get(n, 0)},{costs.format(grants.get(n, 0))}\n" for n in range(26))
    assert load(HEADER + "".join(rows)).extract.rows == 26


def test_a_row_of_units_under_the_header_is_named(load):
    with pytest.raises(InputError, match=r"line 2 has no id and no amounts, as a row of units"):
        load(HEADER + ",,EUR,EUR\n" + A)
