"""Two guarantees about a candidate model, which hold whatever strategy picked the items.

Both speak of this pool alone, and take the labels as right. They know nothing of predictions and
classes: they work on the candidate's gains over its rivals. Leads are in items, as a claim's
tolerance is.
"""
