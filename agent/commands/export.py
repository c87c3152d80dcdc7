import asyncio
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from vitalmend.agent.arguments import FOLDER
from vitalmend.agent.logs import start_logging
from vitalmend.agent.settings.flags import with_settings
from vitalmend.agent.store.settings import StoreOrKafkaSettings
from vitalmend.stream.messages import TOPIC_TYPES


@click.command()
@click.option("--out", type=FOLDER, required=True, help="The folder for the tables.")
@click.option(
    "--format",
    "form",
    type=click.Choice(["parquet", "csv"], case_sensitive=False),
    default="parquet",
    show_default=True,
)
@click.option("--subject", help="Export only this subject.")
@click.option(
    "--topic",
    "topics",
    type=click.Choice(list(TOPIC_TYPES)),
    multiple=True,
    help="Export only this topic. It may be repeated.",
)
@with_settings(StoreOrKafkaSettings)
def command(
    settings: StoreOrKafkaSettings,
    out: Path,
    form: str,
    subject: str | None,
    topics: tuple[str, ...],
) -> None:
    """Write what a subscriber would hold, from --store or --broker, as a table for each topic.

    Each point and alert comes once, at its highest revision.
    """
    from vitalmend.agent.export.sources import read_kafka, read_store
    from vitalmend.agent.export.table import Table

    store = settings.chosen_store()
    if store is None and "broker" not in settings.model_fields_set:
        raise click.UsageError("say what to export: --store DIR or --broker HOST:PORT")
    start_logging()
    out.mkdir(parents=True, exist_ok=True)
    # An earlier export is replaced only when this one is whole.
    with TemporaryDirectory(dir=out, prefix=".export-") as name:
        drafts = Path(name)
        tables = {topic: Table(topic, drafts / topic) for topic in topics or TOPIC_TYPES}
        if store is None:
            asyncio.run(read_kafka(settings, subject, tables))
        else:
            read_store(store, subject, tables)
        rows = {topic: table.write(drafts / f"{topic}.{form}") for topic, table in tables.items()}
        for file in list(drafts.glob(f"*.{form}")):
            file.replace(out / file.name)
    if unreadable := sum(table.unreadable for table in tables.values()):
        click.echo(f"Left out {unreadable:,} records that are not vitalmend's messages.", err=True)
    written = ", ".join(f"{count:,} {topic}" for topic, count in rows.items())
    click.echo(f"Wrote {written} to {out}", err=True)
