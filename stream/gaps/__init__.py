"""Where readings are absent, whether to fill them, and the calls of the models."""
