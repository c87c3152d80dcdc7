"""The Kafka transport: clients, topics, the state log and the embedded broker."""
