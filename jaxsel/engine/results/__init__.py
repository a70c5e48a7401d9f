"""What a simulation found, and how strategies are compared on that."""
