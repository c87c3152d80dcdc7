"""The demo's settings. It has its own broker, so it takes none of Kafka's."""

from pydantic import Field

from vitalmend.agent.kafka.settings import TopicSettings
from vitalmend.agent.logs import LogLevel
from vitalmend.agent.settings.files import FileSettings
from vitalmend.agent.worker.settings import AgentSettings


class DemoSettings(TopicSettings, AgentSettings, FileSettings):
    log_level: LogLevel = Field("warning", description="debug, info, warning or error.")
