"""Evidence under a metric that is the mean of a score. A gain is a difference of two scores."""

import numpy as np

from jaxsel.certainty.bets import Gains
from jaxsel.certainty.evidence import BoundedEvidence
from jaxsel.core.metric import MeanMetric
from jaxsel.core.ranges import Range

_ROUNDING = 1e-12  # of a sum of floats, relative to its terms
_ANY_LOSS = 1e100
_OUTPUTS_AT_ONCE = 2**18  # which fit the cache


class MeanEvidence(BoundedEvidence):
    is_mean = True
    metric: MeanMetric

    def __init__(self, metric: MeanMetric, outputs: np.ndarray, labels: np.ndarray) -> None:
        super().__init__(metric, outputs, labels)
        self._scores = metric.scores(self._labelled, self._labels[:, None])
        self._totals = self._scores.sum(axis=0)

    def gains(self, candidate: int) -> Gains:
        low, high = self.metric.gain_bounds(self.outputs[:, candidate, None], self.outputs)
        span = np.maximum(-low, high)
        at_worst = -span
        at_worst[self.is_labelled] = self._scores[:, candidate, None] - self._scores
        return Gains(span, at_worst)

    def sums(self, candidate: int) -> Range:
        def bounds_of(block: np.ndarray) -> np.ndarray:
            return np.sum(self.metric.gain_bounds(block[:, candidate, None], block), axis=1)

        blocks = np.array_split(self._unlabelled, 1 + self._unlabelled.size // _OUTPUTS_AT_ONCE)
        low, high = np.sum([bounds_of(block) for block in blocks], axis=0)
        so_far = self._totals[candidate] - self._totals

        def total(to_come: np.ndarray) -> np.ndarray:
            """An exact tie stays one, or a model that can still draw level would be ruled out."""
            found = so_far + to_come
            return np.where(abs(found) > _ROUNDING * (abs(self._totals) + abs(so_far)), found, 0)

        return Range(total(low), total(high))

    def difference(self, candidate: int, sums: Range) -> Range:
        return sums[: self.num_models]

    def tolerant_gains(self, candidate: int, tolerance: float) -> tuple[Gains, float]:
        return self.gains(candidate), tolerance


class LossEvidence(MeanEvidence):
    """A lead is a share of the rival's loss. The context is the candidate's own loss.

    If an item's loss has no bound, there is no context. One far label could then make any gap a
    small share of the loss, so no candidate is refuted before the last label.
    """

    has_relative_tolerance = True

    def gains(self, candidate: int) -> Gains:
        span, at_worst = super().gains(candidate)
        if (own := self.metric.score_bounds(self.outputs[:, candidate])) is None:
            return Gains(span, at_worst)
        from_middle = -own.width / 2
        from_middle[self.is_labelled] = self._scores[:, candidate] - own.middle[self.is_labelled]
        return Gains(np.c_[span, own.width / 2], np.c_[at_worst, from_middle])

    def sums(self, candidate: int) -> Range:
        sums = super().sums(candidate)
        if (own := self.metric.score_bounds(self.outputs[:, candidate])) is None:
            return sums
        from_middle = self._totals[candidate] - own.middle[self.is_labelled].sum()
        reach = own.width[~self.is_labelled].sum() / 2
        return Range(np.r_[sums.least, from_middle - reach], np.r_[sums.most, from_middle + reach])

    def lead(self, candidate: int, sums: Range) -> Range:
        gain, seen = sums[: self.num_models], -self._totals
        if not len(self._unlabelled):
            rivals = Range(seen, seen)
        elif own := self.metric.score_bounds(self.outputs[:, candidate]):
            rivals = (gain - sums[-1] - own.middle.sum()).clip(least=seen)
        else:
            rivals = Range(seen, seen + _ANY_LOSS)
        return gain * self.num_items / rivals.clip(least=1 / _ANY_LOSS)

    def tolerant_gains(self, candidate: int, tolerance: float) -> tuple[Gains, float]:
        """Each loss of a rival is raised by the tolerance, which can only help the candidate."""
        span, at_worst = super().gains(candidate)
        at_worst[self.is_labelled] -= tolerance / self.num_items * self._scores
        return Gains(span, at_worst), 0

    def needs_context(self, candidate: int, sums: Range, is_open: np.ndarray) -> bool:
        """Only a refutation needs it, once a rival is known to be better."""
        return bool((sums.most[: self.num_models][is_open] < 0).any())

    def rough_lead(self, candidate: int, gains: Gains, totals: np.ndarray) -> np.ndarray:
        """Supposes that the loss on an item goes with how far the models are apart on it."""
        apart = gains.span[:, : self.num_models].sum(axis=1)
        seen, loss = apart[self.is_labelled].sum(), -self._totals[candidate]
        loss = loss * apart.sum() / seen if seen and loss else apart.sum() / self.num_models
        return totals * self.num_items / max(loss, 1 / _ANY_LOSS)
