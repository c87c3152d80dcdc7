"""One file being read, and the account of what was left out of it."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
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
    "arrived": pl.Datetime("us"),  # as written
    "arrived_offset": pl.Int16,
    "fault": pl.String,  # why the row has no value, if a reading was lost
    "device": pl.String,  # with `ticks`, a clock that never steps back
    "ticks": pl.Float64,
}


class NotARecordingError(InputError):
    """The file holds something else. In a folder, it is passed over."""


class OtherPartError(NotARecordingError):
    """A part of an export that is known not to be the sensor's. It is always passed over."""


@dataclass(eq=False)
class Source:
    path: Path
    options: ReadOptions
    sheet: str | None = None  # in a workbook that has several
    rejected: list[Rejected] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    others: Counter[str] = field(default_factory=Counter)  # sound rows that are no readings
    in_file_order: bool = False
    must_name_subject: bool = False  # the file's name is no stand-in for a patient
    is_named_by_vendor: bool = False  # as everyone's is, so its folder's name stands in
    is_from_sensor: bool = False  # its layout shows that it holds no fingersticks
    preamble: str = ""  # a table's lines before its header; never to be shown
    unread_glucose_rows: int = 0  # in a table that mentions glucose and was not understood

    @property
    def origin(self) -> str:
        return self.path.name + (f"[{self.sheet}]" if self.sheet else "")

    @property
    def title(self) -> Path:
        return Path(f"{self.path}[{self.sheet}]") if self.sheet else self.path

    def unrecorded(self) -> "Source":
        """A copy for reading rows a second time, so that nothing is counted twice."""
        return replace(self, rejected=[], notes=[], others=Counter())

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.title}: {cause}")

    def not_a_recording(self, cause: str) -> InputError:
        return NotARecordingError(f"{self.title}: {cause}")

    def note(self, text: str) -> None:
        self.notes.append(text)

    def all_notes(self) -> list[str]:
        left_out = (f"left out {what}: {count:,}" for what, count in self.others.items() if count)
        return [f"{self.origin}: {text}" for text in (*dict.fromkeys(self.notes), *left_out)]

    def note_others(self, count: int, what: str) -> None:
        self.others[what] += count

    def leave_out(self, frame: pl.DataFrame, where: pl.Expr, what: str) -> pl.DataFrame:
        """Count and drop rows that are sound but are not readings of a series."""
        kept = frame.remove(where)
        self.note_others(frame.height - kept.height, what)
        return kept

    def reject(self, frame: pl.DataFrame, where: pl.Expr, reason: str, detail: str) -> pl.DataFrame:
        """Record and drop rows that cannot be used."""
        return frame.remove(where) if self._record(frame, where, reason, detail) else frame

    def fault(self, frame: pl.DataFrame, where: pl.Expr, reason: str, detail: str) -> pl.DataFrame:
        """Record rows whose value cannot be used. They stay, to raise `data_fault` in a replay."""
        if not self._record(frame, where, reason, detail):
            return frame
        earlier = pl.col("fault") if "fault" in frame.columns else pl.lit(None, pl.String)
        frame = frame.with_columns(fault=earlier.fill_null(pl.when(where).then(pl.lit(detail))))
        if "value" not in frame.columns:
            return frame
        return frame.with_columns(pl.when(pl.col("fault").is_null()).then("value"))

    def reject_surplus(self, cells: pl.DataFrame) -> pl.DataFrame:
        """A decimal comma among separating commas would otherwise turn 5,6 into 5."""
        if "surplus" not in cells.columns:
            return cells
        detail = "the row has more cells than the header: quote any cell that holds the separator"
        return self.reject(cells, pl.col("surplus").is_not_null(), "malformed", detail)

    def _record(self, frame: pl.DataFrame, where: pl.Expr, reason: str, detail: str) -> bool:
        unusable = frame.filter(where)
        if unusable.is_empty():
            return False
        if "fault" in frame.columns:  # those are recorded already
            unusable = unusable.filter(pl.col("fault").is_null())
        subjects = unusable.get_column("subject", default=pl.Series([None] * unusable.height))
        for row, subject in zip(unusable["row"], subjects, strict=True):
            self.reject_row(row, reason, detail, subject)
        return True

    def reject_row(self, row: int, reason: str, detail: str, subject: str | None = None) -> None:
        self.rejected.append(
            Rejected(reason=reason, detail=detail, origin=self.origin, offset=row, subject=subject)
        )


def as_draft(frame: pl.DataFrame) -> pl.DataFrame:
    present = set(frame.columns)
    return frame.select(
        pl.col(name).cast(dtype) if name in present else pl.lit(None, dtype).alias(name)
        for name, dtype in DRAFT.items()
    )


@dataclass(frozen=True)
class Folded:
    """A table of several people that is not yet a draft, which would take far more memory."""

    slices: Iterable[pl.DataFrame]  # of its rows, with `row` and `subject`
    draft_of: Callable[[pl.DataFrame, Source], pl.DataFrame]  # of some subjects' rows
    values_per_row: int = 1


Content = pl.DataFrame | Folded
