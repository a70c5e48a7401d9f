"""Metrics about one positive class, which every other class is set against."""

import numpy as np

from jaxsel.core.metric import Array, RatioMetric, Statistic, Tally, Totals, lead_in_separation
from jaxsel.core.ranges import Range
from jaxsel.data.pool import Pool


class F1(RatioMetric):
    """Twice the true positives, over the predicted positives plus the positives."""

    name = "f1"
    title = "F1"
    takes = ("positive",)

    def statistics(self, outputs: Array, labels: Array) -> dict[str, Statistic]:
        says_so, is_so = outputs == self.positive, labels == self.positive
        return {
            "hits": Statistic(says_so & is_so),
            "predicted": Statistic(says_so),
            "positives": Statistic(is_so),
        }

    def value(self, totals: Totals) -> Array:
        return 2 * totals["hits"] / (totals["predicted"] + totals["positives"]).clip(min=1)

    def lead(self, tally: Tally) -> Range:
        """It is (2·won − own F1·surplus) / (the rival's predicted positives + positives)."""

        def own_f1(found: float, missed: float) -> float:
            return 2 * found / max(tally.called + found + missed, 1)

        found, missed = tally.found, tally.missed
        own = Range(own_f1(found.least, missed.most), own_f1(found.most, missed.least))
        rivals_count = found + missed + (tally.called - tally.surplus)
        return (tally.won * 2 - own * tally.surplus) / rivals_count.clip(least=1)


class RocAuc(RatioMetric):
    """The chance that a positive item scores above a negative one, with ties counting half.

    With each score replaced by its quantile in the pool, that is one half, plus the positives'
    mean quantile, less the negatives'. The quantiles need no labels, so the sums add up.
    """

    name = "roc_auc"
    title = "ROC AUC"
    takes = ("positive",)
    needs = ("probabilities",)
    reads_ranks = True

    def outputs(self, pool: Pool) -> np.ndarray:
        from scipy.stats import rankdata  # which is slow to import

        assert pool.probabilities is not None
        scores = pool.probabilities[:, :, self.positive].astype(float)
        return (rankdata(scores, axis=0) - 0.5) / len(scores) - 0.5

    def statistics(self, outputs: Array, labels: Array) -> dict[str, Statistic]:
        is_positive = labels == self.positive
        return {
            "positives": Statistic(is_positive),
            "negatives": Statistic(~is_positive),
            "of_positives": Statistic(outputs * is_positive),
            "of_negatives": Statistic(outputs * ~is_positive),
        }

    def value(self, totals: Totals) -> Array:
        positives, negatives = totals["positives"].clip(min=1), totals["negatives"].clip(min=1)
        return 0.5 + totals["of_positives"] / positives - totals["of_negatives"] / negatives

    def weights(self, outputs: np.ndarray) -> np.ndarray:
        return outputs

    def lead(self, tally: Tally) -> Range:
        return lead_in_separation(tally)
