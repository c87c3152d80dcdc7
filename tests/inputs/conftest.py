from zoneinfo import ZoneInfo

import pytest

from vitalmend.stream.inputs.files import ReadOptions, read_files


class Result:
    def __init__(self, recording):
        self.recording = recording
        self.readings = [arrival.reading for batch in recording.batches() for arrival in batch]
        self.times = [reading.time.isoformat() for reading in self.readings]
        self.values = [reading.value for reading in self.readings]
        self.subjects = [reading.subject for reading in self.readings]
        self.units = {reading.unit for reading in self.readings}
        self.skipped = [(rejected.offset, rejected.reason) for rejected in recording.rejected]
        self.notes = "\n".join(recording.notes)


@pytest.fixture
def read_paths():
    def read(*paths, tz=None, **options):
        return Result(read_files(paths, ReadOptions(zone=tz and ZoneInfo(tz), **options)))

    return read


@pytest.fixture
def read(tmp_path, read_paths):
    """Save text or bytes as a file, and read it."""

    def save_and_read(content, name="export.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_paths(path, **options)

    return save_and_read
