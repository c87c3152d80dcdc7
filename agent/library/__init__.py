"""The Python library, which the commands on whole recordings call. `vitalmend` exports it."""
