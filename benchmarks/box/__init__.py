"""Measurements of `vitalmend serve`, on real processes. Run each with `python -m`."""
