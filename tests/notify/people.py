"""A webhook on loopback, and alerts to send to it."""

import itertools
import time

from aiohttp import web

from vitalmend.stream.messages import Alert
from vitalmend.stream.time import moment

SECRET = "s3cret-path"
MINUTE = 60_000
START = 1_798_790_400_000  # 08:00 UTC

_revisions = itertools.count(1)


class Webhook:
    def __init__(self):
        self.messages, self.attempts, self.beats = [], 0, 0
        self.status = 200
        self.routes = [web.post(f"/{SECRET}/{{who}}", self.take), web.get("/beat", self.beat)]

    def address(self, who="anyone"):
        return f"{self.url.replace('http://', 'json://')}{SECRET}/{who}"

    def titles(self, who="anyone"):
        return [message["title"] for message in self.messages if message["who"] == who]

    async def take(self, request):
        self.attempts += 1
        if self.status == 200:
            self.messages.append(await request.json() | dict(request.match_info))
        return web.Response(status=self.status)

    async def beat(self, _):
        self.beats += 1
        return web.Response()


def now_ms():
    return time.time_ns() // 1_000_000


def alert(kind="hypo_l1", state="started", at=START, subject="anna", **fields):
    is_open = state in ("started", "updated")
    usual = {
        "schema_version": 1,
        "id": f"{subject}/{kind}",
        "event": f"{subject}/low",
        "signal": "glucose",
        "severity": "urgent" if kind in ("urgent_low", "hypo_l2", "bradycardia") else "warning",
        "start": moment(START),
        "end": moment(at) if state == "ended" else None,
        "end_reason": "recovered" if state == "ended" else None,
        "utc_offset_minutes": 60,
        "unit": "mg/dL",
        "threshold": 70,
        "as_of": moment(at),
        "live": is_open,
        "revision": next(_revisions),
        "last_value": 62 if is_open else 95,
        "last_time": moment(at),
        "last_status": "measured",
    }
    return Alert(kind=kind, state=state, subject=subject, **usual | fields)
