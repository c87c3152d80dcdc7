"""`vitalmend replay`"""

from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import click

from vitalmend.agent.arguments import FOLDER, files_argument
from vitalmend.agent.kafka.settings import KafkaSettings
from vitalmend.agent.settings.engine import EngineSettings
from vitalmend.agent.settings.files import FileSettings
from vitalmend.agent.settings.flags import with_settings

if TYPE_CHECKING:
    from vitalmend.stream.inputs.recording import Recording
    from vitalmend.stream.live.engine import Engine


class _Settings(KafkaSettings, FileSettings, EngineSettings):
    pass


@click.command()
@files_argument
@click.option(
    "--out",
    type=FOLDER,
    help="Play through the engine with no broker, to one file per topic in this folder.",
)
@click.option(
    "--speed",
    type=click.FloatRange(min=0, min_open=True),
    help="With --broker: play this many times faster than recorded, rather than at once.",
)
@with_settings(_Settings)
def command(
    files: tuple[Path, ...], out: Path | None, speed: float | None, settings: _Settings
) -> None:
    """Play recordings through the engine (--out) or onto the input topic (--broker)."""
    if out is not None:
        if speed is not None:
            raise click.UsageError("--speed paces a broker's feed, and does not go with --out")
        _check_inputs_survive(files, out)
        _write_topics(settings.build_engine(), settings.read(files), out)
    elif "broker" in settings.model_fields_set:
        from vitalmend.agent.kafka.playback import play

        play(settings, settings.read(files), speed)
    else:
        raise click.UsageError("say where to play the files: --out DIR or --broker HOST:PORT")


def _check_inputs_survive(files: tuple[Path, ...], out: Path) -> None:
    from vitalmend.stream.messages import TOPIC_TYPES

    outputs = {(out / f"{topic}.jsonl").resolve() for topic in TOPIC_TYPES}
    for file in files:
        if file.resolve() in outputs:
            raise click.UsageError(f"{file} would be overwritten: choose another --out")


def _write_topics(engine: "Engine", recording: "Recording", folder: Path) -> None:
    import msgspec

    from vitalmend.stream.messages import TOPIC_TYPES

    encode_lines = msgspec.json.Encoder().encode_lines
    folder.mkdir(parents=True, exist_ok=True)
    counts = Counter(dict.fromkeys(TOPIC_TYPES, 0) | {"rejected": len(recording.rejected)})
    with ExitStack() as stack:
        files = {t: stack.enter_context((folder / f"{t}.jsonl").open("wb")) for t in TOPIC_TYPES}
        files["rejected"].write(encode_lines(recording.rejected))
        for batch in recording.batches():
            output = engine.process(batch, None)
            for topic, file in files.items():
                file.write(encode_lines(getattr(output, topic)))
                counts[topic] += len(getattr(output, topic))
    written = ", ".join(f"{count:,} {topic}" for topic, count in counts.items())
    click.echo(f"{len(recording.readings):,} readings gave {written}, in {folder}", err=True)
