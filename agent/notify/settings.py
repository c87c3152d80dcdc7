"""Where messages go, and how they are worded."""

from urllib.parse import urlsplit

from pydantic import Field, SecretStr, field_validator

from vitalmend.agent.kafka.settings import KafkaSettings
from vitalmend.agent.logs import LogSettings
from vitalmend.agent.notify.recipients import Recipient, glucose_unit, recipients_in
from vitalmend.agent.settings.flags import Settings
from vitalmend.agent.web.settings import WebSettings


class NotifySettings(Settings):
    notify: SecretStr | None = Field(
        None, description="Apprise URLs to send to, each followed by any options of its own."
    )
    display_unit: str | None = Field(
        None, description="mg/dL or mmol/L: the unit in which people are told of glucose."
    )
    remind_minutes: float = Field(
        10,
        gt=0,
        le=1440,
        description="Minutes between reminders of an urgent alert that nobody has acknowledged.",
    )
    page_url: str | None = Field(
        None, description="The page's address as its readers reach it, for the link in a message."
    )
    heartbeat_url: SecretStr | None = Field(
        None, description="A URL that is requested regularly for as long as all is well."
    )
    heartbeat_s: float = Field(60, gt=0, le=86_400, description="Seconds between heartbeats.")

    def recipients(self) -> list[Recipient]:
        urls = self.notify.get_secret_value() if self.notify else ""
        return recipients_in(urls, self.display_unit)

    @field_validator("display_unit")
    @classmethod
    def _spell_display_unit(cls, unit: str | None) -> str | None:
        return unit and glucose_unit(unit)

    @field_validator("page_url")
    @classmethod
    def _check_page_url(cls, url: str | None) -> str | None:
        return url and _web_address(url)

    @field_validator("heartbeat_url")
    @classmethod
    def _check_heartbeat_url(cls, url: SecretStr | None) -> SecretStr | None:
        return url and SecretStr(_web_address(url.get_secret_value()))


class KafkaNotifySettings(NotifySettings, KafkaSettings, WebSettings, LogSettings):
    notify_group: str | None = Field(
        None,
        min_length=1,
        description="The consumer group of `notify`. By default the workers', with -notify added.",
    )


def _web_address(text: str) -> str:
    try:
        parts = urlsplit(text.strip())
    except ValueError:
        parts = urlsplit("")
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("write a whole address, starting with https:// or http://")
    return text.strip()
