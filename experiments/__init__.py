"""The thesis's tables and figures: our values beside the published ones."""
