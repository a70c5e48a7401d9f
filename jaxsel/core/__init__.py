"""The types that every kind of answer shares. Nothing here reads or writes a file."""
