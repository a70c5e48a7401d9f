"""From the answers to a verdict, and to the next queries."""
