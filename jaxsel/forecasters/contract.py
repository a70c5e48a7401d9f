"""What Bayes Picker needs of a forecaster.

A forecaster models the labels that are still missing. It gives each model's final value as a
Gaussian, and says how far one more label would move the gaps between the models. Values are in
items: on a pool of N items, one point of the metric, or one percent of a loss, is N/100.

    S contenders: the models that the forecaster follows closely
    F finalists: the leader and its closest rivals, chosen by the rule among the contenders
    P patterns: sets of items that the forecaster cannot tell apart
"""

import abc
import dataclasses
import typing
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple, TypeVar

import jax

from jaxsel.core.metric import Metric
from jaxsel.data.pool import Pool

State = Any
"""A pytree with the labels so far, and the latest fit to them."""

_Defaults = TypeVar("_Defaults", bound=NamedTuple)


def overridden(defaults: _Defaults, params: Mapping[str, Any]) -> _Defaults:
    """A forecaster's defaults, but for those that a sweep's parameters set."""
    return defaults._replace(**{key: params[key] for key in defaults._fields if key in params})


class Data(typing.Protocol):
    """A pytree that describes one pool. The rule reads these three arrays of it."""

    @property
    def pattern_of(self) -> jax.Array:
        """[N] Each item's pattern."""

    @property
    def sizes(self) -> jax.Array:
        """[P] The number of items of each pattern."""

    @property
    def twin(self) -> jax.Array:
        """[K] For each model, the first one with the same outputs."""


class Contenders(NamedTuple):
    """What a fit says about the contenders."""

    models: jax.Array  # [S] their numbers
    leader: jax.Array  # [] the place among them of the one with the highest mean
    variances: jax.Array  # [S] of the gap to the leader; a rough figure will do


class Comparison(NamedTuple):
    """The finalists' gaps to the leader."""

    covariance: jax.Array  # [F, F]
    moves: jax.Array  # [F, P] the mean square by which one label of a pattern would move each gap


class Spread(NamedTuple):
    """How far M models' gaps to the leader may stray."""

    variances: jax.Array  # [M]
    covariances: jax.Array  # [M, F] with the finalists' gaps


class Survey(NamedTuple):
    """Every model's gap to the leader."""

    lags: jax.Array  # [K] its mean
    spread: Spread


@dataclasses.dataclass(frozen=True)
class Forecaster(abc.ABC):
    """Pure functions. `params` holds the settings of a sweep, which is usually none."""

    metric: Metric

    stale_share: ClassVar[float] = 0.06
    """A fit is renewed once the labels have grown by this share. The better that `update`
    corrects the means, the higher it can be."""

    @property
    def uses(self) -> tuple[Any, ...]:
        """What a pool should bring along besides predictions."""
        return ("probabilities",) if self.metric.has_probabilities else ()

    @classmethod
    def serves(cls, metric: Metric) -> bool:
        """Whether it can forecast this metric of its kind."""
        return True

    @abc.abstractmethod
    def prepare(self, pool: Pool) -> Data:
        """Describes a pool, in NumPy. The arrays may later be padded with zeros."""

    @abc.abstractmethod
    def init(self, data: Any, params: Mapping[str, Any]) -> State:
        """The state without any label. It is fitted before anything is asked of it."""

    @abc.abstractmethod
    def update(self, data: Any, state: State, item: jax.Array, label: jax.Array) -> State:
        """Counts a label, and corrects the means for it without a new fit."""

    @abc.abstractmethod
    def reserve(self, data: Any, state: State, item: jax.Array) -> State:
        """Counts the forecast of a label that is on its way: it lowers only the variances."""

    @abc.abstractmethod
    def fit(self, data: Any, params: Mapping[str, Any], state: State) -> tuple[State, Contenders]:
        """Fits the model of the missing labels to the labels so far."""

    @abc.abstractmethod
    def means(self, state: State) -> jax.Array:
        """[K] Each model's expected final value, or -inf for one that is no contender."""

    @abc.abstractmethod
    def compare(
        self, data: Any, params: Mapping[str, Any], state: State, finalists: jax.Array
    ) -> Comparison:
        """Compares the contenders at these places [F] with the first, usually the leader."""

    @abc.abstractmethod
    def survey(
        self, data: Any, params: Mapping[str, Any], state: State, finalists: jax.Array
    ) -> Survey:
        """Sets every model against these models [F], the first being the leader."""

    @abc.abstractmethod
    def sampling(self, data: Any, state: State, models: jax.Array, finalists: jax.Array) -> Spread:
        """How far these models' [M] gaps to the first finalist would differ on another such pool.

        That is a sum over all items, of the expected products of their effects on the gaps.
        """

    @abc.abstractmethod
    def inflation(self, data: Any, params: Mapping[str, Any]) -> jax.Array | float:
        """The factor by which a verdict widens the variances, since the model may be wrong."""
