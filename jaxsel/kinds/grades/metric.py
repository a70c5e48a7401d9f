"""The mean grade, where every output is graded on its own and no item has one true label."""

import dataclasses

import numpy as np

from jaxsel.core.metric import Array, Metric, Statistic, Totals
from jaxsel.data.pool import Pool


@dataclasses.dataclass(frozen=True)
class MeanGrade(Metric):
    """An item's "label" is the row [K] of its outputs' grades, as shares of the scale."""

    name = "grade"
    title = "mean grade"
    own_gap_sign = "% of the scale"
    widest_gain = 1

    scale: tuple[float, float] = (0, 1)

    def scaled(self, answers: np.ndarray) -> np.ndarray:
        """From the user's scale to the range from 0 to 1."""
        low, high = self.scale
        return (answers - low) / (high - low)

    def informative(self, pool: Pool) -> np.ndarray:
        return (pool.is_first & pool.disagreeing[:, None]).ravel()

    def statistics(self, outputs: Array, labels: Array) -> dict[str, Statistic]:
        return {"score": Statistic(labels[..., 0, :]), "items": Statistic(1)}

    def value(self, totals: Totals) -> Array:
        return totals["score"] / totals["items"].clip(min=1)
