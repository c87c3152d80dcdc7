import csv
import json
from datetime import datetime, timedelta

import pytest
from click.testing import CliRunner

from vitalmend.agent.cli import main


@pytest.fixture
def table(tmp_path):
    """Writes values at a steady cadence as a plain table. None is an absent reading."""

    def write(values, every=5, start="2027-01-04T00:00", signal="glucose", subject="p1"):
        path, first = (
            tmp_path / f"{len(list(tmp_path.iterdir()))}.csv",
            datetime.fromisoformat(start),
        )
        with path.open("w", newline="", encoding="utf-8") as file:
            writer = csv.writer(file)
            writer.writerow(["subject", "time", signal])
            writer.writerows(
                [subject, (first + timedelta(minutes=every * nth)).isoformat(), value]
                for nth, value in enumerate(values)
                if value is not None
            )
        return path

    return write


@pytest.fixture
def run():
    def invoke(*arguments, succeeds=True):
        result = CliRunner().invoke(main, ["report", *map(str, arguments)], catch_exceptions=False)
        assert (result.exit_code == 0) == succeeds, result.output
        return result

    return invoke


@pytest.fixture
def report(run):
    """The only object of `report --json`."""

    def only(*arguments):
        (one,) = json.loads(run(*arguments, "--json").stdout)
        return one

    return only
