"""A stream's stored points: the log, its cadence, its sources and their copies."""
