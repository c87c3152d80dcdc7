"""Trains and evaluates TER."""
