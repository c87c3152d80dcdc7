import pytest

from tests.feeds.services import serving
from tests.notify.people import Webhook


@pytest.fixture
async def webhook():
    async with serving(Webhook()) as webhook:
        yield webhook
