"""Classes: an item has one true class, which scores every model."""
