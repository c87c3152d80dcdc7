"""The demo's settings. It has its own broker, so it takes none of Kafka's."""

from pydantic import Field

from agent.file_settings import FileSettings
from agent.kafka.settings import TopicSettings
from agent.logs import LogLevel
from agent.worker.settings import AgentSettings


class DemoSettings(TopicSettings, AgentSettings, FileSettings):
    log_level: LogLevel = Field("warning", description="debug, info, warning or error.")
