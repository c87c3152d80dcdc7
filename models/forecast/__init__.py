"""The glucose forecaster: the next hour, and the chance of a low."""
