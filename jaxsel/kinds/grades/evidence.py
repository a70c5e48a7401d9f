"""Both guarantees for graded outputs, where an item may have some of its grades and lack others.

A gain is the candidate's grade less a rival's. A missing grade may be anywhere on the scale, and
is taken at the end that is worst for the claim under test.
"""

import math

import numpy as np

from jaxsel.certainty.bets import Attempt, Draw, Gains
from jaxsel.certainty.evidence import BoundedEvidence
from jaxsel.certainty.outlook import HOPELESS, OPTIMISM, Progress, margins, shares_to_draw
from jaxsel.core.metric import Metric
from jaxsel.core.queries import Queries, output_queries
from jaxsel.core.ranges import Range


class GradeEvidence(BoundedEvidence):
    """The grades so far.

    Args:
        metric: The mean grade.
        outputs: [N, K] The first model with the same output.
        grades: Of each cell, from 0 to 1, or NaN. Only an output's first cell is read.
        settled: [N, K] The outputs that were asked for before a confirmation began. A gain between
            two of them is counted, and never bet on.
    """

    has_equal_spans = is_mean = True

    def __init__(
        self,
        metric: Metric,
        outputs: np.ndarray,
        grades: np.ndarray,
        settled: np.ndarray | None = None,
    ) -> None:
        self.metric, self.outputs = metric, outputs
        self.num_items, self.num_models = outputs.shape
        settled = np.zeros(outputs.size, bool) if settled is None else settled
        self.grades, self._settled = self.spread(grades), self.spread(settled)
        self._ends = Range(np.nan_to_num(self.grades, nan=0), np.nan_to_num(self.grades, nan=1))

    @property
    def cost(self) -> int:
        return self.outputs.size

    def frozen(self, settled: np.ndarray) -> tuple[BoundedEvidence, np.ndarray]:
        drawable = np.arange(self.num_items + 1) < self.num_items
        return GradeEvidence(self.metric, self.outputs, self.grades, settled), drawable

    def known_gains(self, candidate: int, gains: Gains) -> Gains:
        ranges = self.by_item(candidate)
        is_known = (ranges.width == 0) & self.differs(candidate)
        return Gains(is_known, ranges.least * is_known)

    def spread(self, values: np.ndarray) -> np.ndarray:
        """[N, K] Copies each output's value, from its first cell to the others."""
        return np.take_along_axis(values.reshape(self.outputs.shape), self.outputs, axis=1)

    def by_item(self, candidate: int) -> Range:
        """[N, K] Where each gain lies. An output cannot gain over itself."""
        gains, differs = self._ends[:, candidate, None] - self._ends, self.differs(candidate)
        return Range(gains.least * differs, gains.most * differs)

    def differs(self, candidate: int) -> np.ndarray:
        return self.outputs != self.outputs[:, candidate, None]

    def gains(self, candidate: int) -> Gains:
        return self.as_gains(candidate, self.by_item(candidate).least)

    def setbacks(self, candidate: int, gains: Gains) -> Gains:
        return self.as_gains(candidate, -self.by_item(candidate).most)

    def as_gains(self, candidate: int, terms: np.ndarray) -> Gains:
        """[N + 1, K] The last row holds the sum of the settled terms, and is never drawn."""
        is_open = self.differs(candidate) & ~(self._settled & self._settled[:, candidate, None])
        span = np.vstack([is_open, np.zeros(self.num_models)])
        return Gains(span, np.vstack([terms * is_open, (terms * ~is_open).sum(axis=0)]))

    def sums(self, candidate: int) -> Range:
        gains = self.by_item(candidate)
        return Range(gains.least.sum(axis=0).round(9), gains.most.sum(axis=0).round(9))

    def difference(self, candidate: int, sums: Range) -> Range:
        return sums

    def tolerant_gains(self, candidate: int, tolerance: float) -> tuple[Gains, float]:
        return self.gains(candidate), tolerance

    def rough_lead(self, candidate: int, gains: Gains, totals: np.ndarray) -> np.ndarray:
        return totals

    def queries_for(self, candidate: int, draw: Draw) -> list[int]:
        """The outputs that a draw needs: the candidate's, and those of the rivals bet against."""
        firsts = self.outputs[draw.item, np.r_[candidate, np.flatnonzero(draw.scale)]]
        queries = Queries(self.num_items, self.num_models, outputs_shown=1)
        return [queries.number(draw.item, [model]) for model in np.unique(firsts)]


def grades_to_confirm(progress: Progress) -> int | None:
    """It supposes that pending grades will tie, and that as many as so far will be skipped."""
    test, evidence, candidate = progress.test, progress.test.evidence, progress.test.candidate
    assert isinstance(evidence, GradeEvidence)
    is_answered, known = evidence.spread(progress.is_answered), test.known_gains
    is_gap = is_answered & np.isnan(evidence.grades)
    lost = evidence.by_item(candidate).least * (is_gap | is_gap[:, candidate, None])
    gains = evidence.as_gains(candidate, known.at_worst + lost)
    attempt = Attempt(gains, test.tolerance, evidence.metric.resolution, test.level)
    bets = test.replay(attempt)
    is_open = test.is_open & ~bets.rejected
    drag = lost.sum(axis=0) / (known.span | (lost != 0)).sum(axis=0).clip(min=1)
    to_come = progress.leads + (lost.sum(axis=0) - bets.lead)[:, None]
    mean_gains = to_come / bets.undrawn.clip(min=1)[:, None] + drag[:, None]
    good_margins = margins(attempt, bets, mean_gains)[:, progress.good_draws]
    can_pass = (good_margins > 0) & (bets.undrawn > 0)[:, None]
    if lost.any() and can_pass[is_open].all(axis=0).mean() < HOPELESS:
        return None

    margin = np.quantile(good_margins, OPTIMISM, axis=1)
    shares = shares_to_draw(attempt, bets, margin, known) * is_open
    shares[candidate] = shares.max()
    return max(math.ceil(shares @ (~is_answered).sum(axis=0)), 1)


def final_sums(outputs: np.ndarray, grades: np.ndarray) -> Range:
    """[K] Where each model's sum of grades can end."""
    own = grades[output_queries(outputs)]
    least = np.nansum(own, axis=0)
    return Range(least, least + np.isnan(own).sum(axis=0))
