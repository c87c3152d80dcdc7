"""Prometheus metrics, read from the host's own counters when they are scraped."""

from collections.abc import Iterator, Mapping
from itertools import accumulate

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
    SummaryMetricFamily,
)
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from vitalmend.agent.host.host import Host
from vitalmend.agent.host.stats import LATENCY_BOUNDS_S
from vitalmend.stream.messages import TOPIC_TYPES


def add_host_metrics(registry: CollectorRegistry, host: Host) -> None:
    registry.register(_HostCollector(host))
    ProcessCollector(registry=registry)


class _HostCollector(Collector):
    """It reads only single numbers from the engine, so it need not wait for the engine's thread."""

    def __init__(self, host: Host) -> None:
        self._host = host

    def collect(self) -> Iterator[Metric]:
        host = self._host
        engine, stats, counters = host.engine, host.stats, host.engine.counters
        for name, meaning, level in (
            ("ready", "1 once its partitions' state is restored.", host.ready),
            ("partitions", "Input partitions that it owns.", len(host.partitions)),
            ("lag_records", "Input records that wait on its partitions.", host.lag),
            ("streams", "Streams (a subject's signal) in memory.", engine.stream_count),
            ("max_streams", "The most streams that it will hold.", engine.config.max_streams),
        ):
            yield GaugeMetricFamily(f"vitalmend_{name}", meaning, level)
        for name, meaning, count in (
            ("readings", "Readings handed to the engine.", stats.readings),
            ("duplicates", "Readings that repeated an earlier one.", counters.duplicates),
            ("forwarded", "Readings sent on to their subject's partition.", stats.forwarded),
            ("expired_records", "Input that the broker dropped unread.", stats.expired),
            ("fills", "Gaps filled, revisions included.", counters.fills),
            ("model_failures", "Queries that a model failed on.", counters.model_failures),
            ("state_bytes", "Bytes of state written.", stats.state_bytes),
        ):
            yield CounterMetricFamily(f"vitalmend_{name}", meaning, count)
        published = {topic: stats.published[topic] for topic in TOPIC_TYPES}
        yield _counters("vitalmend_published", "Messages published.", "topic", published)
        yield _counters("vitalmend_rejections", "Unusable input.", "reason", stats.rejections)
        yield SummaryMetricFamily(
            "vitalmend_inference_seconds",
            "Time in calls of the models. A call takes a batch.",
            counters.inference_calls,
            counters.inference_seconds,
        )
        bounds = [*map(floatToGoString, LATENCY_BOUNDS_S), "+Inf"]
        yield HistogramMetricFamily(
            "vitalmend_latency_seconds",
            "From an input record's timestamp until its output is durable.",
            list(zip(bounds, accumulate(stats.latency.counts), strict=True)),
            stats.latency.total_s,
        )


def _counters(name: str, meaning: str, label: str, counts: Mapping[str, int]) -> Metric:
    family = CounterMetricFamily(name, meaning, labels=[label])
    for value, count in sorted(counts.items()):
        family.add_metric([value], count)
    return family
