"""What a metric is: statistics that add up over items, and a function of their totals.

The methods take NumPy and JAX arrays alike. The compiled loop adds up the statistics label by
label, and the truth about a pool comes from the same code in float64.
"""

import abc
import dataclasses
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from jaxsel.core.claim import Claim, Scope
from jaxsel.core.ranges import Range
from jaxsel.data.pool import Pool

Array = Any
"""An array of NumPy or of JAX."""
Totals = dict[str, Array]
"""Each statistic's sum over some items: [K], or [K, C] for one that is kept by class."""


Costs = Sequence[tuple[str, str, float]]
"""A true class, a predicted class, and what that prediction costs."""


class Statistic(NamedTuple):
    """What an item adds to one total of each model. Both fields broadcast to [..., K]."""

    amount: Array
    of_class: Array | None = None  # the class whose total grows, if there is one for each class


@dataclasses.dataclass(frozen=True)
class Metric(abc.ABC):
    """Gives each model a value on a set of labelled items. A higher value is better."""

    name: ClassVar[str]
    title: ClassVar[str] = ""  # in a sentence, if that differs from its name
    why_no_test: ClassVar[str] = "an item's effect on it has no known bounds"
    takes: ClassVar[tuple[str, ...]] = ()  # which of the options `positive` and `costs` it has
    needs: ClassVar[tuple[str, ...]] = ()  # what a pool must have besides predictions
    reads_numbers: ClassVar[bool] = False  # so a file's numbers are quantities, and no classes
    reads_texts: ClassVar[bool] = False  # so a file's cells are whole outputs, and no classes
    reads_pairs: ClassVar[bool] = False  # and those are voted on, two at a time
    reads_lists: ClassVar[bool] = False  # so a list in a file is one output or one answer
    reads_ranks: ClassVar[bool] = False  # only the order of a model's scores counts
    own_gap_sign: ClassVar[str] = ""  # what follows a gap, if it is neither points nor of a loss
    is_loss: ClassVar[bool] = False  # a value is minus a loss, and gaps are relative to the best
    is_error_rate: ClassVar[bool] = False  # a value is minus a rate, and gaps are in points
    ignores_units: ClassVar[bool] = False  # gaps stay if an item's numbers move, or all are scaled
    resolution: ClassVar[int] = 0  # 1 if it counts whole items, so that any lead is at least 1
    widest_gain: ClassVar[float | None] = None  # of one model over another, on any conceivable item

    num_classes: int = 0
    has_probabilities: bool = False  # whether the collection has them, for a forecast to use
    positive: int | None = None  # a class
    cost_matrix: tuple[tuple[float, ...], ...] = ()  # by true and predicted class
    claim: Claim | None = None  # only one with prices, since no other changes what is picked
    scope: Scope = "pool"

    def under(self, claim: Claim) -> Self:
        return dataclasses.replace(self, claim=claim if claim.prices else None, scope=claim.scope)

    def seeded(self, seed: int) -> Self:
        """For a selection with this seed, if anything about its queries is left to chance."""
        return self

    @property
    def least_gap(self) -> int:
        """The `resolution` within the scope: on new items, a gap can be any fraction of an item."""
        return self.resolution if self.scope == "pool" else 0

    def scaled(self, answers: np.ndarray) -> np.ndarray:
        """From answers as people give them to those that the other methods take."""
        return answers

    def outputs(self, pool: Pool) -> np.ndarray:
        """[N, K] What this metric reads of each model on each item."""
        return pool.predictions

    @abc.abstractmethod
    def statistics(self, outputs: Array, labels: Array) -> dict[str, Statistic]:
        """What items with these outputs [..., K] and labels [..., 1] add to the totals."""

    @abc.abstractmethod
    def value(self, totals: Totals) -> Array:
        """[K] Each model's value."""

    def informative(self, pool: Pool) -> np.ndarray:
        """Whether each query's answer could change how the models compare."""
        return np.ones(len(pool.predictions), bool)

    def empty_totals(self, outputs_shape: tuple[int, ...], label_type: Any) -> Totals:
        """The totals of no items, each of which would have outputs of this shape [K]."""
        return self.totals(np.zeros((0, *outputs_shape), label_type), np.zeros(0, label_type))

    def add(self, totals: Totals, outputs: Array, label: Array) -> Totals:
        """The totals after one more item, with its outputs [K] and its label []."""
        added = {}
        for key, (amount, of_class) in self.statistics(outputs, label[None]).items():
            if of_class is not None:
                amount = (amount * (of_class == np.arange(self.num_classes)[:, None])).T
            added[key] = totals[key] + amount
        return added

    def totals(
        self, outputs: np.ndarray, labels: np.ndarray, weights: np.ndarray | None = None
    ) -> Totals:
        """The totals of all these items, in NumPy. Each counts as often as its weight says."""
        shape, totals = outputs.shape[:2], {}
        for key, (amount, of_class) in self.statistics(outputs, labels[:, None]).items():
            amount = np.broadcast_to(
                amount if weights is None else amount * weights[:, None], shape
            )
            if of_class is None:
                totals[key] = amount.sum(axis=0, dtype=float)
            else:
                cells = np.arange(shape[1]) * self.num_classes + of_class
                size = shape[1] * self.num_classes
                totals[key] = np.bincount(cells.ravel(), amount.ravel(), size).reshape(shape[1], -1)
        return totals

    @classmethod
    def is_negated(cls) -> bool:
        """Whether people know the value with the other sign, so that lower is better."""
        return cls.is_loss or cls.is_error_rate

    @classmethod
    def unit(cls) -> str:
        """What gaps and the tolerance are in."""
        return "percent of the best loss" if cls.is_loss else "points"

    @classmethod
    def gap_sign(cls) -> str:
        """It is empty if gaps are in points. Values are then shares, and are shown in percent."""
        return "%" if cls.is_loss else cls.own_gap_sign

    @classmethod
    def in_words(cls) -> str:
        return cls.title or cls.name

    def gaps(self, values: np.ndarray) -> np.ndarray:
        """[K] How far each value lies behind the best: in points, or in percent of a loss."""
        unit = max(abs(values.max()), 1e-12) if self.is_loss else 1
        return 100 * (values.max() - values) / unit


