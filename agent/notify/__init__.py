"""Turns alerts into messages that reach people."""
