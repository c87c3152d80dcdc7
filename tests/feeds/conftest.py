import pytest

from tests.feeds.services import LocalNightscout, LocalShare, MemorySink, serving
from vitalmend.agent.feeds import polling


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(polling, "FIRST_RETRY_S", 0.001)


@pytest.fixture
async def site():
    async with serving(LocalNightscout()) as site:
        yield site


@pytest.fixture
async def share():
    async with serving(LocalShare()) as share:
        yield share


@pytest.fixture
def sink():
    return MemorySink()
