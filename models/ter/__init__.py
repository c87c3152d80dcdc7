"""TER: up to seven days of glucose as one vector."""
