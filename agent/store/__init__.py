"""The store of `serve`: state, messages and pending notifications in one SQLite file."""
