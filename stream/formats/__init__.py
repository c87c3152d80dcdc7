"""Reads recordings from files, whatever their format. Each format's module loads on first use."""

from stream.formats.files import FileRecording, read_files
from stream.formats.options import ReadOptions

__all__ = ["FileRecording", "ReadOptions", "read_files"]
