"""`vitalmend serve`: the whole agent in one process, on a store of its own."""
