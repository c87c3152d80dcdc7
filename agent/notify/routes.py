"""The page's view of notifications, and its three buttons. The host guards these routes."""

import heapq
from typing import Annotated, TypeVar

import msgspec
from aiohttp import web

from vitalmend.agent.notify.courier import Courier
from vitalmend.agent.notify.dispatcher import LONGEST_SNOOZE_MINUTES, Key
from vitalmend.agent.notify.event import Event
from vitalmend.agent.notify.recipients import glucose_unit
from vitalmend.agent.notify.service import Notifications
from vitalmend.agent.notify.wording import facts_of, title_of
from vitalmend.stream.readings import InputError

MOST_EVENTS = 50


class _Choice(msgspec.Struct):
    subject: str
    event: str


class _Snooze(_Choice):
    minutes: Annotated[float, msgspec.Meta(gt=0, le=LONGEST_SNOOZE_MINUTES)]


Choice = TypeVar("Choice", bound=_Choice)


def routes(notifications: Notifications) -> list[web.RouteDef]:
    """To be mounted under /api."""

    async def status(request: web.Request) -> web.Response:
        unit = notifications.settings.display_unit
        try:
            unit = glucose_unit(request.query["unit"]) if "unit" in request.query else unit
        except InputError as error:
            raise web.HTTPBadRequest(text=f"{error}\n") from None
        return web.json_response(_status(notifications, request.query.get("subject"), unit))

    async def acknowledge(request: web.Request) -> web.Response:
        key, _ = await _chosen(request, notifications, _Choice)
        notifications.acknowledge(key)
        return web.json_response({})

    async def snooze(request: web.Request) -> web.Response:
        key, choice = await _chosen(request, notifications, _Snooze)
        notifications.snooze(key, choice.minutes)
        return web.json_response({})

    async def test(request: web.Request) -> web.Response:
        _require_json(request)
        results = await notifications.send_test()
        return web.json_response([{"name": to.name, "problem": fault} for to, fault in results])

    return [
        web.get("/notifications", status),
        web.post("/notifications/acknowledge", acknowledge),
        web.post("/notifications/snooze", snooze),
        web.post("/notifications/test", test),
    ]


def _require_json(request: web.Request) -> None:
    # A browser does not let another site send this type without asking first.
    if request.content_type != "application/json":
        raise web.HTTPUnsupportedMediaType(text="send `Content-Type: application/json`\n")


async def _chosen(
    request: web.Request, notifications: Notifications, kind: type[Choice]
) -> tuple[Key, Choice]:
    _require_json(request)
    try:
        choice = msgspec.json.decode(await request.read(), type=kind)
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise web.HTTPBadRequest(text=f"{error}\n") from None
    key = choice.subject, choice.event
    if key not in notifications.dispatcher.active:
        raise web.HTTPNotFound(text="that event is over, or was never paged\n")
    return key, choice


def _status(
    notifications: Notifications, subject: str | None, unit: str | None
) -> dict[str, object]:
    """The events of `subject` come first, since a message's link leads to that person."""
    now_ms = notifications.clock_ms()
    events = [event for event in notifications.dispatcher.active.values() if event.over_ms is None]
    shown = heapq.nsmallest(
        MOST_EVENTS,
        events,
        key=lambda one: (
            one.subject != subject,
            one.acknowledged or one.snoozed_until_ms is not None,
            -one.rank,
        ),
    )
    return {
        "now": now_ms,
        "open": len(events),
        "events": [_event_status(one, notifications.couriers, now_ms, unit) for one in shown],
        "recipients": [_recipient_status(courier) for courier in notifications.couriers],
    }


def _event_status(
    event: Event, couriers: list[Courier], now_ms: int, unit: str | None
) -> dict[str, object]:
    recipients = [
        one.recipient for one in couriers if one.recipient.takes(event.subject, event.rank)
    ]
    return {
        "subject": event.subject,
        "event": event.key,
        "severity": event.headline.severity,
        "title": title_of(event),
        "text": " ".join(facts_of(event, now_ms, unit)),
        "acknowledged": event.acknowledged,
        "snoozed_until": event.snoozed_until_ms,
        "recipients": [one.name for one in recipients],
        "told": [one.name for one in recipients if one.id in event.told],
    }


def _recipient_status(courier: Courier) -> dict[str, object]:
    oldest = min(courier.failures.values(), key=lambda failure: failure.since_ms, default=None)
    return {
        "name": courier.recipient.name,
        "delivered": courier.delivered_ms,
        "failing": len(courier.failures),
        "failing_since": oldest and oldest.since_ms,
        "problem": oldest and oldest.problem,
    }
