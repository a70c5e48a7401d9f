"""A selection whose answers come from a function."""
