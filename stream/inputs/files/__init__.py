"""Reads recordings from files, whatever their format."""

from vitalmend.stream.inputs.files.files import FileRecording, read_files, read_in_groups
from vitalmend.stream.inputs.files.options import ReadOptions
from vitalmend.stream.inputs.files.usability import SENDERS_FAULTS

__all__ = ["SENDERS_FAULTS", "FileRecording", "ReadOptions", "read_files", "read_in_groups"]
