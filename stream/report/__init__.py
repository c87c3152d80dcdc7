"""Burden over whole recordings: the figures, and the forms in which they are shown."""
