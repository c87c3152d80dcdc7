"""`vitalmend embed`"""

import sys
from pathlib import Path

import click

from vitalmend.agent.arguments import files_argument
from vitalmend.agent.settings.engine import ModelSettings
from vitalmend.agent.settings.files import FileSettings, explain_skipped
from vitalmend.agent.settings.flags import with_settings


class _Settings(FileSettings, ModelSettings):
    pass


@click.command()
@files_argument
@click.option("--last", is_flag=True, help="One per subject, at its last reading.")
@with_settings(_Settings)
def command(files: tuple[Path, ...], last: bool, settings: _Settings) -> None:
    """Print the hourly glucose embeddings of recordings, as JSON Lines."""
    import msgspec

    from vitalmend.stream.offline.embedding import RecordingEmbedder

    embedder = RecordingEmbedder(settings.build_embedder(), settings.zone)
    recording = settings.read(files)
    encode_lines = msgspec.json.Encoder().encode_lines
    printed = 0
    for embeddings in embedder.last(recording) if last else embedder.hourly(recording):
        sys.stdout.buffer.write(encode_lines(embeddings))
        printed += len(embeddings)
    sys.stdout.buffer.flush()
    explain_skipped(embedder.rejected)
    if not printed:
        click.echo("no subject has a day of glucose readings; --last takes less", err=True)
