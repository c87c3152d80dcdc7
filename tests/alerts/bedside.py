"""One subject's feed into an engine, and what a subscriber makes of the messages."""

from datetime import UTC, datetime, timedelta
from functools import cache

from vitalmend.agent.settings.engine import EngineSettings
from vitalmend.stream.live.engine import Engine
from vitalmend.stream.messages import TOPIC_TYPES, Output
from vitalmend.stream.readings import Arrival, Reading, position_of
from vitalmend.stream.subjects import SubjectSettings
from vitalmend.stream.time import milliseconds

USUAL = {"glucose": 110, "map": 80, "map_cuff": 80, "heart_rate": 75, "resp_rate": 15}
USUAL |= {"spo2": 97, "sbp": 120, "sbp_cuff": 120, "temperature": 37}


@cache
def shipped_filler():
    return EngineSettings(device="cpu").build_filler()


class Bed:
    """Times are minutes from `zero`. `minute` is when the next reading is due."""

    def __init__(self, signal="glucose", every=5, zero=None, **settings):
        self.engine = Engine(EngineSettings(**settings).engine_config(), shipped_filler(), None)
        self.signal, self.every = signal, every
        self.zero = zero or datetime(2027, 1, 4, 8, tzinfo=UTC)
        self.minute = 0
        self.out = Output()
        self._offset = 0

    def settled(self, value=None, **fields):
        """Eight ordinary readings before minute zero."""
        self.minute = -8 * self.every
        return self.play([value or USUAL[self.signal]] * 8, **fields)

    def play(self, values, late=0, **fields):
        """A reading at each step of the cadence, `late` minutes old on arrival. None is absent."""
        for value in values:
            if value is not None:
                self.send(self.minute, value, arrives=self.minute + late, **fields)
            self.minute += self.every
        return self

    def hold(self, value, minutes, **fields):
        return self.play([value] * (minutes // self.every), **fields)

    def send(self, minute, value, arrives=None, signal=None, **fields):
        reading = Reading("p1", signal or self.signal, self.at(minute), value, **fields)
        self._offset += 1
        arrival = Arrival(reading, position_of(self._offset), "readings/0", self._offset)
        now = self.at(minute if arrives is None else arrives)
        return self._keep(self.engine.process([arrival], milliseconds(now)))

    def tick(self, minute):
        return self._keep(self.engine.tick(milliseconds(self.at(minute))))

    def configure(self, **settings):
        return self._keep(self.engine.configure("p1", SubjectSettings(**settings)))

    def at(self, minute):
        return self.zero + timedelta(minutes=minute)

    def messages(self, kind):
        return [alert for alert in self.out.alerts if alert.kind == kind]

    def alerts(self, kind):
        newest = _newest(self.messages(kind), lambda alert: alert.id)
        return [alert for alert in newest if alert.state != "retracted"]

    def only(self, kind):
        (alert,) = self.alerts(kind)
        return alert

    def kinds(self):
        return {alert.kind for alert in self.out.alerts}

    def spans(self, kind):
        """Each alert's start, end and reason for ending."""
        return [
            (self._minute(alert.start), alert.end and self._minute(alert.end), alert.end_reason)
            for alert in self.alerts(kind)
        ]

    def trace(self, signal=None):
        own = [point for point in self.out.traces if point.signal == (signal or self.signal)]
        points = sorted(_newest(own, lambda point: point.time), key=lambda point: point.time)
        return [point for point in points if point.status != "retracted"]

    def burden(self):
        return max(self.out.burden, key=lambda day: (day.time, day.revision))

    def _minute(self, time):
        return (time - self.zero) / timedelta(minutes=1)

    def _keep(self, output):
        for topic in TOPIC_TYPES:
            getattr(self.out, topic).extend(getattr(output, topic))
        return output


def _newest(messages, key):
    kept = {}
    for message in messages:
        if key(message) not in kept or message.revision > kept[key(message)].revision:
            kept[key(message)] = message
    return list(kept.values())
