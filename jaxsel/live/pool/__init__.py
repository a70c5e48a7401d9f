"""The items and models of a selection: at its start, and when they change."""
