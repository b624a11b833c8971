import pytest

from ratioflow.intake.load.period_order import NoOrderError, orders_of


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
        "3|6|9|12",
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
        ("Jan|Feb", "place in time", 0),
        ("spring 2024|autumn 2024", "place in time", 0),
        ("2023/24 Apr|2023/24 Jan", "place in time", 0),
        ("1223|0124", "place in time", 0),
        ("11|12|1", "no even series", 0),
        ("12|1", "no even series", 0),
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
