"""The options of every command that reads files."""

import re
from collections.abc import Container, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click
from pydantic import Field, field_validator

from vitalmend.agent.settings.locale import LocaleSettings
from vitalmend.stream.inputs.skipped import Skipped
from vitalmend.stream.readings import MAX_SUBJECT_LENGTH, InputError

if TYPE_CHECKING:
    from vitalmend.stream.inputs.files import ReadOptions
    from vitalmend.stream.inputs.recording import Recording


class FileSettings(LocaleSettings):
    subject: str | None = Field(
        None,
        min_length=1,
        max_length=MAX_SUBJECT_LENGTH,
        description="Whose readings these are (else the file's name), or which of several to read.",
    )
    date_order: Literal["dmy", "mdy", "ymd"] | None = Field(
        None, description="dmy, mdy or ymd: how to read a date such as 01/02/2027."
    )
    decimal: Literal["point", "comma"] | None = Field(
        None, description="point or comma: the decimal mark, where 1,234 could be either."
    )
    columns: str | None = Field(
        None, description="A plain table's headers, as in subject=ID,time=Zeit,glucose=BZ."
    )
    encoding: str | None = Field(
        None,
        description="Of text files that are not UTF-8, UTF-16, cp1252 or cp1251, such as cp1250.",
    )

    @field_validator("encoding")
    @classmethod
    def _check_encoding(cls, encoding: str | None) -> str | None:
        try:
            "a".encode("utf-8" if encoding is None else encoding)
        except (LookupError, UnicodeError):
            raise ValueError("not a text encoding such as utf-8, cp1252 or utf-16") from None
        return encoding

    def read_options(self) -> "ReadOptions":
        from vitalmend.stream.inputs.files import ReadOptions

        return ReadOptions(
            zone=self.zone,
            unit=self.unit,
            subject=self.subject,
            date_order=self.date_order,
            decimal=self.decimal,
            encoding=self.encoding,
            columns=_headers_by_role(self.columns),
        )

    def read(self, paths: Sequence[Path], tolerated: Container[str] = ()) -> "Recording":
        """Read the files, and say on standard error what was skipped and why."""
        from vitalmend.stream.inputs.files import read_files

        recording = read_files(paths, self.read_options(), tolerated)
        skipped = Skipped()
        skipped.add(recording.rejected)
        for note in recording.notes + skipped.lines():
            click.echo(note, err=True)
        if recording.readings.is_empty() and not (tolerated and recording.faults.height):
            raise InputError(f"no usable reading in {', '.join(map(str, paths))}")
        return recording


def _headers_by_role(columns: str | None) -> dict[str, str]:
    from vitalmend.stream.inputs.files.options import ROLES

    headers = {}
    for pair in re.split(r",(?=\s*\w+\s*=)", columns) if columns else ():
        role, _, header = map(str.strip, pair.partition("="))
        if role.lower() not in ROLES or not header:
            raise InputError(f"--columns takes ROLE=HEADER pairs; the roles are {', '.join(ROLES)}")
        headers[role.lower()] = header
    return headers
