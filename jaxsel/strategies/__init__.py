"""Ways to choose the next item to label, as pure JAX functions."""
