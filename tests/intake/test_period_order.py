import pytest

from ratiocore.errors import InputError
from ratioflow.intake.config.document import parse_config
from ratioflow.intake.load.period_order import MisreadError, NoOrderError, NoStartError, orders_of
from ratioflow.intake.load.periods import find_periods


@pytest.mark.parametrize(
    "in_time",
    [
        "2023|2024",
        "2010/11|2011/12|2013/14",
        "FY2023-24|FY2024-25",
        "2023-9|2023-10|2024-1",
        "202309|202310|202401",
        "20239|202310|20241",
        "92023|102023|012024",
        "9/2023|10/2023|1/2024",
        "2023Q4|2024 q1",
        "2023/24 Q4|2024/25 Q1",
        "Q4 2023|Q1 2024",
        "4Q23|1Q24",
        "2023m9|2023m10|2024m1",
        "2023-W52|2024-W01",
        "2023年9月|２０２３年１０月|2024年1月",
        "Sept. 2023|December 2023|Apr 2024",
        "Dec-99|Jan-00|Apr-00",
        "2023 Dec|2024 Apr",
        "2023-12-31|2024-01-31 00:00:00",
        "20231231|20240131",
        "01DEC2023|01APR2024",
        "01/12/2023|01/01/2024|01/02/2024",
        "12/01/2023|01/01/2024|02/01/2024",
        "31.12.2023|31.01.2024|29.02.2024",
        "9|10|11",
        "3|6|9",
        "Jan|Feb",
        "Q2|Q3|Q4",
        "wave 1|wave 2|wave 3|wave 4",
        "0|1|2|3|4",
        "wave 9|wave 10",
    ],
)
def test_periods_sort_in_time(in_time):
    periods = in_time.split("|")
    orders = dict(zip(periods[::-1], orders_of(periods[::-1]), strict=True))
    assert sorted(orders, key=orders.get) == periods


@pytest.mark.parametrize(
    ("written", "cause", "place"),
    [
        ("spring|autumn", "place in time", 0),
        ("spring 2024|autumn 2024", "place in time", 0),
        ("2023/24 Apr|2023/24 Jan", "place in time", 0),
        ("1223|0124", "place in time", 0),
        ("1|2|6", "no even series", 0),
        ("1|20", "no even series", 0),
        ("01/02/2024|02/01/2024", "day first or month first", 0),
        ("2024-01|2024-02|2024", "not written like", 2),
        ("2024Q1|2024M2", "not written like", 1),
        ("2024-01|2024-02|2024-1", "another way", 2),
    ],
)
def test_periods_without_a_sure_order_are_refused(written, cause, place):
    with pytest.raises(NoOrderError, match=cause) as refused:
        orders_of(written.split("|"))
    assert refused.value.place == place


def in_order(periods, *arguments):
    orders = dict(zip(periods, orders_of(periods, *arguments), strict=True))
    return sorted(orders, key=orders.get)


@pytest.mark.parametrize(
    ("in_time", "columns", "year_starts"),
    [
        ("4|5|6|7|8|9|10|11|12|1|2|3", "month", 4),
        ("1|2|3|4|5|6|7|8|9|10|11|12", "period", 1),
        ("Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec|Jan|Feb|Mar", "period", 4),
        ("11|12|1", "kk", 4),
        ("6|9|12|3", "RefMonth", 4),
        ("Q2|Q3|Q4|Q1", "wave", 2),
        ("3|4|1|2", "nelj", 3),
        ("H2|H1", "period", 2),
        ("2024-4|2024-12|2024-1|2025-4", "fiscal_year|month", 4),
        ("2024-12|2024-3", "会計年度|月", 4),
        ("2024-11|2024-12|2024-1", "year|month", 4),
        ("2023-Mar|2024-Apr", "year|month", 4),
        ("2024-4|2024-1|2025-2", "jaar|kwartaal", 2),
    ],
)
def test_periods_that_may_span_new_year_need_the_start(in_time, columns, year_starts):
    periods, columns = in_time.split("|"), columns.split("|")
    with pytest.raises(NoStartError):
        orders_of(periods, columns)
    assert in_order(sorted(periods), columns, year_starts) == periods


@pytest.mark.parametrize(
    ("last", "column"), [(4, "month"), (11, "period"), (12, "wave"), (24, "month"), (12, "week")]
)
def test_a_count_that_cannot_span_new_year_needs_no_start(last, column):
    periods = [str(n) for n in range(1, last + 1)]
    assert in_order(periods[::-1], [column]) == periods


def ran(*periods):
    """Periods that have runs. Only a date's order matters, as it may have been a guess."""
    return dict.fromkeys(periods, ())


