"""The models' mean grades, which come from the forecast, and two models' grades side by side."""

import functools
import math

import numpy as np

from jaxsel.core.partition import Partition
from jaxsel.core.queries import output_queries
from jaxsel.core.status import Judging, Value
from jaxsel.data.pool import has_label
from jaxsel.kinds.grades.metric import MeanGrade
from jaxsel.kinds.scorecard import LEAST_DOUBT, Scorecard, Stakes
from jaxsel.kinds.shared.typed_numbers import quantity

_INFLATION = 1.5  # of the noise, since the model that leads after few repeats was probably lucky
_BORROWED = 4  # degrees of freedom that an estimate of the noise takes from a broader one


class GradeScorecard(Scorecard):
    takes_sample = False
    metric: MeanGrade

    def value(self, model: int, finals: np.ndarray | None = None) -> Value | None:
        grades, tail = self.metric.scaled(self._grades[:, model]), (1 - self.confidence) / 2
        count = int(has_label(grades).sum())
        if finals is None or not count:
            return None
        if count == len(grades) and self.metric.scope == "pool":
            return Value(estimate=self._on_scale(grades.sum(keepdims=True))[0], labels=count)
        sums = np.r_[finals[model].mean(), np.quantile(finals[model], [tail, 1 - tail])]
        estimate, low, high = self._on_scale(sums)
        return Value(estimate=estimate, low=low, high=high, labels=count, is_approximate=True)

    def figures(self, finals: np.ndarray) -> list[dict[str, float]]:
        return [{"mean_grade": mean} for mean in self._on_scale(finals.mean(axis=1))]

    def noise(self, luck: np.ndarray, items: Partition | None) -> np.ndarray | float:
        if not items:
            return 0
        half = np.random.default_rng(2).standard_normal((len(luck), luck.shape[1] // 2))
        return np.sqrt(_INFLATION * self._noise_variances(items))[:, None] * np.c_[half, -half]

    def _noise_variances(self, items: Partition) -> np.ndarray:
        """[K] Until repeats have been graded, all the spread of the grades passes for noise."""
        grades = np.ma.masked_invalid(self.metric.scaled(self._grades))
        by_item = grades[np.argsort(items.part_of, kind="stable")]
        by_item = by_item.reshape(len(items.names), -1, grades.shape[1])
        squares = np.square(by_item.anom(axis=1)).filled(0).sum(axis=(0, 1))
        freedom = (by_item.count(axis=1) - 1).clip(min=0).sum(axis=0)
        spread = (np.square(grades.anom(axis=0)).filled(0).sum() + 1 / 4) / (grades.count() + 1)
        pooled = (squares.sum() + _BORROWED * spread) / (freedom.sum() + _BORROWED)
        return len(grades) * (squares + _BORROWED * pooled) / (freedom + _BORROWED)

    def judging(self, models: list[str]) -> Judging | None:
        if self.pool.judge is None:
            return None
        from jaxsel.kinds.grades.judging import judging  # SciPy is slow to import

        return judging(self.pool.judge, self.metric.scaled(self._grades), models, self.confidence)

    def stakes(self, outputs: np.ndarray, model: int, rival: int) -> Stakes:
        """The model's own grades could be the lowest, and the rival's the highest."""
        rows = np.flatnonzero(outputs[:, model] != outputs[:, rival])
        cells = output_queries(outputs)[rows][:, [model, rival]].ravel()
        grades, worst = self.labels[cells], np.tile(self.metric.scale, len(rows))
        apart = np.nan_to_num(np.ptp(self.metric.scaled(grades).reshape(-1, 2), axis=1)).repeat(2)
        stakes = Stakes(cells, worst, abs(grades - worst), apart + LEAST_DOUBT)
        return Stakes(*(values[has_label(grades)] for values in stakes))

    def leads(self, pair: list[int]) -> np.ndarray:
        return self._grades[:, pair[0]] - self._grades[:, pair[1]]

    def shown(self, row: int, pair: list[int]) -> tuple[str | None, list[str]]:
        return None, [f"Grade {quantity(grade)}" for grade in self._grades[row, pair]]

    @functools.cached_property
    def _grades(self) -> np.ndarray:
        """[N, K] Those of each model's outputs."""
        return self.labels[output_queries(self.pool.predictions)]

    def _on_scale(self, sums: np.ndarray) -> list[float]:
        """The mean grades that these sums of shares amount to."""
        low, high = self.metric.scale
        means = np.interp(sums, [0, len(self.pool.predictions)], [low, high])
        return means.round(6 - math.floor(math.log10(high - low))).tolist()
