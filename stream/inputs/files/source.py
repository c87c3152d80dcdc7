"""One file being read, and the account of what was left out of it."""

from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from vitalmend.stream.inputs.files.options import ReadOptions
from vitalmend.stream.messages import Rejected
from vitalmend.stream.readings import InputError

# What each reader returns, in the file's order. It may leave out columns that would be all null.
DRAFT: dict[str, pl.DataType | type[pl.DataType]] = {
    "row": pl.Int64,
    "subject": pl.String,
    "signal": pl.String,
    "local": pl.Datetime("us"),  # the time as written
    "utc_offset": pl.Int16,  # null where the file gives none
    "value": pl.Float64,
    "bound": pl.String,
    "unit": pl.String,
    "cadence_s": pl.Float64,
    "source": pl.String,
    "corrects": pl.Boolean,
    "arrived": pl.Datetime("us", "UTC"),
    "device": pl.String,  # with `ticks`, a clock that never steps back
    "ticks": pl.Float64,
}


class NotARecordingError(InputError):
    """The file holds something else. In a folder, it is passed over."""


@dataclass
class Source:
    path: Path
    options: ReadOptions
    rejected: list[Rejected] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    in_file_order: bool = False
    must_name_subject: bool = False  # the file's name is no stand-in for a patient

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.path}: {cause}")

    def not_a_recording(self, cause: str) -> InputError:
        return NotARecordingError(f"{self.path}: {cause}")

    def note(self, text: str) -> None:
        self.notes.append(f"{self.path.name}: {text}")

    def note_others(self, count: int, what: str) -> None:
        if count:
            self.note(f"left out {what}: {count:,}")

    def leave_out(self, frame: pl.DataFrame, where: pl.Expr, what: str) -> pl.DataFrame:
        """Count and drop rows that are sound but are not readings of a series."""
        kept = frame.remove(where)
        self.note_others(frame.height - kept.height, what)
        return kept

    def reject(self, frame: pl.DataFrame, where: pl.Expr, reason: str, detail: str) -> pl.DataFrame:
        """Record and drop rows that cannot be used."""
        unusable = frame.filter(where)
        if unusable.is_empty():
            return frame
        subjects = unusable.get_column("subject", default=pl.Series([None] * unusable.height))
        for row, subject in zip(unusable["row"], subjects, strict=True):
            self.reject_row(row, reason, detail, subject)
        return frame.remove(where)

    def reject_row(self, row: int, reason: str, detail: str, subject: str | None = None) -> None:
        self.rejected.append(
            Rejected(
                reason=reason, detail=detail, origin=self.path.name, offset=row, subject=subject
            )
        )


def as_draft(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(
        (pl.col(name) if name in frame.columns else pl.lit(None)).cast(dtype).alias(name)
        for name, dtype in DRAFT.items()
    ).select(list(DRAFT))
