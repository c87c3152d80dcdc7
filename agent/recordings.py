"""Reads files for the commands that work on whole recordings."""

from collections.abc import Sequence
from pathlib import Path

from agent.file_settings import FileSettings, explain_skipped
from stream.readings import InputError
from stream.series import Series, clean


def read_series(settings: FileSettings, files: Sequence[Path]) -> list[Series]:
    series, rejected = clean(settings.read(files))
    explain_skipped(rejected)
    if not series:
        unstated = any(row.reason == "ambiguous_unit" for row in rejected)
        hint = "; if the glucose is in mmol/L, add --unit mmol/L" if unstated else ""
        raise InputError(f"no usable reading in {', '.join(map(str, files))}{hint}")
    return series
