import pytest

from vitalmend.models.cair.runner import CairFiller
from vitalmend.models.forecast.runner import GlucoseForecaster
from vitalmend.models.ter.runner import TerEmbedder
from vitalmend.stream.config import EngineConfig
from vitalmend.stream.live.engine import Engine


@pytest.fixture(scope="session")
def filler():
    return CairFiller()


@pytest.fixture(scope="session")
def embedder():
    return TerEmbedder()


@pytest.fixture(scope="session")
def forecaster():
    return GlucoseForecaster()


@pytest.fixture
def new_engine(filler, embedder):
    engines = []

    def build(forecaster=None, **config):
        engines.append(Engine(EngineConfig(**config), filler, embedder, forecaster))
        return engines[-1]

    yield build
    assert not any(engine.counters.model_failures for engine in engines)
