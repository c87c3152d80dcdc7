"""Fills the gaps in glucose and ICU vitals, and raises alerts on them."""
