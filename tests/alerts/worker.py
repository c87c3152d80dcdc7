"""An engine with a clock and timers, as a worker runs it, on default settings."""

from collections import Counter
from datetime import timedelta
from functools import cache
from itertools import groupby

from benchmarks.alert_rates import pages_of
from tests.alerts.bedside import shipped_filler
from tests.engine import scenarios
from tests.engine.scenarios import at, ms, reading
from vitalmend.agent.settings.engine import EngineSettings
from vitalmend.stream.live.engine import Engine
from vitalmend.stream.messages import TOPIC_TYPES
from vitalmend.stream.readings import Arrival, position_of


@cache
def shipped_forecaster():
    return EngineSettings(device="cpu").build_forecaster()


def calm(minutes, level=110.0, first=0, every=5, **fields):
    """Readings near one level, which is not the very same throughout."""
    steps = range(round(minutes / every))
    return [reading(first + n * every, level + n % 2, **fields) for n in steps]


def minute_of(time):
    return (time - at(0)) / timedelta(minutes=1)


def late_by(minutes, readings):
    """Pairs of an arrival's minute and a reading."""
    return [(minute_of(one.time) + minutes, one) for one in readings]


def in_bursts(every, readings, late=0):
    return [((minute_of(one.time) // every + 1) * every + late, one) for one in readings]


class Worker:
    def __init__(self, forecasts=False, **settings):
        config = EngineSettings(**settings).engine_config()
        self._models = shipped_filler(), None, shipped_forecaster() if forecasts else None
        self.engine = Engine(config, *self._models)
        self.messages = {topic: [] for topic in TOPIC_TYPES}
        self.now = 0
        self._offset = 0

    def punctual(self, readings):
        return self.run(late_by(0, readings))

    def run(self, timed, batch=None):
        """What arrives at one time is one batch, or batches of the size `batch`."""
        for minute, group in groupby(sorted(timed, key=lambda pair: pair[0]), lambda pair: pair[0]):
            self.wait(minute - 1 / 60_000)
            self.now = ms(minute)
            arrivals = []
            for _, one in group:
                self._offset += 1
                arrivals.append(Arrival(one, position_of(self._offset), "test", self._offset))
            for first in range(0, len(arrivals), batch or len(arrivals)):
                some = arrivals[first : first + (batch or len(arrivals))]
                self.keep(self.engine.process(some, self.now))
        return self

    def wait(self, minute):
        while (due := self.engine.next_timer()) is not None and max(due, self.now) <= ms(minute):
            self.now = max(due, self.now)
            self.keep(self.engine.tick(self.now))
        return self

    def down_until(self, minute):
        """Stop, and start again from the stored state with no timer run in between."""
        parts = {subject: self.engine.snapshot(subject) for subject in self.engine.streams}
        self.engine, self.now = Engine(self.engine.config, *self._models), ms(minute)
        for subject, own in parts.items():
            self.keep(self.engine.restore(subject, own))
        return self

    def keep(self, output):
        for topic, messages in self.messages.items():
            messages += getattr(output, topic)

    def alerts(self, kind=None):
        """What a subscriber holds."""
        kept = scenarios.newest(self.messages["alerts"], lambda alert: alert.id).values()
        return [one for one in kept if one.state != "retracted" and kind in (None, one.kind)]

    def live(self, kind=None):
        """The first live message of each id."""
        firsts = {}
        for alert in self.messages["alerts"]:
            if alert.live and kind in (None, alert.kind):
                firsts.setdefault(alert.id, alert)
        return list(firsts.values())

    def live_kinds(self):
        return Counter(alert.kind for alert in self.live() if alert.kind != "burden")

    def pages(self):
        return pages_of(self.messages["alerts"])

    def urgent_pages(self):
        return [alert for alert in self.pages() if alert.severity == "urgent"]

    def trace(self):
        return scenarios.trace(self.messages)

    def statuses(self):
        return Counter(point.status for point in self.trace())

    def days(self):
        kept = scenarios.newest(self.messages["burden"], lambda day: day.time)
        return [kept[time] for time in sorted(kept)]
