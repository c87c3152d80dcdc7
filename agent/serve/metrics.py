"""The metrics that only a lone box has."""

from prometheus_client import CollectorRegistry, Gauge

from vitalmend.agent.serve.box import Box


def add_metrics(registry: CollectorRegistry, box: Box) -> None:
    def gauge(name: str, meaning: str) -> Gauge:
        return Gauge(f"vitalmend_{name}", meaning, registry=registry)

    gauge("store_bytes", "The size of the store on disk.").set_function(lambda: box.writer.size)
    gauge("store_failing", "1 while the store cannot be written.").set_function(
        lambda: box.sink.failure is not None
    )
    gauge("notifications_failing", "Notifications that are being retried.").set_function(
        lambda: box.notifications.failing
    )
