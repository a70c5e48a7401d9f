"""How the models do on the labelled items, class by class."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from jaxsel.core.status import Accuracy
from jaxsel.data.pool import MISSING, has_label, only
from jaxsel.kinds.scorecard import Basis, Breakdown, Row
from jaxsel.kinds.shared import bootstrap
from jaxsel.kinds.shared.label_scorecard import Group, LabelScorecard
from jaxsel.kinds.shared.weighted_sample import Guess

_CONCEIVABLE = 1000  # items among which the best and the worst unseen one are sought
_MOST_CLASSES = 12


class ClassScorecard(LabelScorecard):
    def accuracy(self, model: int) -> Accuracy | None:
        """Clopper and Pearson's interval, widened to cover any answers that are still missing."""
        items = self.answered
        if not items.size:
            return None
        from jaxsel.core.intervals import clopper_pearson  # SciPy is slow to import

        is_right = self.pool.predictions[:, model] == self.labels
        right, unanswered = int(is_right[items].sum()), len(self.sampled) - len(items)
        low, high = clopper_pearson(right, len(items) - right, self._tail(model), unanswered)
        return Accuracy(
            estimate=float(is_right[self._balanced].mean().clip(low, high)),
            low=low,
            high=high,
            labels=len(items),
            unanswered=unanswered,
        )

    def leads(self, pair: list[int]) -> np.ndarray:
        merits = (self.pool.predictions[:, pair] == self.labels[:, None]).astype(float)
        if "probabilities" in self.metric.needs:
            merits = self._chances_of_truth(np.arange(len(merits))[:, None], pair)
        return only(merits[:, 0] - merits[:, 1], has_label(self.labels))

    def shown(self, row: int, pair: list[int]) -> tuple[str | None, list[str]]:
        names = [*self.classes, "no answer"]  # MISSING finds the last
        said = [names[number] for number in self.pool.predictions[row, pair]]
        if "probabilities" in self.metric.needs:
            chances = zip(said, self._chances_of_truth(row, pair), strict=True)
            said = [f"{name} ({chance:.0%} for the truth)" for name, chance in chances]
        return names[self.labels[row]], said

    def varied(self, rows: np.ndarray) -> np.ndarray:
        firsts = rows[np.sort(np.unique(self.labels[rows], return_index=True)[1])]
        return np.r_[firsts, rows[~np.isin(rows, firsts)]]

    def _guesses(self, voters: list[int]) -> list[Guess]:
        if self.pool.probabilities is None or self.pool.num_classes > _MOST_CLASSES:
            return super()._guesses(voters)
        chances = self.pool.probabilities[:, voters].mean(axis=1, dtype=float).T
        return [Guess(np.full(len(each), label), each) for label, each in enumerate(chances)]

    def _chances_of_truth(self, rows: Any, pair: list[int]) -> np.ndarray:
        assert self.pool.probabilities is not None
        return self.pool.probabilities[rows, pair, self.labels[rows]].astype(float)

    def _conceivable(self, model: int) -> bootstrap.Items:
        said, rng = self.pool.predictions[:, model], np.random.default_rng(0)
        # One item of each predicted class comes first, so that a rare class is among them.
        _, firsts = np.unique(said, return_index=True)
        items = np.r_[firsts, rng.integers(len(said), size=_CONCEIVABLE)]
        any_class = rng.integers(self.pool.num_classes, size=len(items))
        return self._items(model, np.r_[items, items], np.r_[said[items].clip(min=0), any_class])

    def _doubt(self, said: np.ndarray, given: np.ndarray) -> np.ndarray:
        return ((said != given[:, None]) & (said != MISSING)).mean(axis=1)

    def _by_group(self, basis: Basis, said: np.ndarray, given: np.ndarray) -> Breakdown:
        rows = []
        for name, inside in _by_class(given, self.classes):
            size, hits = int(inside.sum()), (said == given[:, None])[inside].sum(axis=0)
            texts = [f"{n:,}" if basis == "picked" else f"{n:,} ({n / size:.0%})" for n in hits]
            rows.append(Row(name, size, texts))
        return Breakdown(basis, len(given), rows, "class", "True class", "Predicted right")


def _by_class(labels: np.ndarray, classes: Sequence[str]) -> Iterator[Group]:
    """The most frequent classes, and all others as one."""
    counts = np.bincount(labels)
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    shown = order if len(order) <= _MOST_CLASSES else order[: _MOST_CLASSES - 1]
    yield from ((classes[label], labels == label) for label in shown)
    if rest := len(order) - len(shown):
        yield f"{rest:,} other classes", ~np.isin(labels, shown)
