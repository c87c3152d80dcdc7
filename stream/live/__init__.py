"""The engine: readings and the time go in, messages come out."""
