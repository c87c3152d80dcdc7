"""An ordinary Faust app, whose agents receive vitalmend's typed messages.

    VITALMEND_BROKER=127.0.0.1:9092 python examples/faust_app.py worker --without-web

Start `vitalmend run` first, since it creates the topics.
"""

import faust

from vitalmend.agent.kafka.faust_apps import faust_options, typed_topic
from vitalmend.stream.messages import Alert, Embedding, TracePoint

# It needs no leader, and `vitalmend broker` could not create the topic for one.
app = faust.App("ward-board", topic_disable_leader=True, **faust_options())


@app.agent(typed_topic(app, "traces"))
async def show_fills(points: faust.StreamT[TracePoint]) -> None:
    async for point in points:
        if point.status == "filled":
            show(point.subject, f"fill at {point.time:%H:%M}: {point.lower} to {point.upper}")


@app.agent(typed_topic(app, "alerts"))
async def show_alerts(alerts: faust.StreamT[Alert]) -> None:
    async for alert in alerts:
        show(alert.subject, f"alert {alert.kind} {alert.state}, since {alert.start:%H:%M}")


@app.agent(typed_topic(app, "embeddings"))
async def show_embeddings(embeddings: faust.StreamT[Embedding]) -> None:
    async for embedding in embeddings:
        show(embedding.subject, f"embedding of {len(embedding.vector)} numbers")


def show(subject: str, news: str) -> None:
    print(f"{subject!r}: {news}")  # Faust passes this on to its log


if __name__ == "__main__":
    app.main()
