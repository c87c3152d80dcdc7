"""The demo: a broker, an agent, a feed and a subscriber in one process."""
