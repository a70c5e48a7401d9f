"""Losses on numbers. A value is minus the loss, and a gap is a percentage of the best loss."""

import numpy as np

from jaxsel.core.metric import Array, MeanMetric, Metric, Statistic, Totals


class MeanAbsoluteError(MeanMetric):
    name = "mae"
    title = "mean absolute error"
    is_loss = True
    reads_numbers = True
    ignores_units = True

    def scores(self, outputs: Array, labels: Array) -> Array:
        return -abs(outputs - labels)

    def gain_bounds(self, ours: np.ndarray, theirs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return -abs(ours - theirs), abs(ours - theirs)


class RootMeanSquaredError(Metric):
    name = "rmse"
    title = "root mean squared error"
    why_no_test = "one label far enough out can reverse any lead. The metric mae has a test"
    is_loss = True
    reads_numbers = True
    ignores_units = True

    def statistics(self, outputs: Array, labels: Array) -> dict[str, Statistic]:
        return {"squares": Statistic((outputs - labels) ** 2), "items": Statistic(1)}

    def value(self, totals: Totals) -> Array:
        return -((totals["squares"].clip(min=1e-30) / totals["items"].clip(min=1)) ** 0.5)
