"""Simulates labelling, on pools drawn from a collection whose labels are known."""
