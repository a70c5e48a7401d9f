"""Certain: what holds for any labels of the remaining items, and so follows from counting."""

from jaxsel.core.metric import Array
from jaxsel.core.ranges import Range


class FinalLead(Range):
    """[K] The range in which the candidate's lead over each model will end, in items."""

    def is_certain(self, tolerance: Array | float) -> Array:
        """Whether no model can finish more than the tolerance ahead of the candidate."""
        return cannot_win(self.least, tolerance).all()

    def is_refuted(self, tolerance: Array | float) -> Array:
        """Whether some model must finish more than the tolerance ahead of the candidate."""
        return ~cannot_win(self.most, tolerance).all()

    @property
    def is_tied(self) -> Array:
        """[K] Whether a model must finish exactly level with the candidate."""
        return (self.least == 0) & (self.most == 0)


def cannot_win(least_lead: Array, tolerance: Array | float) -> Array:
    """[K] Whether a rival can no longer finish more than the tolerance ahead."""
    return least_lead + tolerance >= 0
