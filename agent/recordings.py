"""Reads files for the commands that work on whole recordings."""

from collections.abc import Sequence
from pathlib import Path

from vitalmend.agent.settings.files import FileSettings, explain_skipped
from vitalmend.stream.offline.series import Series, clean
from vitalmend.stream.readings import InputError


def read_series(settings: FileSettings, files: Sequence[Path]) -> list[Series]:
    series, rejected = clean(settings.read(files))
    explain_skipped(rejected)
    if not series:
        unstated = any(row.reason == "ambiguous_unit" for row in rejected)
        hint = "; if the glucose is in mmol/L, add --unit mmol/L" if unstated else ""
        raise InputError(f"no usable reading in {', '.join(map(str, files))}{hint}")
    return series
