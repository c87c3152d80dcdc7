from zoneinfo import ZoneInfo

import pytest

from vitalmend.stream.inputs.files import ReadOptions, read_files
from vitalmend.stream.readings import Reading


class AnyReason:
    def __contains__(self, reason):
        return True


class Result:
    def __init__(self, recording):
        self.recording = recording
        self.played = [arrival.reading for batch in recording.batches() for arrival in batch]
        self.readings = [item for item in self.played if isinstance(item, Reading)]
        self.times = [reading.time.isoformat() for reading in self.readings]
        self.values = [reading.value for reading in self.readings]
        self.subjects = [reading.subject for reading in self.readings]
        self.units = {reading.unit for reading in self.readings}
        self.skipped = [(rejected.offset, rejected.reason) for rejected in recording.rejected]
        self.notes = "\n".join(recording.notes)


@pytest.fixture
def read_paths():
    """Unless `strict`, a file is read however many of its rows are unusable."""

    def read(*paths, tz=None, strict=False, **options):
        options = ReadOptions(zone=tz and ZoneInfo(tz), **options)
        return Result(read_files(paths, options, () if strict else AnyReason()))

    return read


@pytest.fixture
def read(tmp_path, read_paths):
    """Save text or bytes as a file, and read it."""

    def save_and_read(content, name="export.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_paths(path, **options)

    return save_and_read
