import pytest

THREE_DAYS = [100] * 288 + [150] * 288 + [200] * 288  # from 4 January


@pytest.mark.parametrize(
    ("options", "mean", "days", "coverage"),
    [
        ("", 150, 3, 1),
        ("--from 2027-01-05", 175, 2, 1),
        ("--to 2027-01-05", 125, 2, 1),
        ("--from 2027-01-05 --to 2027-01-05", 150, 1, 1),
        ("--from 2027-01-04T12:00 --to 2027-01-05T00:00", 100, 0.5, 1),
        ("--from 2027-01-06 --to 2027-01-09", 200, 4, 0.25),
        ("--from 2027-01-05T01:00+01:00 --to 2027-01-06T00:00Z", 150, 1, 1),
    ],
)
def test_the_period(table, report, options, mean, days, coverage):
    result = report(table(THREE_DAYS), *options.split())
    assert (result["measured"]["mean"], result["days"], result["coverage"]) == (
        mean,
        days,
        coverage,
    )


def test_a_date_is_on_the_readings_own_clock(table, report):
    path = table(THREE_DAYS, start="2027-01-04T00:00-08:00")
    result = report(path, "--from", "2027-01-05", "--to", "2027-01-05")
    assert (result["measured"]["mean"], result["start"]) == (150, "2027-01-05T08:00:00Z")


def test_the_autumn_day_has_25_hours(table, report):
    path = table(THREE_DAYS, start="2026-10-24T00:00Z")
    result = report(path, "--tz", "Europe/Berlin", "--from", "2026-10-25", "--to", "2026-10-25")
    assert (result["measured_minutes"], result["coverage"]) == (1500, 1)


def test_a_gap_across_the_edge_is_filled_from_outside_the_period(table, report):
    result = report(table([100] * 284 + [None] * 8 + [100] * 284), "--from", "2027-01-05")
    assert (result["filled_minutes"], result["measured_minutes"]) == (20, 1420)


@pytest.mark.parametrize(
    ("days", "sufficient"),
    [("x" * 14, True), ("x" * 13, False), ("xxxxx----xxxxx", True), ("xxxx-----xxxxx", False)],
)
def test_sufficient_is_14_days_at_70_percent(table, report, days, sufficient):
    values = [110 if day == "x" else None for day in days for _ in range(96)]
    assert report(table(values, 15))["sufficient"] == sufficient


def test_a_subject_with_nothing_in_the_period_is_named(table, run):
    result = run(table(THREE_DAYS), table([100], subject="early"), "--from", "2027-01-06")
    assert "early" not in result.stdout
    assert "early glucose" in result.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--from 01/05/2027", "--from takes a date such as"),
        ("--to 9999-12-31", "--to takes a year"),
        ("--from 2027-01-06 --to 2027-01-05", "is not before"),
        ("--from 2027-02-01", "they run from 2027-01-04 to 2027-01-06"),
        ("--from 1900-01-01 --by day", "10,000 days"),
        ("--json --html", "choose one"),
    ],
)
def test_a_bad_option_gets_a_clear_error(table, run, options, message):
    result = run(table(THREE_DAYS), *options.split(), succeeds=False)
    assert message in result.stderr
    assert not result.stdout
