"""Trains and scores the glucose forecaster."""
