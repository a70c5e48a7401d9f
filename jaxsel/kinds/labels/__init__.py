"""What the kinds share in which an item has one true label."""
