"""The smaller files that go to and from people: batches, answers, costs and prices."""
