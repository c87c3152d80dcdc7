"""A subject's late and stale readings, gathered so that they are placed together."""

from dataclasses import dataclass, field

from vitalmend.stream.history.samples import Sample
from vitalmend.stream.live.state import Stream
from vitalmend.stream.readings import Arrival

# So many late messages in a row are each placed alone. What they publish then does not depend on
# where a batch was cut. Only a longer run, or one message of many readings, is placed as a whole.
_PLACED_ALONE = 3


@dataclass(slots=True)
class Backfill:
    samples: dict[Stream, list[Sample]] = field(default_factory=dict)
    arrivals: list[Arrival] = field(default_factory=list)  # by the samples' tickets
    messages: int = 0  # in this run of late ones
    offset: int = -1  # of the last

    def add(self, stream: Stream, sample: Sample, arrival: Arrival) -> None:
        self.messages += arrival.offset != self.offset
        self.offset, sample.ticket = arrival.offset, len(self.arrivals)
        self.arrivals.append(arrival)
        self.samples.setdefault(stream, []).append(sample)

    @property
    def is_long(self) -> bool:
        return self.messages > _PLACED_ALONE

    def goes_before(self, arrival: Arrival, stream: Stream | None, joins: bool) -> bool:
        """Whether it must be placed before this input, which `joins` it or does not."""
        if arrival.offset != self.offset and not self.is_long:
            return bool(self.samples)
        return not joins and stream in self.samples
