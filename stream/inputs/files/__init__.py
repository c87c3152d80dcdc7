"""Reads recordings from files, whatever their format. Each format's module loads on first use."""

from vitalmend.stream.inputs.files.files import FileRecording, read_files
from vitalmend.stream.inputs.files.options import ReadOptions

__all__ = ["FileRecording", "ReadOptions", "read_files"]
