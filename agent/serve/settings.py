"""The settings of `serve`."""

from pydantic import Field

from vitalmend.agent.feeds.settings import FeedSettings
from vitalmend.agent.logs import LogSettings
from vitalmend.agent.notify.settings import NotifySettings
from vitalmend.agent.settings.engine import EngineSettings
from vitalmend.agent.store.settings import StoreSettings
from vitalmend.agent.web.settings import WebSettings


class ServeSettings(
    LogSettings, EngineSettings, NotifySettings, FeedSettings, WebSettings, StoreSettings
):
    retention_days: float = Field(
        90, ge=1, le=36_500, description="Days for which the store keeps published messages."
    )
