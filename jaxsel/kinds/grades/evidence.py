"""Both guarantees for graded outputs, where an item may have some of its grades and lack others.

A gain is the candidate's grade less a rival's. A missing grade may be anywhere on the scale, and
is taken at the end that is worst for the claim under test.
"""

import jax
import numpy as np

from jaxsel.certainty.confirmation import Draw
from jaxsel.certainty.evidence import BoundedEvidence, Gains
from jaxsel.certainty.sequential import Trial
from jaxsel.core.metric import Metric
from jaxsel.core.ranges import Range


class GradeEvidence(BoundedEvidence):
    """The grades so far.

    Args:
        metric: The mean grade.
        outputs: [N, K] The first model with the same output.
        grades: [N, K] From 0 to 1, or NaN. Only an output's first cell is read.
        settled: [N, K] The outputs that were asked for before a confirmation began. A gain between
            two of them is counted, and never bet on.
    """

    def __init__(
        self,
        metric: Metric,
        outputs: np.ndarray,
        grades: np.ndarray,
        settled: np.ndarray | bool = False,
    ) -> None:
        self.metric, self.outputs = metric, outputs
        self.num_items, self.num_models = outputs.shape
        self.grades, self._settled = self.spread(grades), self.spread(settled)
        self._ends = Range(np.nan_to_num(self.grades, nan=0), np.nan_to_num(self.grades, nan=1))

    @property
    def cost(self) -> int:
        return self.outputs.size

    def spread(self, values: np.ndarray | bool) -> np.ndarray:
        """[N, K] Copies each output's value, from its first cell to the others."""
        return np.take_along_axis(np.broadcast_to(values, self.outputs.shape), self.outputs, axis=1)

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

    def cells_for(self, candidate: int, draw: Draw) -> list[int]:
        """The outputs that a draw needs: the candidate's, and those of the rivals bet against."""
        firsts = self.outputs[draw.item, np.r_[candidate, np.flatnonzero(draw.scale)]]
        return (draw.item * self.num_models + np.unique(firsts).astype(int)).tolist()


class GradeTrial(Trial):
    """Every gain has the same span, so items are drawn uniformly, and each bet is a full one."""

    @staticmethod
    def all_items(num_items: int) -> np.ndarray:
        """[N + 1] What can be drawn at the start."""
        return np.arange(num_items + 1) < num_items

    def draw(self, drawable: np.ndarray, key: jax.Array, size: int) -> list[Draw]:
        scales = self.gains.span * self.is_open
        rng = np.random.default_rng(jax.random.key_data(key).tolist())
        items = rng.permutation(np.flatnonzero(drawable & scales.any(axis=1)))[:size]
        return [Draw(item, scales[item].astype(int).tolist()) for item in items.tolist()]


def play_grades(
    truth: GradeEvidence,
    candidate: int,
    *,
    tolerance: float,
    level: float,
    settled: np.ndarray,
    key: jax.Array,
    batch: int,
) -> tuple[Trial, int]:
    """Simulates an attempt, and counts the grades that it asks for. A NaN plays a failed call."""
    draws, asked = list[Draw](), settled.copy()
    drawable = GradeTrial.all_items(truth.num_items)
    undrawn = drawable.copy()
    while True:
        known = np.where(asked, truth.grades, np.nan)
        evidence = GradeEvidence(truth.metric, truth.outputs, known, settled)
        trial = GradeTrial(evidence, candidate, tolerance, level, drawable, draws)
        more = trial.draw(undrawn, jax.random.fold_in(key, len(draws)), batch)
        if trial.is_decided or not more:
            return trial, int((asked & ~settled).sum())
        draws += more
        for draw in more:
            undrawn[draw.item], asked.flat[evidence.cells_for(candidate, draw)] = False, True
