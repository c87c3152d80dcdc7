"""The groups of settings that a worker takes."""

from vitalmend.agent.kafka.settings import KafkaSettings
from vitalmend.agent.logs import LogSettings
from vitalmend.agent.settings.engine import EngineSettings
from vitalmend.agent.web.settings import WebSettings


class AgentSettings(LogSettings, WebSettings, EngineSettings):
    """All but the broker, so that `run` and `demo` can share it."""


class RunSettings(AgentSettings, KafkaSettings):
    pass
