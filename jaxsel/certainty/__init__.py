"""Two guarantees about a candidate model, which hold whatever strategy picked the items.

Both speak of this pool alone, and take the labels as right. The tolerance is in items.
"""
