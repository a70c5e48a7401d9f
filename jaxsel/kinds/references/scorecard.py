"""The models' scores on the items that have a reference."""

import numpy as np

from jaxsel.data.pool import as_plain, as_rows, has_label
from jaxsel.kinds.scorecard import Basis, Breakdown
from jaxsel.kinds.shared import bootstrap
from jaxsel.kinds.shared.label_scorecard import LabelScorecard
from jaxsel.kinds.shared.weighted_sample import Guess

_UNSEEN_ERRORS = 2  # times the most in the sample


class ReferenceScorecard(LabelScorecard):
    def leads(self, pair: list[int]) -> np.ndarray:
        amounts = as_plain(self.labels)
        return amounts[:, pair[0]] - amounts[:, pair[1]]

    def shown(self, row: int, pair: list[int]) -> tuple[str | None, list[str]]:
        amounts = as_plain(self.labels)[row, pair]
        if self.metric.is_error_rate:
            return self.answers[row], [f"Errors: {abs(amount):,.0f}" for amount in amounts]
        return self.answers[row], [f"Score: {amount:.1%}" for amount in amounts]

    def _by_group(self, basis: Basis, said: np.ndarray, given: np.ndarray) -> Breakdown | None:
        return None

    def _items(
        self, model: int, items: np.ndarray, labels: np.ndarray | None = None
    ) -> bootstrap.Items:
        outputs = self.metric.outputs(self.pool.take(items))[:, [model]]
        return bootstrap.Items(outputs, self.labels[items] if labels is None else labels)

    def _conceivable(self, model: int) -> bootstrap.Items:
        rows = np.ones((2, self.pool.predictions.shape[1] + 1))
        rows[0, :-1] = 0
        if self.metric.is_error_rate:
            seen = as_plain(self.labels)[self._measured]
            rows[1, :-1] = _UNSEEN_ERRORS * min(seen[:, model].min(), -1)
            rows[:, -1] = seen[:, -1].max(), seen[:, -1].mean()
        return self._items(model, np.zeros(2, int), as_rows(rows))

    def _guesses(self, voters: list[int]) -> list[Guess]:
        chances = np.full(len(self.labels), 1 / len(voters))
        return [Guess(self._if_right(voter), chances) for voter in voters]

    def _other_labels(self, items: np.ndarray, models: list[int]) -> list[np.ndarray]:
        return [self._if_right(model)[items] for model in models]

    def _doubt(self, said: np.ndarray, given: np.ndarray) -> np.ndarray:
        """By how much less the reference is like the outputs than they are like each other."""
        assert self.pool.likeness is not None
        usual = self.pool.likeness[has_label(self.labels), :, :-1].mean(axis=(1, 2))
        amounts, sizes = as_plain(given)[:, :-1], as_plain(given)[:, -1].clip(min=1)
        shortfall = usual - amounts.mean(axis=1)
        return (shortfall / (sizes if self.metric.is_error_rate else 1)).clip(0, 1)

    def _if_right(self, model: int) -> np.ndarray:
        """[N] The labels, if this model's outputs were the references."""
        assert self.pool.likeness is not None
        return as_rows(np.c_[self.pool.likeness[:, :, model], self.pool.likeness[:, model, -1]])
