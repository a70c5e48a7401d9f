"""Two guarantees about a candidate model, which hold whatever strategy picked the items.

Both take the labels as right, and only a confirmation can speak of more than the pool. They know
nothing of predictions and classes: they work on the candidate's gains over its rivals. Leads are in
items, as a claim's tolerance is.
"""
