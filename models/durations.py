"""Lengths of time in milliseconds. It imports nothing, so that light commands can use it."""

MINUTE_MS = 60_000
HOUR_MS = 60 * MINUTE_MS
DAY_MS = 24 * HOUR_MS
