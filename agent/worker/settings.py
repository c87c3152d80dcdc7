"""The groups of settings that a worker takes."""

from agent.engine_settings import EngineSettings
from agent.kafka.settings import KafkaSettings
from agent.logs import LogSettings
from agent.web.settings import WebSettings


class AgentSettings(LogSettings, WebSettings, EngineSettings):
    """All but the broker, so that `run` and `demo` can share it."""


class RunSettings(AgentSettings, KafkaSettings):
    pass
