"""Preferences: a vote says which of two outputs on one item is better."""
