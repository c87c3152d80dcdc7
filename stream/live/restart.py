"""Starts a history afresh, where a reading lies too far from the old one to join it."""

from vitalmend.stream.gaps.decision import mark_time
from vitalmend.stream.live.paging import Pager
from vitalmend.stream.live.state import Stream
from vitalmend.stream.live.traces import TraceEdits
from vitalmend.stream.messages import TracePoint
from vitalmend.stream.time import NEVER


def leap_ahead(stream: Stream, pager: Pager, time: int) -> list[TracePoint]:
    """Before a reading that comes too long after the history."""
    edits = TraceEdits(stream)
    edits.add_missing(stream.newest, time, stream.cadence, stream.utc_offset)
    newest = stream.newest
    _drop_history(stream, pager)
    stream.episodes.checkpoint = newest  # by which `step_back` finds the mark
    return edits.messages()


def step_back(stream: Stream, pager: Pager) -> list[TracePoint]:
    """Because the history was stamped by a wrong clock."""
    history, episodes, edits = stream.history, stream.episodes, TraceEdits(stream)
    if episodes.checkpoint != NEVER and len(history.points) == 1:
        edits.retract(mark_time(episodes.checkpoint, stream.cadence), stream.utc_offset)
    messages = edits.messages()
    _drop_history(stream, pager)
    history.sealed = episodes.checkpoint = stream.forecast_at = NEVER
    return messages


def _drop_history(stream: Stream, pager: Pager) -> None:
    history, episodes = stream.history, stream.episodes
    changes = episodes.end_open(history, stream.policy.rules, stream.latest, "signal_lost")
    pager.publish_episodes(stream, changes)
    for episode in episodes.take_closed(lambda *_: True):
        history.touch_chunk(episode.closed_at)
    history.drop_after(NEVER)
    history.trimmed = True
    stream.provisional, stream.due = None, NEVER
    stream.refresh()
    stream.mark_notes_changed()
    stream.next_revision()
