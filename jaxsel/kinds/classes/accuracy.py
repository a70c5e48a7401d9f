"""Accuracy: the share of items on which a model predicts the label."""

import numpy as np

from jaxsel.core.metric import Array, MeanMetric
from jaxsel.data.pool import MISSING, Pool


class Accuracy(MeanMetric):
    """An item without a prediction counts as an error."""

    name = "accuracy"
    resolution = 1
    widest_gain = 1

    def scores(self, outputs: Array, labels: Array) -> Array:
        return (outputs == labels).astype(np.int8)

    def gain_bounds(self, ours: Array, theirs: Array) -> tuple[Array, Array]:
        differ = ours != theirs
        they_can_win, we_can_win = differ & (theirs != MISSING), differ & (ours != MISSING)
        return -they_can_win.astype(np.int8), we_can_win.astype(np.int8)

    def informative(self, pool: Pool) -> np.ndarray:
        return pool.disagreeing  # as the bounds would give it, but in a third of the time
