"""What the labels so far show about how any candidate compares with every model.

A comparison rests on J sums over the items, each with bounds on what an item can add. The first K
are the candidate's gains over each model. Any others are context, which turns gains into leads: the
number of positives, or the loss that a tolerance is a share of. Counting gives a range for each
sum, a confirmation narrows those ranges, and the lead follows from them in the same way.
"""

import abc
import functools
from typing import ClassVar

import numpy as np

from jaxsel.certainty.bets import Draw, Gains
from jaxsel.certainty.certificate import FinalLead
from jaxsel.core.metric import Metric
from jaxsel.core.ranges import Range
from jaxsel.data.pool import has_label
from jaxsel.errors import InputError


class Evidence:
    """For a metric without bounds, nothing is sure before the last label but that copies tie."""

    counted_scopes: ClassVar[tuple[str, ...]] = ("pool",)  # what its counting is about

    def __init__(self, metric: Metric, outputs: np.ndarray, labels: np.ndarray) -> None:
        self.metric, self.outputs, self.is_labelled = metric, outputs, has_label(labels)
        self.num_items, self.num_models = outputs.shape[:2]
        self._labels = labels[self.is_labelled]
        self._labelled, self._unlabelled = outputs[self.is_labelled], outputs[~self.is_labelled]

    @property
    def cost(self) -> int:
        """How many outputs one call of `final_lead` compares."""
        return self._unlabelled.size

    @property
    def values_so_far(self) -> np.ndarray:
        """[K] Each model's value on the labelled items."""
        return self.metric.value(self.metric.totals(self._labelled, self._labels))

    @functools.cached_property
    def _leads(self) -> dict[int, FinalLead]:
        return {}

    def final_lead(self, candidate: int) -> FinalLead:
        """It takes a pass over the pool, and a verdict needs the leader's several times."""
        if candidate not in self._leads:
            self._leads[candidate] = self._counted_lead(candidate)
        return self._leads[candidate]

    def _counted_lead(self, candidate: int) -> FinalLead:
        if len(self._unlabelled):
            differs = (self.outputs != self.outputs[:, candidate, None]).any(axis=0)
            return FinalLead(np.where(differs, -np.inf, 0), np.where(differs, np.inf, 0))
        values = self.values_so_far
        unit = np.abs(values).clip(min=1e-300) if self.metric.is_loss else 1
        lead = np.round(self.num_items * (values[candidate] - values) / unit, 9)
        return FinalLead(lead, lead)


class Inconclusive(Evidence):
    """What counting shows about the population: nothing, however many items have a label."""

    cost = 0

    def __init__(self, of_pool: Evidence) -> None:
        self.metric, self.num_items = of_pool.metric, of_pool.num_items
        self.num_models = of_pool.num_models

    def final_lead(self, candidate: int) -> FinalLead:
        return FinalLead(np.full(self.num_models, -np.inf), np.full(self.num_models, np.inf))


def counted(evidence: Evidence) -> Evidence:
    """What counting shows within the metric's scope."""
    return evidence if evidence.metric.scope in evidence.counted_scopes else Inconclusive(evidence)


class BoundedEvidence(Evidence, abc.ABC):
    """For a metric that has both guarantees."""

    has_equal_spans: ClassVar[bool] = False  # if so, a test draws uniformly and bets in full
    is_mean: ClassVar[bool] = False  # of gains that each depend on one item alone
    has_relative_tolerance: ClassVar[bool] = False  # it is a share of a sum without an upper bound

    def frozen(self, settled: np.ndarray) -> tuple["BoundedEvidence", np.ndarray]:
        """The evidence for a test that began after these queries, and the items it can draw."""
        return self, ~settled

    def queries_for(self, candidate: int, draw: Draw) -> list[int]:
        """What must be answered to settle a draw."""
        return [draw.item]

    def known_gains(self, candidate: int, gains: Gains) -> Gains:
        """[any, K] Those that no missing answer can change."""
        known = np.ix_(self.is_labelled, np.arange(self.num_models))
        return Gains(gains.span[known], gains.at_worst[known])

    @abc.abstractmethod
    def gains(self, candidate: int) -> Gains:
        """What each item adds to each sum."""

    @abc.abstractmethod
    def sums(self, candidate: int) -> Range:
        """[J] Where each sum can end, by counting."""

    @abc.abstractmethod
    def difference(self, candidate: int, sums: Range) -> Range:
        """[K] The candidate's value less each model's, times the number of items."""

    def lead(self, candidate: int, sums: Range) -> Range:
        """[K] That difference in the unit of the tolerance."""
        return self.difference(candidate, sums)

    def _counted_lead(self, candidate: int) -> FinalLead:
        lead = self.lead(candidate, self.sums(candidate))
        return FinalLead(lead.least, lead.most)

    def tolerant_gains(self, candidate: int, tolerance: float) -> tuple[Gains, float] | None:
        """Gains [N, K] that decide without context, and how far below zero their sum may end."""
        return None

    def needs_context(self, candidate: int, sums: Range, is_open: np.ndarray) -> bool:
        """Whether labels should be spent on the context, to decide about these rivals [K]."""
        return False

    def setbacks(self, candidate: int, gains: Gains) -> Gains:
        """The gains as the rivals see them, so that an item without a label counts against them."""
        span, at_worst = gains
        return Gains(span, np.where(self.is_labelled[:, None], -at_worst, at_worst))

    def rough_lead(self, candidate: int, gains: Gains, totals: np.ndarray) -> np.ndarray:
        """[K] The lead if the gains came to these totals, and the context went on as it began."""
        span, terms = (values[:, self.num_models :].astype(float) for values in gains)
        seen = span[self.is_labelled].sum(axis=0).clip(min=1e-300)
        context = terms[self.is_labelled].sum(axis=0) * span.sum(axis=0) / seen
        sums = np.r_[totals, context]
        return self.lead(candidate, Range(sums, sums)).least

    def rough_gains(self, candidate: int, gains: Gains, leads: np.ndarray) -> np.ndarray:
        """[K, any] The inverse: the totals of the gains that these leads come from."""
        at_zero, at_one = (
            self.rough_lead(candidate, gains, np.full(len(leads), total)) for total in (0.0, 1.0)
        )
        return (leads - at_zero[:, None]) / (at_one - at_zero).clip(min=1e-30)[:, None]


def has_test(evidence: Evidence) -> bool:
    is_about_pool = evidence.metric.scope == "pool"
    return isinstance(evidence, BoundedEvidence) and (is_about_pool or evidence.is_mean)


def testable(evidence: Evidence) -> BoundedEvidence:
    """The evidence, if its metric has a valid test within its scope."""
    metric = evidence.metric
    if not isinstance(evidence, BoundedEvidence):
        raise InputError(f"confirm has no valid test for {metric.name}: {metric.why_no_test}.")
    if not has_test(evidence):
        raise InputError(
            f"confirm has no valid test for {metric.name} on new items, as it is no mean over the "
            "items. It has one for the scope pool."
        )
    return evidence
