"""`vitalmend replay`"""

from pathlib import Path

import click

import vitalmend
from vitalmend.agent.arguments import FOLDER, as_keywords, files_argument
from vitalmend.agent.kafka.settings import KafkaSettings
from vitalmend.agent.library.options import ReplaySettings
from vitalmend.agent.settings.flags import with_settings


class _Settings(KafkaSettings, ReplaySettings):
    pass


@click.command()
@files_argument
@click.option(
    "--out",
    type=FOLDER,
    help="Play through the engine with no broker, to one file per topic in this folder.",
)
@click.option(
    "--until",
    metavar="TIME",
    help="With --out: run the clock and the timers to this time, rather than to the last arrival.",
)
@click.option(
    "--speed",
    type=click.FloatRange(min=0, min_open=True),
    help="With --broker: play this many times faster than recorded, rather than at once.",
)
@with_settings(_Settings)
def command(
    files: tuple[Path, ...],
    out: Path | None,
    until: str | None,
    speed: float | None,
    settings: _Settings,
) -> None:
    """Play recordings through the engine (--out) or onto the input topic (--broker)."""
    if out is not None:
        if speed is not None:
            raise click.UsageError("--speed paces a broker's feed, and does not go with --out")
        _to_folder(files, out, until, settings)
    elif "broker" in settings.model_fields_set:
        from vitalmend.agent.kafka.playback import play
        from vitalmend.stream.inputs.files import SENDERS_FAULTS

        if until is not None:
            raise click.UsageError("--until sets the clock of --out, and a worker has its own")
        play(settings, settings.read(files, SENDERS_FAULTS), speed)
    else:
        raise click.UsageError("say where to play the files: --out DIR or --broker HOST:PORT")


def _to_folder(files: tuple[Path, ...], out: Path, until: str | None, settings: _Settings) -> None:
    from vitalmend.agent.library.writing import OverwriteError

    try:
        counts = vitalmend.replay(
            files, out=out, until=until, **as_keywords(settings, ReplaySettings)
        )
    except OverwriteError as error:
        raise click.UsageError(str(error)) from None
    written = ", ".join(f"{count:,} {topic}" for topic, count in counts.items())
    click.echo(f"wrote {written} to {out}", err=True)
