"""What the answers so far show of one model, and of two side by side."""

import abc
import dataclasses
from collections.abc import Collection, Mapping, Sequence
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from jaxsel.core.metric import Metric
from jaxsel.core.partition import Partition
from jaxsel.core.status import Accuracy, Judging, Model, Value
from jaxsel.data.pool import Pool

LEAST_DOUBT = 0.1  # of an answer that no model gives a reason to doubt


class Stakes(NamedTuple):
    """What n answers mean for one model's lead over one rival."""

    queries: np.ndarray  # [n]
    worst: np.ndarray  # [n] the other answer that would hurt the lead most
    swing: np.ndarray  # [n] by how much, in any unit
    worth: np.ndarray  # [n] of a review: how far any answer could move the lead, times its doubt


class Row(NamedTuple):
    name: str
    size: int
    results: list[str]  # of each model


Basis = Literal["pool", "sample", "picked"]


class Breakdown(NamedTuple):
    """Two models' results on groups of items."""

    basis: Basis
    size: int
    rows: list[Row]
    grouped_by: str  # such as "class"
    heading: str  # of the groups
    result: str  # what a row says of each model


class Table(NamedTuple):
    title: str
    legend: str
    headings: list[str]
    rows: list[list[str]]  # a cell's second line is in small print


class WeightedSample(NamedTuple):
    """Items that were drawn with unequal chances, to measure one model."""

    model: int
    items: np.ndarray  # [n]
    chances: np.ndarray  # [n] of being among them, which is 1 if an item had its label already


@dataclasses.dataclass(frozen=True, eq=False)
class Scorecard(abc.ABC):
    takes_sample: ClassVar[bool]  # whether it takes a uniform sample to measure a model

    metric: Metric
    pool: Pool
    labels: np.ndarray  # of each query, with gaps
    sampled: np.ndarray  # the items of the uniform sample, in the order drawn
    confidence: float
    favourite: int | None = None  # the model that was recommended before the sample
    surplus: Sequence[int] = ()  # sampled items that an estimate leaves out for now
    classes: Sequence[str] = ()
    weighted: WeightedSample | None = None
    group_size: float = 1  # of the items that belong together, which count as one on new items
    answers: Mapping[int, str] = dataclasses.field(default_factory=dict)  # as they were given
    asked: Collection[int] = ()  # the queries that were handed out

    @abc.abstractmethod
    def value(self, model: int, finals: np.ndarray | None = None) -> Value | None:
        """Its value under the metric, if that is known. `finals` [K, draws] is the forecast."""

    @abc.abstractmethod
    def stakes(self, outputs: np.ndarray, model: int, rival: int) -> Stakes:
        """`outputs` [N, K] is what the metric reads of the pool."""

    @abc.abstractmethod
    def leads(self, pair: list[int]) -> np.ndarray:
        """[N] How much better the first model did on each item, or NaN if that is unknown."""

    @abc.abstractmethod
    def shown(self, row: int, pair: list[int]) -> tuple[str | None, list[str]]:
        """An item's true answer, if it has one, and a few words on how each model did."""

    def weights(self, model: int) -> np.ndarray:
        """[N] How much each item should weigh in drawing a sample that measures this model."""
        return np.ones(len(self.pool.predictions))

    def accuracy(self, model: int) -> Accuracy | None:
        return None

    def figures(self, finals: np.ndarray) -> Sequence[Mapping[str, float]]:
        """For each model, the fields of its `Model` that only this kind has."""
        return [{}] * len(finals)

    def noise(self, luck: np.ndarray, items: Partition | None) -> np.ndarray | float:
        """Draws like `luck` of how far the totals would differ, if all answers were given anew."""
        return 0

    def position_bias(self) -> Value | None:
        return None

    def tables(self, models: Sequence[Model], numbers: Sequence[int]) -> list[Table]:
        """Further ones for the report, about these models."""
        return []

    def judging(self, models: list[str]) -> Judging | None:
        return None

    def breakdown(self, pair: list[int]) -> Breakdown | None:
        return None

    def varied(self, rows: np.ndarray) -> np.ndarray:
        """These items in the order in which they make good examples."""
        return rows
