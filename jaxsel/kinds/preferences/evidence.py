"""The confirmation for votes. A gain is the candidate's share of one item's vote, less a half."""

import numpy as np

from jaxsel.certainty.bets import Draw, Gains
from jaxsel.certainty.certificate import FinalLead
from jaxsel.certainty.evidence import BoundedEvidence
from jaxsel.core.metric import Metric
from jaxsel.core.ranges import Range
from jaxsel.kinds.preferences.metric import Preference


class VoteEvidence(BoundedEvidence):
    """The votes so far.

    Args:
        metric: The preference.
        outputs: [N, K] The first model with the same output.
        votes: Of each item, left output and right output: the left one's share, or NaN.
    """

    has_equal_spans = is_mean = True
    metric: Preference

    def __init__(self, metric: Metric, outputs: np.ndarray, votes: np.ndarray) -> None:
        assert isinstance(metric, Preference)
        self.metric, self.outputs = metric, outputs
        self.num_items, self.num_models = outputs.shape
        self._votes = votes.reshape(*outputs.shape, self.num_models)
        self._sides: np.ndarray | None = None

    @property
    def cost(self) -> int:
        return self.outputs.size

    def _counted_lead(self, candidate: int) -> FinalLead:
        """Another voter, or the other order, might have said otherwise. Counting shows nothing."""
        return FinalLead(np.full(self.num_models, -np.inf), np.full(self.num_models, np.inf))

    def shares(self, candidate: int) -> np.ndarray:
        """[N, K] The candidate's share against each model, or NaN. Equal outputs tie."""
        rows, ours = np.arange(self.num_items)[:, None], self.outputs[:, [candidate]]
        on_left, on_right = (
            self._votes[rows, ours, self.outputs],
            self._votes[rows, self.outputs, ours],
        )
        shares = (np.fmin(on_left, 1 - on_right) + np.fmax(on_left, 1 - on_right)) / 2
        return np.where(self.outputs == ours, 0.5, shares).astype(float)

    def gains(self, candidate: int) -> Gains:
        return Gains(self._spans(candidate), np.nan_to_num(self.shares(candidate)) - 0.5)

    def setbacks(self, candidate: int, gains: Gains) -> Gains:
        return Gains(gains.span, 0.5 - np.nan_to_num(self.shares(candidate), nan=1))

    def known_gains(self, candidate: int, gains: Gains) -> Gains:
        is_known = ~np.isnan(self.shares(candidate))
        return Gains(gains.span * is_known, gains.at_worst * is_known)

    def sums(self, candidate: int) -> Range:
        gains = self.gains(candidate)
        most = -self.setbacks(candidate, gains).at_worst.sum(axis=0)
        return Range(gains.at_worst.sum(axis=0), most)

    def difference(self, candidate: int, sums: Range) -> Range:
        return sums

    def tolerant_gains(self, candidate: int, tolerance: float) -> tuple[Gains, float]:
        return self.gains(candidate), tolerance

    def rough_lead(self, candidate: int, gains: Gains, totals: np.ndarray) -> np.ndarray:
        return totals

    def queries_for(self, candidate: int, draw: Draw) -> list[int]:
        """The candidate beside each rival that is bet against, in the order that has a vote."""
        if self._sides is None:
            self._sides = self.metric.sides(self.num_items, self.num_models)
        row, is_open = int(draw.item), np.isnan(self._votes[draw.item])
        ours, queries = self.outputs[row, candidate], []
        for theirs in np.setdiff1d(self.outputs[row, np.flatnonzero(draw.scale)], ours):
            left, right = (ours, theirs) if self._sides[row, ours, theirs] else (theirs, ours)
            if is_open[left, right] and not is_open[right, left]:
                left, right = right, left
            queries.append(int(np.ravel_multi_index((row, left, right), self._votes.shape)))
        return queries

    def _spans(self, candidate: int) -> np.ndarray:
        return 0.5 * (self.outputs != self.outputs[:, [candidate]])