@dataclasses.dataclass(frozen=True)
class MeanMetric(Metric):
    """A metric that is the mean of a score on each item. It allows the two guarantees.

    One model's gain over another on an item is the difference of their scores.
    """

    @abc.abstractmethod
    def scores(self, outputs: Array, labels: Array) -> Array:
        """[..., K] Each model's score, from the outputs [..., K] and the labels [..., 1]."""

    @abc.abstractmethod
    def gain_bounds(self, ours: np.ndarray, theirs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The least and the most that our output can gain over theirs, whatever the label is."""

    def score_bounds(self, outputs: np.ndarray) -> Range | None:
        """Where the score of each of one model's outputs lies, or None if it has no bounds."""
        return None

    def statistics(self, outputs: Array, labels: Array) -> dict[str, Statistic]:
        return {"score": Statistic(self.scores(outputs, labels)), "items": Statistic(1)}

    def value(self, totals: Totals) -> Array:
        return totals["score"] / totals["items"].clip(min=1)

    def informative(self, pool: Pool) -> np.ndarray:
        if self.is_negated():  # every item adds to the sum that the gaps are relative to
            return super().informative(pool)
        outputs = self.outputs(pool)
        low, high = self.gain_bounds(outputs[:, :1], outputs)
        return np.asarray(low.any(axis=1) | high.any(axis=1))


class Tally(NamedTuple):
    """What a candidate's lead over each of K models depends on, under a `RatioMetric`."""

    num_items: int
    surplus: np.ndarray  # [K] its weights less each model's, summed over all items
    won: Range  # [K] the same, summed over the positives
    called: int  # items that it takes for positive: those with a weight above zero
    found: Range  # [] positives among those
    missed: Range  # [] positives among the rest


@dataclasses.dataclass(frozen=True)
class RatioMetric(Metric):
    """A metric that sums a weight over the positives, and divides by a count that includes them.

    Bounds on both sums bound a lead, which allows the two guarantees.
    """

    def has_bounds(self, outputs: np.ndarray) -> bool:
        """Whether `lead` holds for models with these outputs."""
        return True

    def is_positive(self, labels: np.ndarray) -> np.ndarray:
        return labels == self.positive

    def weights(self, outputs: np.ndarray) -> np.ndarray:
        """[N, K] How strongly each model takes each item for positive."""
        return self.is_positive(outputs).astype(float)

    @abc.abstractmethod
    def lead(self, tally: Tally) -> Range:
        """[K] The candidate's value less each model's."""


def lead_in_separation(tally: Tally) -> Range:
    """[K] The lead in the positives' mean weight less the negatives'."""
    positives = tally.found + tally.missed
    negatives = -positives + tally.num_items
    lost = tally.won - tally.surplus
    return tally.won / positives.clip(least=1) + lost / negatives.clip(least=1)
