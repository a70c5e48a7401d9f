"""How far the models are off on the labelled items, in each range of the true value."""

import functools
from collections.abc import Iterator

import numpy as np

from jaxsel.kinds.scorecard import Basis, Breakdown, Row
from jaxsel.kinds.shared import bootstrap
from jaxsel.kinds.shared.label_scorecard import Group, LabelScorecard
from jaxsel.kinds.shared.typed_numbers import quantity

_UNSEEN_ERROR = 2  # times the largest in the sample
_RANGES = 4


class NumberScorecard(LabelScorecard):
    def leads(self, pair: list[int]) -> np.ndarray:
        errors = abs(self.pool.predictions[:, pair] - self.labels[:, None])
        return errors[:, 1] - errors[:, 0]

    def shown(self, row: int, pair: list[int]) -> tuple[str | None, list[str]]:
        return quantity(self.labels[row]), list(map(quantity, self.pool.predictions[row, pair]))

    def _conceivable(self, model: int) -> bootstrap.Items:
        """Errors have no bound. Where the model strays from the others, it may be that far off."""
        said = self.pool.predictions[:, model]
        seen = abs(said - self.labels)[self._measured].max()
        error = max(_UNSEEN_ERROR * seen, abs(said - self._consensus).max())
        return self._items(model, np.zeros(2, int), said[0] + np.array([0, error]))

    @functools.cached_property
    def _consensus(self) -> np.ndarray:
        return np.median(self.pool.predictions, axis=1)

    def _doubt(self, said: np.ndarray, given: np.ndarray) -> np.ndarray:
        misses = abs(given - np.median(said, axis=1))
        return misses / (misses + said.std(axis=1)).clip(min=1e-30)

    def _by_group(self, basis: Basis, said: np.ndarray, given: np.ndarray) -> Breakdown:
        rows = []
        for name, inside in _by_range(given):
            errors = abs(said - given[:, None])[inside]
            wins = [f"{times:,}" for times in (errors < errors[:, ::-1]).sum(axis=0)]
            texts = wins if basis == "picked" else list(map(quantity, errors.mean(axis=0)))
            rows.append(Row(name, len(errors), texts))
        result = "Times closer" if basis == "picked" else "Mean absolute error"
        return Breakdown(basis, len(given), rows, "range of the true value", "True value", result)


def _by_range(labels: np.ndarray) -> Iterator[Group]:
    """Ranges with about equally many items. Equal labels stay together."""
    place = np.searchsorted(np.quantile(labels, np.arange(1, _RANGES) / _RANGES), labels)
    for inside in (place == number for number in np.unique(place)):
        low, high = quantity(labels[inside].min()), quantity(labels[inside].max())
        yield (low if low == high else f"{low} to {high}"), inside
