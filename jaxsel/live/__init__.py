"""A real selection: labels come from people, over days, and are kept in one file."""
