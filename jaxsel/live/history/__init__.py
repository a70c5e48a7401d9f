"""The file of a selection, and the state that its events add up to."""
