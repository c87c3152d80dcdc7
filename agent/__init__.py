"""The command line, the settings and the Kafka worker."""
