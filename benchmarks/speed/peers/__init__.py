"""What a user would assemble instead. Each calls our engine, so all give the same output."""
