import pytest

from vitalmend.models.forecast.runner import GlucoseForecaster


@pytest.fixture(scope="session")
def forecaster():
    return GlucoseForecaster()
