"""Loaded once, by the process that every worker is forked from, so that a worker starts at once."""

from vitalmend.agent.worker.settings import AgentSettings
from vitalmend.stream.live.engine import Engine

_UNUSED_ENGINE = AgentSettings().build_engine()


class PreloadedSettings(AgentSettings):
    def build_engine(self) -> Engine:
        return _UNUSED_ENGINE
