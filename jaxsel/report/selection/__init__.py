"""A selection in words, as a page and as a table."""
