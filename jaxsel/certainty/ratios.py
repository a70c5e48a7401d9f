"""Evidence under a metric that divides by the number of positives, which is unknown.

An item's sign is 1 if its label is positive, and else −1. A gain is the sign times the difference
between two models' weights. The context is the sum of the signs on the items that the candidate
takes for positive, and their sum on the rest.
"""

import numpy as np

from jaxsel.certainty.bets import Gains
from jaxsel.certainty.evidence import BoundedEvidence
from jaxsel.core.metric import RatioMetric, Tally
from jaxsel.core.ranges import Range

_CONTEXT_MATTERS = 1 / 3  # of the range of a lead


class RatioEvidence(BoundedEvidence):
    metric: RatioMetric

    def __init__(self, metric: RatioMetric, outputs: np.ndarray, labels: np.ndarray) -> None:
        super().__init__(metric, outputs, labels)
        self._weights = metric.weights(outputs)
        self._total_weights = self._weights.sum(axis=0)
        self._signs = np.where(metric.is_positive(labels), 1, -1) * self.is_labelled

    def gains(self, candidate: int) -> Gains:
        factors = self._factors(candidate)
        terms = np.where(self.is_labelled[:, None], self._signs[:, None] * factors, -abs(factors))
        return Gains(abs(factors), terms)

    def sums(self, candidate: int) -> Range:
        factors = self._factors(candidate)
        so_far, reach = self._signs @ factors, ~self.is_labelled @ abs(factors)
        return Range(so_far - reach, so_far + reach)

    def difference(self, candidate: int, sums: Range) -> Range:
        surplus = self._total_weights[candidate] - self._total_weights
        called = int((self._weights[:, candidate] > 0).sum())
        tally = Tally(
            num_items=self.num_items,
            surplus=surplus,
            won=(sums[: self.num_models] + surplus) / 2,
            called=called,
            found=(sums[-2] + called) / 2,
            missed=(sums[-1] + (self.num_items - called)) / 2,
        )
        lead = self.metric.lead(tally) * self.num_items
        return Range(lead.least.round(9), lead.most.round(9))  # so that exact ties stay ties

    def needs_context(self, candidate: int, sums: Range, is_open: np.ndarray) -> bool:
        is_context = np.arange(self.num_models + 2) >= self.num_models
        ends = (np.where(is_context, sums.middle, end) for end in (sums.least, sums.most))
        without = self.lead(candidate, Range(*ends)).width
        is_wide = without < (1 - _CONTEXT_MATTERS) * self.lead(candidate, sums).width
        return bool((is_wide & is_open).any())

    def _factors(self, candidate: int) -> np.ndarray:
        """[N, K + 2] What each item's sign is multiplied by."""
        own = self._weights[:, candidate, None]
        return np.hstack([own - self._weights, own > 0, own <= 0])
