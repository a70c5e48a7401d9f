"""From checked columns and arrays to a collection."""
