"""Readings, histories and the engine. No Kafka, no wall clock, no torch."""
