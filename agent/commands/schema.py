"""`vitalmend schema`"""

import json
from pathlib import Path

import click

from vitalmend.agent.kafka.settings import TopicSettings
from vitalmend.agent.settings.flags import with_settings


@click.command()
@click.argument("topic", required=False)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="Write every schema and the AsyncAPI document to this folder.",
)
@with_settings(TopicSettings)
def command(settings: TopicSettings, topic: str | None, out: Path | None) -> None:
    """Print the JSON Schema of TOPIC or, with none, the AsyncAPI document."""
    from vitalmend.agent import schemas

    prefix = settings.topic_prefix
    if topic is not None and out is not None:
        raise click.UsageError("--out writes every topic's schema: leave TOPIC out")
    if out is not None:
        out.mkdir(parents=True, exist_ok=True)
        for name, document in schemas.documents(prefix).items():
            (out / name).write_text(json.dumps(document, indent=2) + "\n")
    elif topic is None:
        click.echo(json.dumps(schemas.asyncapi(prefix), indent=2))
    elif (name := topic.removeprefix(prefix)) in schemas.TYPES:
        click.echo(json.dumps(schemas.topic_schema(name), indent=2))
    else:
        raise click.BadParameter(f"one of {', '.join(schemas.TYPES)}", param_hint="TOPIC")
