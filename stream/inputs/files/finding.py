"""The files that a path stands for: itself, those in a folder, or those in an archive."""

import gzip
import io
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, cast

from vitalmend.stream.readings import InputError

MAX_UNPACKED_BYTES = 1024**3  # of one archive or workbook
MAX_STREAMED_BYTES = 32 * 1024**3  # of XML, which is never held in memory
MAX_MEMBERS = 10_000
STANDARD_INPUT = Path("-")

_SUFFIXES = {
    *(".csv", ".tsv", ".txt", ".parquet", ".pq", ".xlsx", ".xlsm", ".xls", ".ods"),
    *(".json", ".jsonl", ".ndjson", ".xml", ".hl7", ".er7", ".mllp", ".hea", ".zip", ".gz"),
}
_ADVICE = {
    ".numbers": "a Numbers document: export it as CSV or for Excel",
    ".pdf": "a PDF report: export the readings as CSV",
    **dict.fromkeys(
        (".7z", ".rar", ".tar", ".tgz", ".bz2", ".xz", ".zst"), "an archive: unpack it"
    ),
}
# What macOS adds to a zip, and the parts of an Apple Health export that are not its records.
_IGNORED_FOLDERS = {"__MACOSX", "clinical-records", "electrocardiograms", "workout-routes"}
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_DAMAGE = (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, UnicodeError)


@dataclass(frozen=True)
class File:
    path: Path  # that of a member runs through its archive, as in anna.zip/cgm_data_1.csv
    opener: Callable[[], IO[bytes]]
    was_named: bool  # by the user, who might instead have named its folder or archive

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        try:
            with self.opener() as stream:
                yield stream
        except _DAMAGE:
            raise InputError(f"{self.path}: the archive is damaged or cut short") from None
        except OSError as error:
            raise InputError(f"{self.path}: {error.strerror or 'cannot be read'}") from error

    def start(self, size: int = 4) -> bytes:
        with self.open() as stream:
            return stream.read(size)


def files_under(paths: Sequence[Path], notes: list[str]) -> Iterator[File]:
    """Each file once, with archives unpacked. `notes` gains those that are passed over."""
    if STANDARD_INPUT in paths:
        data = sys.stdin.buffer.read()
        yield from _unpacked(File(Path("stdin"), partial(io.BytesIO, data), True), notes)
    seen = set()
    for path, was_named in _on_disk([path for path in paths if path != STANDARD_INPUT]).items():
        if _may_be_recording(path, was_named, notes) and (real := path.resolve()) not in seen:
            seen.add(real)
            yield from _unpacked(File(path, _opener(path, was_named), was_named), notes)


def _opener(path: Path, was_named: bool) -> Callable[[], IO[bytes]]:
    if was_named and not path.is_file():  # a pipe can be read only once
        return partial(io.BytesIO, path.read_bytes())
    return lambda: path.open("rb")


def _on_disk(paths: Sequence[Path]) -> dict[Path, bool]:
    files: dict[Path, bool] = {}
    for path in paths:
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
        if not path.is_dir():
            files[path] = True
            continue
        for file in sorted(path.rglob("*")):
            if file.is_file() and not _is_hidden(file.relative_to(path).parts):
                files.setdefault(file, False)
    if any(file.suffix in (".hea", ".dat") for file in files):
        from vitalmend.stream.inputs.files.wfdb_records import one_per_record

        return one_per_record(files)
    return files


def _is_hidden(parts: Sequence[str]) -> bool:
    """Excel keeps a file whose name starts with ~$ beside a workbook that is open."""
    return any(part.startswith((".", "~$")) or part in _IGNORED_FOLDERS for part in parts)


def _may_be_recording(path: Path, was_named: bool, notes: list[str]) -> bool:
    suffix = path.suffix.lower()
    if was_named and suffix in _ADVICE:
        raise InputError(f"{path}: this is {_ADVICE[suffix]}")
    if not was_named and suffix not in _SUFFIXES:
        notes.append(f"passed over {path}: {_ADVICE.get(suffix, 'not a recording')}")
    return was_named or suffix in _SUFFIXES


def _unpacked(file: File, notes: list[str]) -> Iterator[File]:
    start = file.start()
    if start.startswith(b"\x1f\x8b"):
        yield _gunzipped(file)
    elif start in (b"PK\x03\x04", b"PK\x05\x06"):
        with file.open() as stream, _zip(file, stream) as archive:
            if _is_workbook(archive):
                yield file
            else:
                yield from _members(file, archive, notes)
    else:
        yield file


def _gunzipped(file: File) -> File:
    with file.open() as stream, gzip.open(stream) as packed:
        size = 0  # counted first, so that a file over the limit is never held in memory
        while chunk := packed.read(1024**2):
            check_size(file, size := size + len(chunk))
        stream.seek(0)
        data = stream.read()
    path = file.path.with_suffix("") if file.path.suffix.lower() == ".gz" else file.path
    if path.suffix.lower() == ".tar":
        raise InputError(f"{file.path}: this is {_ADVICE['.tar']}")
    return replace(file, path=path, opener=lambda: cast(IO[bytes], gzip.open(io.BytesIO(data))))


def _zip(file: File, stream: IO[bytes]) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(stream)
    except NotImplementedError:
        raise InputError(f"{file.path}: this is {_ADVICE['.tar']}") from None


def _is_workbook(archive: zipfile.ZipFile) -> bool:
    return not _WORKBOOK_PARTS.isdisjoint(archive.namelist())


def _members(file: File, archive: zipfile.ZipFile, notes: list[str]) -> Iterator[File]:
    """Nothing is written to disk, and `zipfile` reads no more of a member than its stated size."""
    if len(archive.filelist) > MAX_MEMBERS:
        raise InputError(f"{file.path}: an archive may hold {MAX_MEMBERS:,} files: unpack it")
    members = []
    size = streamed = 0
    for member in sorted(archive.infolist(), key=lambda member: member.filename):
        parts = PurePosixPath(member.filename.replace("\\", "/").lstrip("/")).parts
        path = file.path.joinpath(*parts)
        if member.is_dir() or _is_hidden(parts) or not _may_be_recording(path, False, notes):
            continue
        if not file.was_named and _lies_unpacked(file.path, parts, member.file_size):
            continue
        if path.suffix.lower() in (".zip", ".gz", ".hea"):
            raise InputError(f"{path}: this cannot be read inside an archive: unpack {file.path}")
        if path.suffix.lower() == ".xml":
            check_size(file, streamed := streamed + member.file_size, is_streamed=True)
        else:
            check_size(file, size := size + member.file_size)
        members.append(File(path, partial(open_member, file, archive, member), False))
    yield from members


def _lies_unpacked(archive: Path, parts: Sequence[str], size: int) -> bool:
    """Whether the folder that is being read has this member outside the archive too."""
    copies = (folder.joinpath(*parts) for folder in (archive.parent, archive.with_suffix("")))
    return any(copy.is_file() and copy.stat().st_size == size for copy in copies)


def open_member(file: File, archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    try:
        return archive.open(member)
    except RuntimeError:  # also for a method of compression that Python lacks
        cause = "the archive needs a password, or a program of its own: unpack it"
        raise InputError(f"{file.path}: {cause}") from None


def check_size(file: File, size: int, is_streamed: bool = False) -> None:
    limit = MAX_STREAMED_BYTES if is_streamed else MAX_UNPACKED_BYTES
    if size > limit:
        raise InputError(
            f"{file.path}: it unpacks to more than the limit of {limit / 1024**3:g} GiB: "
            "unpack it yourself, or save its sheets as CSV"
        )
