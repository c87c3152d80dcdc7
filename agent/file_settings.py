"""The options of every command that reads files."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click
from pydantic import Field

from agent.locale_settings import LocaleSettings

if TYPE_CHECKING:
    from stream.recording import Recording


class FileSettings(LocaleSettings):
    subject: str | None = Field(
        None, description="Whose readings a file holds, if it names nobody."
    )
    date_order: Literal["dmy", "mdy", "ymd"] | None = Field(
        None, description="dmy, mdy or ymd: how to read dates such as 01/02/2027."
    )

    def read(self, paths: Sequence[Path]) -> "Recording":
        """Read the files, and say on standard error which rows were skipped."""
        from stream.formats import ReadOptions, read_files

        options = ReadOptions(
            zone=self.zone, unit=self.unit, subject=self.subject, date_order=self.date_order
        )
        recording = read_files(paths, options)
        for reason, count in Counter(row.reason for row in recording.rejected).items():
            click.echo(f"skipped {count} rows: {reason}", err=True)
        return recording
