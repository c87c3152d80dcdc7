"""Settings, from flags, variables and a TOML file."""
