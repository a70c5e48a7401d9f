"""Losses on classes. A score is minus the loss, and a gap is a percentage of the best loss."""

import numpy as np

from jaxsel.core.metric import Array, MeanMetric
from jaxsel.core.ranges import Range
from jaxsel.data.pool import Pool

_LEAST_PROBABILITY = np.finfo(float).eps  # as in scikit-learn


class Cost(MeanMetric):
    """The mean cost of the predictions. No prediction costs as much as the worst one."""

    name = "cost"
    title = "mean cost"
    takes = ("costs",)
    is_loss = True

    def scores(self, outputs: Array, labels: Array) -> Array:
        return -outputs.__array_namespace__().asarray(self._table)[labels, outputs]

    def gain_bounds(self, ours: np.ndarray, theirs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        savings = self._table[:, None, :] - self._table[:, :, None]  # [true, ours, theirs]
        return savings.min(axis=0)[ours, theirs], savings.max(axis=0)[ours, theirs]

    def score_bounds(self, outputs: np.ndarray) -> Range:
        return -Range(self._table.min(axis=0)[outputs], self._table.max(axis=0)[outputs])

    @property
    def _table(self) -> np.ndarray:
        """[C, C + 1] By true and predicted class. MISSING finds the last column."""
        costs = np.array(self.cost_matrix, float)
        return np.column_stack([costs, costs.max(axis=1)])


class LogLoss(MeanMetric):
    """Minus the mean logarithm of the probability that a model gave the label."""

    name = "log_loss"
    title = "log loss"
    needs = ("probabilities",)
    is_loss = True

    def outputs(self, pool: Pool) -> np.ndarray:
        """[N, K, C] The logarithms."""
        assert pool.probabilities is not None
        return np.log(pool.probabilities.astype(float).clip(_LEAST_PROBABILITY, 1))

    def scores(self, outputs: Array, labels: Array) -> Array:
        xp = (labels if isinstance(outputs, np.ndarray) else outputs).__array_namespace__()
        logs, classes = xp.broadcast_arrays(outputs, labels[..., None])
        return xp.take_along_axis(logs, classes[..., :1], axis=-1)[..., 0]

    def gain_bounds(self, ours: np.ndarray, theirs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return (ours - theirs).min(axis=-1), (ours - theirs).max(axis=-1)

    def score_bounds(self, outputs: np.ndarray) -> Range:
        return Range(outputs.min(axis=-1), outputs.max(axis=-1))
