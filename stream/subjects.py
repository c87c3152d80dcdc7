"""What is known of a subject beside the readings: the messages of the `subjects` topic."""

from typing import Annotated, Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import msgspec

from vitalmend.stream.clinical.rules import Profile, check_thresholds
from vitalmend.stream.readings import Subject


class SubjectSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Replaces all earlier settings of the subject. A field left out takes the agent's default."""

    subject: Subject | None = None  # the Kafka key, if left out
    profile: Profile | None = None
    thresholds: dict[str, float] = {}  # by alert kind, in the signal's default unit
    tz: str | None = None
    delay_s: Annotated[float, msgspec.Meta(ge=0, le=86_400)] | None = None
    status: Literal["active", "paused", "discharged"] = "active"

    def __post_init__(self) -> None:
        check_thresholds(self.thresholds)
        if self.tz is not None:
            zone_named(self.tz)


def zone_named(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"{name!r} is not a time zone such as Europe/Berlin") from None
