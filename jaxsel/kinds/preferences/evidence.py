"""The confirmation for votes. A gain is the candidate's share of one item's vote, less a half."""

import functools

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
    counted_scopes = ("expected",)
    metric: Preference

    def __init__(self, metric: Metric, outputs: np.ndarray, votes: np.ndarray) -> None:
        assert isinstance(metric, Preference)
        self.metric, self.outputs = metric, outputs
        self.num_items, self.num_models = outputs.shape
        self._votes = votes.reshape(*outputs.shape, self.num_models)

    @property
    def cost(self) -> int:
        return self.outputs.size

    def _counted_lead(self, candidate: int) -> FinalLead:
        """Another voter might have said otherwise. Only equal outputs are sure."""
        most = self._spans(candidate).sum(axis=0)
        return FinalLead(-most, most)

    def shares(self, candidate: int, any_order: bool = False) -> np.ndarray:
        """[N, K] The candidate's share against each model, or NaN. Equal outputs tie.

        A test counts only votes with the sides that were drawn. Others may favour one model.
        """
        rows, ours = np.arange(self.num_items)[:, None], self.outputs[:, [candidate]]
        on_left = self._votes[rows, ours, self.outputs]
        on_right = 1 - self._votes[rows, self.outputs, ours]
        shares = np.where(self._sides[rows, ours, self.outputs], on_left, on_right)
        if any_order:
            shares = (np.fmin(on_left, on_right) + np.fmax(on_left, on_right)) / 2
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
        """The candidate beside each rival that is bet against."""
        row = int(draw.item)
        ours, queries = self.outputs[row, candidate], []
        for theirs in np.setdiff1d(self.outputs[row, np.flatnonzero(draw.scale)], ours):
            left, right = (ours, theirs) if self._sides[row, ours, theirs] else (theirs, ours)
            queries.append(int(np.ravel_multi_index((row, left, right), self._votes.shape)))
        return queries

    @functools.cached_property
    def _sides(self) -> np.ndarray:
        return self.metric.sides(self.num_items, self.num_models)

    def _spans(self, candidate: int) -> np.ndarray:
        return 0.5 * (self.outputs != self.outputs[:, [candidate]])
