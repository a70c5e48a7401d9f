"""References: an item has one right text, against which every model's output is scored."""
