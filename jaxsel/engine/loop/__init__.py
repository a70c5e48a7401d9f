"""The part of a simulation that is compiled."""
