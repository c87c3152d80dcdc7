"""Readings from files and messages, in the forms that users have."""
