"""Whole recordings, as arrays."""
