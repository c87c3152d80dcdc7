"""The host of an engine: it takes input from a source, and gives each step to a sink."""
