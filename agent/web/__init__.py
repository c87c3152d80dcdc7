"""The worker's HTTP side: the live page, health, readiness and metrics."""
