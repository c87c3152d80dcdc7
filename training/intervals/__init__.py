"""Trains and scores the model behind the burden intervals."""
