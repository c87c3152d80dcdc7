"""Live sources that are followed onto the input topic."""
