"""Live sources of readings. Each works into the store of `serve`, and onto Kafka."""
