"""The Faust worker: readings in, through the engine, messages and state out."""
