"""Dexcom Share as a source, through pydexcom. Share lists a day of readings and no more."""

import re
from functools import partial
from typing import Any

import msgspec
import requests
from pydexcom import Dexcom, Region
from pydexcom.errors import AccountError, ArgumentError, DexcomError, SessionError

from vitalmend.agent.blocking import in_own_thread, mute_logs
from vitalmend.agent.feeds.polling import Record, SourceError
from vitalmend.models.durations import DAY_MS
from vitalmend.stream.inputs.payloads.entries import at_offset, dexcom_reading, epoch_time
from vitalmend.stream.readings import Reading, UnusableError
from vitalmend.stream.signals import MG_DL

REQUEST_TIMEOUT_S = 30
NEXT_READING_MS = 270_000  # readings are five minutes apart, and Share limits its callers' rate
RETRY_S, FIRST_LOGIN_RETRY_S = 15, 60

_DATE = re.compile(r"Date\((\d{1,14})(?:([+-])(\d\d)(\d\d))?\)")
_ACCOUNT_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


class _Client(Dexcom):
    """pydexcom has no timeout, and drops a whole answer for one record that it cannot read."""

    def __init__(self, account: str, password: str, region: str, url: str | None) -> None:
        self._url = url
        is_id = _ACCOUNT_ID.fullmatch(account)
        super().__init__(
            password=password,
            account_id=account if is_id else None,
            username=None if is_id else account,
            region=Region(region),
        )

    def _get_session(self) -> None:
        """Logs in. The constructor calls it before any other request."""
        self._base_url = self._url or self._base_url
        # A redirect could carry the password to another host.
        post = partial(
            self._session.request, "POST", timeout=REQUEST_TIMEOUT_S, allow_redirects=False
        )
        self._session.post = post  # type: ignore[method-assign]
        super()._get_session()

    def documents(self) -> list[dict[str, Any]]:
        try:
            return self._get_glucose_readings()
        except SessionError:
            self._get_session()
            return self._get_glucose_readings()


class DexcomShare:
    span_ms = 2 * DAY_MS

    def __init__(self, account: str, password: str, region: str, url: str | None = None) -> None:
        mute_logs("pydexcom")
        self.name = f"dexcom:{region}:{account}"
        self._log_in = partial(_Client, account, password, region, url and url.rstrip("/") + "/")
        self._client: _Client | None = None
        self._refusals = 0

    async def records(self, newest_ms: float | None, now_ms: int, sweeps: bool) -> list[Record]:
        if not sweeps and newest_ms and now_ms - newest_ms < NEXT_READING_MS:
            return []
        documents = await in_own_thread(self._documents)
        return [
            Record(float(date[1]), str(document.get("Value")), document)
            for document in documents
            if (date := _DATE.search(str(document.get("WT") or document.get("DT"))))
        ]

    def reading(self, record: Record) -> Reading:
        value, time = record.document.get("Value"), epoch_time(record.date)
        if not isinstance(value, int | float):
            raise UnusableError("no_value", "the Dexcom record has no value")
        if (shown := _DATE.search(str(record.document.get("DT")))) and shown[2]:
            time = at_offset(time, int(f"{shown[2]}1") * (60 * int(shown[3]) + int(shown[4])))
        return dexcom_reading(time, value, MG_DL, None)

    def unusable_form(self, record: Record) -> bytes:
        # Nightscout took over Dexcom's coding of faults.
        return msgspec.json.encode({"sgv": record.document.get("Value"), "date": record.date})

    def _documents(self) -> list[dict[str, Any]]:
        try:
            self._client = self._client or self._log_in()
            documents = msgspec.convert(self._client.documents(), list[dict[str, Any]])
        except (AccountError, ArgumentError) as error:
            # Dexcom locks an account after too many wrong passwords.
            wait_s, self._client = FIRST_LOGIN_RETRY_S * 2 ** min(self._refusals, 4), None
            self._refusals += 1
            raise SourceError(
                f"Dexcom Share: {error}: check the region, and use the account of the person "
                "who wears the sensor, not a follower's",
                is_refusal=True,
                retry_after_s=wait_s,
            ) from None
        except (DexcomError, requests.RequestException, ValueError, AttributeError) as error:
            cause = str(error) if isinstance(error, DexcomError) else type(error).__name__
            raise SourceError(f"Dexcom Share: {cause}", retry_after_s=RETRY_S) from None
        self._refusals = 0
        return documents
