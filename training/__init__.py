"""Data sets, trainers, export and evaluation."""
