"""Metrics on references.

A label is a row: the amount of each model's output, and then the size of the reference. As an
output is known by the first model that gave it, its score is a look-up in that row.
"""

from typing import Any, ClassVar

import numpy as np

from jaxsel.core.metric import Array, MeanMetric, Statistic, Totals
from jaxsel.data.pool import Pool, as_plain
from jaxsel.kinds.references import scorers


class TextMetric(MeanMetric):
    reads_texts = True
    scorer: ClassVar[type[scorers.Scorer]]

    def scores(self, outputs: Array, labels: Array) -> Array:
        rows = as_plain(labels)[..., 0, :]
        return rows.__array_namespace__().take_along_axis(rows, outputs.astype(int), axis=-1)

    def empty_totals(self, outputs_shape: tuple[int, ...], label_type: Any) -> Totals:
        return {key: np.zeros(outputs_shape[0]) for key in ("score", "items")}


class MeanScore(TextMetric):
    widest_gain = 1

    def gain_bounds(self, ours: np.ndarray, theirs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        differs = (ours != theirs).astype(float)
        return -differs, differs


class ErrorRate(TextMetric):
    """All errors over the size of all references. An output comes with its row of likenesses."""

    is_error_rate = True

    def outputs(self, pool: Pool) -> np.ndarray:
        assert pool.likeness is not None
        return np.dstack([pool.predictions.astype(np.float32), pool.likeness])

    def scores(self, outputs: Array, labels: Array) -> Array:
        return super().scores(outputs[..., 0], labels)

    def statistics(self, outputs: Array, labels: Array) -> dict[str, Statistic]:
        sizes = as_plain(labels)[..., -1]
        return {"score": Statistic(self.scores(outputs, labels)), "items": Statistic(sizes)}

    def gain_bounds(self, ours: np.ndarray, theirs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """By the triangle inequality, their errors differ by at most their own edit distance."""
        least = np.take_along_axis(theirs, 1 + ours[..., :1].astype(int), axis=-1)[..., 0]
        return least.astype(float), -least.astype(float)


class WordErrorRate(ErrorRate):
    name, title, scorer = "wer", "word error rate", scorers.WordErrors


class CharacterErrorRate(ErrorRate):
    name, title, scorer = "cer", "character error rate", scorers.CharacterErrors


class ChrF(MeanScore):
    name, title, scorer = "chrf", "chrF", scorers.ChrF


class ExactMatch(MeanScore):
    name, title, scorer = "exact_match", "exact match", scorers.ExactMatch


class TokenF1(MeanScore):
    name, title, scorer = "token_f1", "token F1", scorers.TokenF1


class SetF1(MeanScore):
    name, title, scorer = "set_f1", "set F1", scorers.SetF1
    reads_lists = True


class OwnScore(MeanScore):
    name, title, scorer = "score", "score", scorers.OwnScorer


BY_NAME: dict[str, type[TextMetric]] = {
    metric.name: metric
    for metric in (WordErrorRate, CharacterErrorRate, ChrF, ExactMatch, TokenF1, SetF1, OwnScore)
}
