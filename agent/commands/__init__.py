"""One module per `vitalmend` command, each exposing `command`."""