def test_a_delivery_of_one_month_is_judged_with_those_before_it():
    assert orders_of(["12"], ["month"], None, ran("11", "12", "2023-01")) == [(12,)]
    with pytest.raises(NoStartError):
        orders_of(["1"], ["month"], None, ran("11", "12"))
    assert orders_of(["1"], ["month"], 4, ran("11", "12")) > orders_of(["12"], ["month"], 4)


def test_a_date_alone_is_read_as_those_before_it_were():
    months = {"02/01/2026": [2026, 2, 1], "03/01/2026": [2026, 3, 1]}
    assert orders_of(["04/01/2026"], ["day"], None, months) == [(2026, 4, 1)]
    assert orders_of(["04/01/2026"], ["day"], None, {"28/12/2025": [2025, 12, 28]}) == [
        (2026, 1, 4)
    ]
    assert orders_of(["04/02/2026"], ["day"], None, {"03/26/2026": [2026, 3, 26]}) == [(2026, 4, 2)]


def test_a_date_that_its_run_read_rightly_is_not_guessed_again():
    weeks, first = ["02/01/2026", "09/01/2026", "16/01/2026"], {"02/01/2026": [2026, 1, 2]}
    assert orders_of(weeks, ["week"], None, first) == [(2026, 1, 2), (2026, 1, 9), (2026, 1, 16)]
    assert orders_of(["02/12/2026"], ["day"], None, {"01/12/2026": [2026, 12, 1]}) == [
        (2026, 12, 2)
    ]


def test_the_start_does_not_reorder_a_calendar_year():
    with pytest.raises(NoOrderError, match="remove `year_starts`"):
        orders_of(["2024-3", "2024-4"], ["year", "month"], 4)


@pytest.mark.parametrize("first", range(12))
def test_calendar_months_beside_a_year_need_no_start(first):
    months = [f"{2024 + n // 12}-{n % 12 + 1}" for n in range(first, first + 26)]
    for n, month in enumerate(months, 1):
        assert in_order(months[:n], ["year", "month"], None, {}, [months[:n]]) == months[:n]
        assert orders_of([month], ["year", "month"], None, ran(*months[: n - 1]))


@pytest.mark.parametrize("start", [2, 4, 10])
def test_a_january_after_the_same_years_december_needs_the_start(start):
    published = ran(*(f"2024-{month}" for month in range(start, 13)))
    with pytest.raises(NoStartError, match="'year' is a fiscal year"):
        orders_of(["2024-1"], ["year", "month"], None, published)
    assert orders_of(["2024-1"], ["year", "month"], start, published) > [(2024, 12)]


def test_a_whole_fiscal_year_is_known_by_the_order_of_its_records(load, tmp_path):
    def periods(months_by_id, setting=""):
        rows = (f"{id},2024,{m},A,1,1\n" for id, months in enumerate(months_by_id) for m in months)
        extract = f'period = ["year", "month"]\n{setting}'
        loaded = load("id,year,month,code,sales,costs\n" + "".join(rows), extract)
        text = f"[extract]\npath = 'a.csv'\nid = 'id'\n{extract}\n[[impute]]\ntarget = 'sales'"
        config = parse_config(f"{text}\nby = ['costs']", tmp_path / "a.toml")
        return [
            p.order[1] % 1000 for p in find_periods(loaded.connection, config, loaded.extract, {})
        ]

    calendar, fiscal = [*range(1, 13)], [*range(4, 13), 1, 2, 3]
    with pytest.raises(InputError, match="'year' is a fiscal year"):
        periods([fiscal, fiscal])
    assert periods([fiscal, fiscal], "year_starts = 4") == fiscal
    born, dead = calendar[3:], calendar[:3]
    assert periods([born, calendar, dead]) == calendar


def test_a_first_date_alone_is_the_first_of_a_month_if_it_can_be():
    assert orders_of(["01/02/2026"]) == orders_of(["02/01/2026"]) == [(2026, 2, 1)]


def test_dates_that_earlier_runs_misread_are_refused():
    first, second = {"01/02/2026": [2026, 2, 1]}, {"01/09/2026": [2026, 9, 1]}
    assert orders_of(["01/09/2026"], ["week"], None, first) == [(2026, 9, 1)]
    with pytest.raises(MisreadError):
        orders_of(["01/16/2026"], ["week"], None, first | second)


@pytest.mark.parametrize("year", ["4|5|6|7|8|9|10|11|12|1|2|3", "6|9|12|3", "2|3"])
def test_a_period_without_a_year_is_refused_once_the_year_is_over(year):
    *others, last = published = ran(*year.split("|"))
    with pytest.raises(MisreadError, match="may be next year's"):
        orders_of(others[:1], ["month"], 4, published)
    assert in_order([last, others[0]], ["month"], 4, published) == [others[0], last]
    assert orders_of(others[:1], ["month"], 4, ran(*others))
