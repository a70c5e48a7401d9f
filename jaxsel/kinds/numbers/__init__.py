"""Numbers: an item has one true number, which scores every model."""
