"""Trains and evaluates the gap filler."""
