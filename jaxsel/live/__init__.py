"""A real selection: labels come from people, over days, and are kept in one file."""

USUAL_BATCH = 50
"""The items that `jaxsel ask` writes by default."""
