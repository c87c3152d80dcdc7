from pathlib import Path

import pytest

pytest_plugins = ["tests.kafka.fixtures"]

SHARED = Path(__file__).parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder beside the checkout that holds the public recordings and sample exports."""
    if not (SHARED / "data").is_dir():
        pytest.skip("the public recordings (../shared/data) are not on this machine")
    return SHARED
