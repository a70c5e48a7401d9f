"""Questions on their way out, and answers on their way in."""
