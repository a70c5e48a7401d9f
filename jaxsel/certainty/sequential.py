"""One attempt at confirming a candidate, which may also end in refuting it.

The bets of `confirmation` test one value of a sum. All the values that they reject give a bound on
it, which holds whenever one looks. A candidate is confirmed if the lower bounds leave no rival too
far ahead, and refuted if the upper bounds put one there. Each of the two errs with a probability of
at most the attempt's level.
"""

import functools

import jax
import numpy as np

from jaxsel.certainty import confirmation
from jaxsel.certainty.certificate import cannot_win
from jaxsel.certainty.confirmation import Attempt, Draw
from jaxsel.certainty.evidence import BoundedEvidence, Evidence, Gains
from jaxsel.certainty.means import LossEvidence, MeanEvidence
from jaxsel.certainty.ratios import RatioEvidence
from jaxsel.core.metric import MeanMetric, Metric, RatioMetric
from jaxsel.core.ranges import Range
from jaxsel.data.pool import MISSING, only
from jaxsel.errors import InputError

_CONTEXT_SHARE = 0.05  # of the level, for each end of each sum of the context
_HALVINGS = 13  # finds a bound to within a ten-thousandth of the range that counting leaves


def evidence_for(metric: Metric, outputs: np.ndarray, labels: np.ndarray) -> Evidence:
    if isinstance(metric, MeanMetric):
        return (LossEvidence if metric.is_loss else MeanEvidence)(metric, outputs, labels)
    if isinstance(metric, RatioMetric) and metric.has_bounds(outputs):
        return RatioEvidence(metric, outputs, labels)
    return Evidence(metric, outputs, labels)


def testable(evidence: Evidence) -> BoundedEvidence:
    """The evidence, if its metric has a valid test."""
    if not isinstance(evidence, BoundedEvidence):
        metric = evidence.metric
        raise InputError(f"confirm has no valid test for {metric.name}: {metric.why_no_test}.")
    return evidence


class Trial:
    """What the draws so far have decided, with the labels as they are now.

    Args:
        evidence: The labels.
        candidate: The model under test.
        tolerance: In items.
        level: The attempt's share of the error rate.
        drawable: [N] The items that had never been asked for when the attempt began.
        draws: [n] In the order drawn.
    """

    def __init__(
        self,
        evidence: BoundedEvidence,
        candidate: int,
        tolerance: float,
        level: float,
        drawable: np.ndarray,
        draws: list[Draw],
    ) -> None:
        self.evidence, self.candidate, self.tolerance = evidence, candidate, tolerance
        self.level, self.drawable, self.gains = level, drawable, evidence.gains(candidate)
        scales = np.reshape([draw.scale for draw in draws], (-1, self.gains.span.shape[1]))
        self.draws = Draw(np.array([draw.item for draw in draws], int), scales)

        # Labels that came from elsewhere cannot be bet on, but they count, and counting overrules.
        counted, by_counting = evidence.sums(candidate), evidence.final_lead(candidate)
        self.sums = self._bounds(counted).clip(counted.least, counted.most)
        lead = evidence.lead(candidate, self.sums)
        self.is_counted_out = bool(by_counting.is_refuted(tolerance))
        self.is_refuted = not cannot_win(lead.most, tolerance).all()

        is_ruled_out = cannot_win(lead.least, tolerance)
        if direct := evidence.tolerant_gains(candidate, tolerance):
            bets = self.replay(Attempt(*direct, evidence.metric.resolution, level))
            is_ruled_out = bets.rejected | cannot_win(by_counting.least, tolerance)
        self.is_open = ~is_ruled_out
        """[K] Whether each rival has yet to be ruled out."""

    @property
    def is_confirmed(self) -> bool:
        return not (self.is_refuted or self.is_open.any())

    @property
    def is_decided(self) -> bool:
        return self.is_refuted or self.is_confirmed

    @functools.cached_property
    def open_sums(self) -> np.ndarray:
        """[J] The sums that the next draws should be about."""
        is_wanted = self.evidence.needs_context(self.candidate, self.sums, self.is_open)
        has_gains_left = (self.sums.width[: self.is_open.size][self.is_open] > 0).any()
        num_context = self.gains.span.shape[1] - self.is_open.size
        return np.r_[self.is_open, np.full(num_context, is_wanted or not has_gains_left)]

    def draw(self, drawable: np.ndarray, key: jax.Array, size: int) -> list[Draw]:
        """Up to `size` more draws from these items [N]."""
        _, drawn = confirmation.draw_batch(self._span, drawable, self.open_sums, key, size)
        pairs = zip(drawn.item.tolist(), drawn.scale.tolist(), strict=True)
        return [Draw(item, scale) for item, scale in pairs if item != MISSING]

    def replay(self, attempt: Attempt) -> confirmation.Bets:
        """The bets against the K rivals after all the draws."""
        draws = Draw(self.draws.item, self.draws.scale[:, : self.evidence.num_models])
        return confirmation.settle(attempt, confirmation.start(attempt, self.drawable), draws)

    @functools.cached_property
    def _span(self) -> jax.Array:
        return jax.device_put(self.gains.span)

    def _bounds(self, counted: Range) -> Range:
        """[J] Any rival can refute the candidate, so their upper bounds share the level."""
        size, num_models = len(counted.least), self.evidence.num_models
        is_gain = np.arange(size) < num_models
        own_share = 1 - 2 * (size - num_models) * _CONTEXT_SHARE
        lower = np.where(is_gain, own_share, _CONTEXT_SHARE)
        upper = np.where(is_gain, own_share / max(num_models - 1, 1), _CONTEXT_SHARE)
        least = self._least(self.gains, lower * self.level, counted)
        setbacks = self.evidence.setbacks(self.candidate, self.gains)
        most = -self._least(setbacks, upper * self.level, -counted)
        return Range(np.minimum(least, most), most)

    def _least(self, gains: Gains, levels: np.ndarray, counted: Range) -> np.ndarray:
        """[J] The highest value of each sum that the bets reject, found by bisection."""
        low, high = counted.least.astype(float), counted.most.astype(float)
        if not self.draws.item.size:
            return low
        first = confirmation.start(Attempt(gains, -low, 0, levels), self.drawable)
        first = first._replace(rejected=np.zeros(low.size, bool))
        for _ in range(_HALVINGS):
            middle = (low + high) / 2
            bets = confirmation.settle(Attempt(gains, -middle, 0, levels), first, self.draws)
            low, high = np.where(bets.rejected, middle, low), np.where(bets.rejected, high, middle)
        return np.ceil(low) if self.evidence.metric.resolution else low


def play(
    metric: Metric,
    outputs: np.ndarray,
    labels: np.ndarray,
    candidate: int,
    *,
    tolerance: float,
    level: float,
    drawable: np.ndarray,
    key: jax.Array,
    batch: int,
) -> Trial:
    """Simulates an attempt to its end. An item that lacks a label in `labels` plays a skip."""
    draws, unasked = list[Draw](), drawable.copy()
    while True:
        evidence = testable(evidence_for(metric, outputs, only(labels, ~unasked)))
        trial = Trial(evidence, candidate, tolerance, level, drawable, draws)
        if trial.is_decided:
            return trial
        if not (more := trial.draw(unasked, jax.random.fold_in(key, len(draws)), batch)):
            return trial
        draws += more
        unasked[[draw.item for draw in more]] = False
