"""All the work that follows a reading once it is in its history. New work hooks in here."""

from functools import partial
from typing import NamedTuple

from vitalmend.models.durations import DAY_MS, HOUR_MS, MINUTE_MS
from vitalmend.stream.clinical.low_soon import has_passed
from vitalmend.stream.config import EngineConfig
from vitalmend.stream.gaps.inference import Inference
from vitalmend.stream.history.points import QUIET
from vitalmend.stream.live import sensor_checks, silence
from vitalmend.stream.live.episode_log import Change
from vitalmend.stream.live.forecasts import Forecasting
from vitalmend.stream.live.hourly import Hourly, trim
from vitalmend.stream.live.notices import CLEARS_AFTER_MS, end_notice
from vitalmend.stream.live.paging import Pager
from vitalmend.stream.live.policy import fresh_ms
from vitalmend.stream.live.state import Stream
from vitalmend.stream.messages import Output
from vitalmend.stream.signals import in_unit
from vitalmend.stream.time import NEVER

_FORECAST_EVERY_MS = 45_000


class Revised(NamedTuple):
    """What readings changed, other than by a plain append. All are times."""

    since: int
    until: int
    burden_since: int | None  # None if the trace's readings are as they were
    latest_before: int
    corrected: bool  # a reading was replaced or withdrawn, which can clear a live alarm
    beside_another: int | None  # the newest reading that may be a second sensor's


class FollowUp:
    """The work of one batch. `finish` does what is best done for many streams at once."""

    def __init__(
        self, config: EngineConfig, inference: Inference, out: Output, now: int | None
    ) -> None:
        self.pager = Pager(out.alerts, now)
        self.to_review: set[Stream] = set()  # their pages or timers may have changed
        self._now = now
        self._hourly = Hourly(inference, out, self.pager)
        self._forecasting = Forecasting(inference, out, self.pager, config.low_soon_chance)
        self._forecasts = inference.forecasts

    def after_append(self, stream: Stream, previous: int, level: float, kind: int) -> None:
        """After an ordinary reading, which followed one at `previous`. Keep this lean."""
        episodes, rules = stream.episodes, stream.policy.rules
        calm = not kind and rules.calm_from <= level <= rules.calm_to
        if calm and not episodes.runs and episodes.runs is not None and not episodes.open:
            stream.recent.points[-1] |= QUIET
        else:
            foreseen = partial(self._foreseen, stream)
            history = stream.history if episodes.runs is None else stream.recent
            self._publish(stream, episodes.follow_append(history, rules, stream.newest, foreseen))
        if stream.notices or stream.outbox:
            self._outlast_notices(stream)
        if stream.newest >= stream.due:
            self._hourly.add_days(stream, previous + 1, stream.newest)
            self._strike_hour(stream)
        if self._forecasts and stream.policy.signal.cgm:
            self._forecast(stream)

    def after_revision(self, stream: Stream, revised: Revised) -> None:
        self.to_review.add(stream)
        history, rules, episodes = stream.history, stream.policy.rules, stream.episodes
        is_news = stream.latest > revised.latest_before
        foreseen = partial(self._foreseen, stream)
        if revised.since > revised.latest_before:
            changes = episodes.follow_append(history, rules, revised.since, foreseen)
        else:
            late = not is_news and not revised.corrected and bool(history.points)
            changes = episodes.follow_change(
                history, rules, revised.since, revised.until, late, foreseen
            )
        self._publish(stream, changes)
        if revised.beside_another is not None:
            sensor_checks.compare_sources(stream, self.pager, revised.beside_another)
        if is_news:
            self._outlast_notices(stream)
        if revised.burden_since is None or not history.points:
            return
        self._hourly.add_days(stream, revised.burden_since, revised.until + DAY_MS)
        if stream.newest >= stream.due != NEVER:
            self._strike_hour(stream)
        stream.due = stream.hour_after(stream.newest)
        asked_at = stream.outlook.time if stream.outlook else NEVER
        within_minute = is_news and abs(stream.newest - asked_at) < _FORECAST_EVERY_MS
        if self._forecasts and stream.policy.signal.cgm and not within_minute:
            self._forecast(stream)

    def before_recorded(self, stream: Stream, time: int) -> None:
        """A recording has no timer, so its own gaps raise `no_data`."""
        policy, silent_ms = stream.policy, time - stream.latest - stream.policy.delay_ms
        if not policy.expects_data or not stream.history.points:
            return
        if silent_ms > min(2 * stream.cadence * MINUTE_MS, policy.silence_ms(stream.cadence)):
            self._forecasting.catch_up(stream)
            if silent_ms > (tolerated := silence.tolerated_ms(stream)):
                noticed = stream.latest + policy.delay_ms + tolerated
                silence.raise_no_data(stream, self.pager, noticed, tolerated)
                stream.next_revision()

    def finish(self) -> set[Stream]:
        """Returns the streams whose timers may have moved."""
        self._hourly.finish()
        self._forecasting.finish()
        if self._now is None:
            return set()
        streams = self.to_review | self._forecasting.alerted
        for stream in sorted(streams, key=lambda one: one.applied):
            self.pager.review(stream)
        return streams

    def _publish(self, stream: Stream, changes: list[Change]) -> None:
        if stream.page_waits_since or any(one.paged_at == NEVER for one in stream.episodes.open):
            self.to_review.add(stream)
        if not changes:
            return
        self.pager.publish_episodes(stream, changes)
        rules = stream.policy.rules.rules
        if any(state == "started" and rules[episode.rule].low for state, episode in changes):
            self._forecasting.catch_up(stream)
            end_notice(stream, self.pager, "low_soon", stream.latest, None)

    def _foreseen(self, stream: Stream) -> int | None:
        self._forecasting.catch_up(stream)
        warning = stream.open_notice("low_soon")
        return warning.event if warning else None

    def _forecast(self, stream: Stream) -> None:
        now = self._now
        if (
            now is None
            or stream.timed_by_arrival
            or now - stream.newest <= fresh_ms(stream.cadence)
        ):
            self._forecasting.ask(stream)
            return
        self._forecasting.catch_up(stream)
        if (warning := stream.open_notice("low_soon")) and has_passed(warning.seen, stream.newest):
            end_notice(stream, self.pager, "low_soon", stream.newest, "recovered")

    def _strike_hour(self, stream: Stream) -> None:
        self.to_review.add(stream)
        stream.due = stream.hour_after(stream.newest)
        trim(stream)
        stream.forget_notices(ended_before=stream.newest - HOUR_MS)
        sensor_checks.check_stuck(stream, self.pager)
        self._hourly.embed(stream)

    def _outlast_notices(self, stream: Stream) -> None:
        """End the notices that the latest reading has outlasted."""
        if stream.outbox:
            stream.empty_outbox()
        over = []
        for kind, notice in stream.open_notices():
            if kind in CLEARS_AFTER_MS:
                is_over = stream.latest >= notice.seen + CLEARS_AFTER_MS[kind]
            elif kind == "sensor_stuck":
                is_over = in_unit(stream.recent.level_at(-1), stream.unit) != notice.last_value
            else:
                is_over = kind == "no_data" and silence.silence_is_over(stream, self._now)
            if is_over:
                over.append(kind)
            if is_over or notice.paged_at == NEVER or kind == "no_data":
                self.to_review.add(stream)
        if over and "signal_suspect" not in over and stream.open_notice("signal_suspect"):
            # A lone reading between a loose lead's zeros does not bring the signal back.
            over = [kind for kind in over if kind != "no_data"]
        for kind in over:
            end_notice(stream, self.pager, kind, stream.latest, "recovered")
