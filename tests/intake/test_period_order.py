import pytest

from ratioflow.intake.load.period_order import NoOrderError, NoStartError, orders_of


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


def test_a_delivery_of_one_month_is_judged_with_those_before_it():
    assert orders_of(["12"], ["month"], None, ["11", "12", "2023-01"]) == [(12,)]
    with pytest.raises(NoStartError):
        orders_of(["1"], ["month"], None, ["11", "12"])
    assert orders_of(["1"], ["month"], 4, ["11", "12"]) > orders_of(["12"], ["month"], 4)


def test_a_date_alone_is_read_as_those_before_it_were():
    assert orders_of(["04/01/2026"], ["day"], None, ["02/01/2026", "03/01/2026"]) == [(2026, 4, 1)]
    assert orders_of(["04/01/2026"], ["day"], None, ["28/12/2025"]) == [(2026, 1, 4)]
    assert orders_of(["04/02/2026"], ["day"], None, ["03/26/2026"]) == [(2026, 4, 2)]


def test_the_start_does_not_reorder_a_calendar_year():
    with pytest.raises(NoOrderError, match="remove `year_starts`"):
        orders_of(["2024-3", "2024-4"], ["year", "month"], 4)
