"""Both guarantees for an error rate, whose divisor is unknown until the last reference."""

import numpy as np

from jaxsel.certainty.bets import Gains
from jaxsel.certainty.evidence import Evidence
from jaxsel.certainty.means import MeanEvidence
from jaxsel.core.metric import MeanMetric, Metric
from jaxsel.core.ranges import Range
from jaxsel.data.pool import as_plain

_ANY_SIZE = 1e100


def evidence_for(metric: Metric, outputs: np.ndarray, labels: np.ndarray) -> Evidence:
    assert isinstance(metric, MeanMetric)
    return (RateEvidence if metric.is_error_rate else MeanEvidence)(metric, outputs, labels)


class RateEvidence(MeanEvidence):
    """A gain is a number of errors. A missing reference may be of any length."""

    has_relative_tolerance = True

    @property
    def _sizes(self) -> np.ndarray:
        return as_plain(self._labels)[:, -1]

    def difference(self, candidate: int, sums: Range) -> Range:
        seen = max(self._sizes.sum(), 1)
        lead = sums * self.num_items / Range(seen, _ANY_SIZE if len(self._unlabelled) else seen)
        return Range(lead.least + 0.0, lead.most + 0.0)

    def tolerant_gains(self, candidate: int, tolerance: float) -> tuple[Gains, float]:
        """Each reference allows the candidate some more errors, in proportion to its size."""
        span, at_worst = self.gains(candidate)
        at_worst[self.is_labelled] += tolerance / self.num_items * self._sizes[:, None]
        return Gains(span, at_worst), 0

    def rough_lead(self, candidate: int, gains: Gains, totals: np.ndarray) -> np.ndarray:
        """Supposes that a missing reference is as long as the usual output."""
        size = self._sizes.sum() + np.median(self._unlabelled[..., -1], axis=1).sum()
        return totals * self.num_items / max(size, 1)
