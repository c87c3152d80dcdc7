"""Sends messages to one recipient through Apprise."""

import asyncio
import importlib
import re
import tempfile
from typing import Any

from vitalmend.agent.blocking import in_own_thread, mute_logs
from vitalmend.agent.notify.recipients import NOTIFY_VARIABLE, Recipient
from vitalmend.agent.notify.wording import Message
from vitalmend.stream.readings import InputError

SEND_TIMEOUT_S = 60  # Apprise's own timeouts are far shorter; this is for a service that has none

_HTTP_STATUS = re.compile(r"error=([1-5]\d\d)\b")

_COMMON_SERVICES = {
    "discord": "discord.NotifyDiscord",
    "gotify": "gotify.NotifyGotify",
    "hassio": "home_assistant.NotifyHomeAssistant",
    "json": "custom_json.NotifyJSON",
    "mailto": "email.NotifyEmail",
    "ntfy": "ntfy.NotifyNtfy",
    "pover": "pushover.NotifyPushover",
    "tgram": "telegram.NotifyTelegram",
    "twilio": "twilio.NotifyTwilio",
}


class Channel:
    def __init__(self, recipient: Recipient) -> None:
        import apprise

        mute_logs("apprise")
        _load_service(recipient.url.partition("://")[0].lower())
        self._apprise = apprise.Apprise(asset=apprise.AppriseAsset(async_mode=False))
        if not self._apprise.add([recipient.url]):
            raise InputError(
                f"URL {recipient.number} of {NOTIFY_VARIABLE}: Apprise cannot use it. Compare it "
                "with Apprise's page for that service. A plain webhook is json://host/path"
            )

    async def send(self, message: Message) -> str | None:
        """Returns what went wrong, or None once the service has taken the message."""
        try:
            async with asyncio.timeout(SEND_TIMEOUT_S):
                return await in_own_thread(lambda: self._send(message))
        except TimeoutError:
            return "no answer"
        except Exception as error:  # one service's fault must not stop the others
            return f"Apprise failed with {type(error).__name__}"

    def _send(self, message: Message) -> str | None:
        with self._apprise.notify(message.body, message.title, message.tone, "text") as result:
            if result:
                return None
            # Apprise's own account may name a topic, an address or a telephone number.
            account = " ".join(entry.message for entry in result.logs())
        if status := _HTTP_STATUS.search(account):
            return f"HTTP {status[1]}"
        return "no connection" if "connection error" in account.lower() else "not accepted"


def _load_service(scheme: str) -> None:
    """Left alone, Apprise imports all its services, which costs a small box 12 MB."""
    import apprise

    services: Any = apprise.plugins.N_MGR
    if services and scheme in services:
        return
    module, _, name = _COMMON_SERVICES.get(scheme.removesuffix("s"), "").partition(".")
    try:
        service = getattr(importlib.import_module(f"apprise.plugins.{module}"), name)
        if not services:
            with tempfile.TemporaryDirectory() as no_services:
                services.load_modules(no_services)
        services.add(service)
    except (ImportError, AttributeError, OSError):
        services.unload_modules()  # it then loads them all when it is next asked for one
