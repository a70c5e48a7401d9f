"""Forecasts any metric, given a model of the missing labels.

A metric is a function of sums over items. The sums' means follow from the label model, and the
function is linearised there. Each possible label of an item then has a known effect on each model's
value, and the rest is as for accuracy: a gap is uncertain through the label model's weights, and
through the noise of the labels under known weights.
"""

import abc
import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxsel.core.metric import Metric, Totals
from jaxsel.forecasters.contract import Comparison, Contenders, Forecaster, Spread, Survey
from jaxsel.forecasters.sums import sum_by_class, sum_of

_INDIRECT = 1.0  # the weight, in an item's worth, of what its label says about other items


class Outcomes(NamedTuple):
    """The G labels that each pattern may have, under a label model with D weights."""

    labels: jax.Array  # [G, P]
    chances: jax.Array  # [G, P]
    sensitivity: jax.Array  # [P] how far the chances follow a change in the weights
    reach: jax.Array  # [P] how many items' worth of noise one more label settles
    root: jax.Array  # [D, D] the weights' covariance is root @ root.T


class State(NamedTuple):
    labels: Any  # what the label model keeps of the labels
    outcomes: Outcomes
    left: jax.Array  # [P] items without a label
    seen: Totals  # of the labelled items
    expected: Totals  # of the whole pool
    scale: jax.Array  # [] items for each unit of the metric
    is_copy: jax.Array  # [K]
    through_weights: jax.Array  # [K, D] how each gap to the leader follows the whitened weights
    noise: jax.Array  # [K] the variance of each such gap under known weights


class Linearised(Forecaster):
    """A subclass models the labels. Its data has the metric's `outputs` [K, P].

    Patterns come last, since XLA vectorises only the last axis. A metric does not mind, as it
    treats each model's output on each item by itself.
    """

    @abc.abstractmethod
    def no_labels(self, data: Any, params: Mapping[str, Any]) -> Any:
        """The label model's state without any label."""

    @abc.abstractmethod
    def observe(self, data: Any, labels: Any, row: jax.Array, label: jax.Array) -> Any:
        """That state with one more label of a pattern."""

    @abc.abstractmethod
    def suppose(self, data: Any, labels: Any, row: jax.Array, chances: jax.Array) -> Any:
        """That state with one more label that is not known yet, and has these chances [G]."""

    @abc.abstractmethod
    def predict(
        self, data: Any, params: Mapping[str, Any], labels: Any, left: jax.Array
    ) -> tuple[Any, Outcomes]:
        """Fits the label model."""

    @abc.abstractmethod
    def slopes(self, data: Any, outcomes: Outcomes) -> Callable[[jax.Array], jax.Array]:
        """From an outcome's number to [D, P], the slopes of its log chances in the weights.

        All outcomes' slopes together would be too large to carry from label to label.
        """

    def init(self, data: Any, params: Mapping[str, Any]) -> State:
        labels, num_models = self.no_labels(data, params), data.twin.size
        _, shapes = jax.eval_shape(self.predict, data, params, labels, data.sizes)
        outcomes = jax.tree.map(jnp.zeros_like, shapes)
        nothing = self.metric.empty_totals(data.outputs[:, 0].shape, outcomes.labels.dtype)
        nothing = jax.tree.map(jnp.float32, nothing)
        return State(
            labels=labels,
            outcomes=outcomes,
            left=data.sizes,
            seen=nothing,
            expected=nothing,
            scale=jnp.float32(1),
            is_copy=data.twin != jnp.arange(num_models),
            through_weights=jnp.zeros((num_models, len(outcomes.root)), jnp.float32),
            noise=jnp.zeros(num_models, jnp.float32),
        )

    def update(self, data: Any, state: State, item: jax.Array, label: jax.Array) -> State:
        row = data.pattern_of[item]
        without = jax.tree.map(jnp.subtract, state.expected, self._expected_of(data, state, row))
        return state._replace(
            labels=self.observe(data, state.labels, row, label),
            left=state.left.at[row].add(-1),
            seen=self.metric.add(state.seen, data.outputs[:, row], label),
            expected=self.metric.add(without, data.outputs[:, row], label),
        )

    def reserve(self, data: Any, state: State, item: jax.Array) -> State:
        row = data.pattern_of[item]
        return state._replace(
            labels=self.suppose(data, state.labels, row, state.outcomes.chances[:, row]),
            left=state.left.at[row].add(-1),
            seen=jax.tree.map(jnp.add, state.seen, self._expected_of(data, state, row)),
        )

    def fit(self, data: Any, params: Mapping[str, Any], state: State) -> tuple[State, Contenders]:
        labels, outcomes = self.predict(data, params, state.labels, state.left)
        to_come = _totals(self.metric, data.outputs, outcomes.labels, state.left * outcomes.chances)
        expected = jax.tree.map(jnp.add, state.seen, to_come)
        values = jnp.where(state.is_copy, -jnp.inf, self.metric.value(expected))
        leader = values.argmax()
        unit = _least_loss(self.metric.value(expected)) if self.metric.is_loss else 1
        state = state._replace(
            labels=labels, outcomes=outcomes, expected=expected, scale=data.sizes.sum() / unit
        )

        def terms(surprise: jax.Array, chances: jax.Array, slopes: jax.Array) -> tuple:
            weighted = state.left * chances * surprise
            return weighted @ slopes.T, (weighted * surprise) @ outcomes.reach

        models = jnp.arange(values.size, dtype=jnp.int32)
        slopes, noise = self._over_outcomes(terms, data, state, models, leader)
        state = state._replace(through_weights=slopes @ outcomes.root, noise=noise)
        return state, Contenders(models, leader, _variances(state))

    def means(self, state: State) -> jax.Array:
        values = self.metric.value(state.expected)
        # Relative to the leader, since float32 would lose small gaps between large totals.
        return jnp.where(state.is_copy, -jnp.inf, state.scale * (values - values.max()))

    def compare(
        self, data: Any, params: Mapping[str, Any], state: State, finalists: jax.Array
    ) -> Comparison:
        through_weights, reach = state.through_weights[finalists], state.outcomes.reach
        through_weights -= through_weights[0]
        indirect = params.get("indirect", _INDIRECT) * through_weights @ state.outcomes.root.T

        def terms(surprise: jax.Array, chances: jax.Array, slopes: jax.Array) -> tuple:
            moves = chances * jnp.square(reach * surprise + indirect @ slopes)
            return (state.left * reach * chances * surprise) @ surprise.T, moves

        noise, moves = self._over_outcomes(terms, data, state, finalists, finalists[0])
        return Comparison(noise + through_weights @ through_weights.T, moves)

    def survey(
        self, data: Any, params: Mapping[str, Any], state: State, finalists: jax.Array
    ) -> Survey:
        def term(surprise: jax.Array, chances: jax.Array, slopes: jax.Array) -> jax.Array:
            return (state.left * state.outcomes.reach * chances * surprise) @ surprise[finalists].T

        noise = self._over_outcomes(term, data, state, jnp.arange(data.twin.size), finalists[0])
        shared = state.through_weights @ state.through_weights[finalists].T
        return Survey(-self.means(state)[data.twin], Spread(_variances(state), noise + shared))

    def sampling(self, data: Any, state: State, models: jax.Array, finalists: jax.Array) -> Spread:
        effects_of = self._effects_on(data, state, models, finalists[0])
        on_finalists = self._effects_on(data, state, finalists, finalists[0])

        def terms(g: jax.Array) -> Spread:
            weighted = data.sizes * state.outcomes.chances[g] * effects_of(g)
            return Spread((weighted * effects_of(g)).sum(axis=1), weighted @ on_finalists(g).T)

        return sum_of(terms, len(state.outcomes.labels))

    def _over_outcomes(
        self,
        term: Callable[..., Any],
        data: Any,
        state: State,
        models: jax.Array,
        leader: jax.Array,
    ) -> Any:
        """The sum of `term(surprise [K, P], chances [P], slopes [D, P])` over the outcomes.

        The surprise is how far an outcome would move these models' gaps to the leader.
        """
        outcomes, effects_of = state.outcomes, self._effects_on(data, state, models, leader)
        slopes_of, count = self.slopes(data, outcomes), len(outcomes.labels)
        mean = sum_of(lambda g: outcomes.chances[g] * effects_of(g), count)
        return sum_of(
            lambda g: term(effects_of(g) - mean, outcomes.chances[g], slopes_of(g)), count
        )

    def _effects_on(
        self, data: Any, state: State, models: jax.Array, leader: jax.Array
    ) -> Callable[[jax.Array], jax.Array]:
        """From an outcome's number to [M, P], what it adds to these models' gaps to the leader."""
        gradient = jax.grad(lambda totals: self.metric.value(totals).sum())(state.expected)

        def effects_on(some: jax.Array) -> Callable[[jax.Array], jax.Array]:
            rates = {key: state.scale * slopes[some] for key, slopes in gradient.items()}
            return functools.partial(_effects, self.metric, rates, data.outputs[some])

        on_models, on_leader = effects_on(models), effects_on(leader[None])
        return lambda g: on_models(state.outcomes.labels[g]) - on_leader(state.outcomes.labels[g])

    def _expected_of(self, data: Any, state: State, row: jax.Array) -> Totals:
        """What one item of a pattern is expected to add to the totals."""
        labels, chances = state.outcomes.labels[:, row, None], state.outcomes.chances[:, row, None]
        return _totals(self.metric, data.outputs[:, row, None], labels, chances)


def _least_loss(values: jax.Array) -> jax.Array:
    """The unit of gaps. A perfect model's would overflow, so a share of the next stands in."""
    losses = jnp.abs(values)
    is_flawed = losses > 1e-12 * losses.max()
    least = jnp.nan_to_num(losses.min(where=is_flawed, initial=jnp.inf), posinf=1)
    return jnp.where(is_flawed.all(), least, 1e-3 * least)


def _variances(state: State) -> jax.Array:
    return state.noise + jnp.square(state.through_weights).sum(axis=1)


def _totals(metric: Metric, outputs: jax.Array, labels: jax.Array, weights: jax.Array) -> Totals:
    """The totals of patterns whose outcomes have these labels [G, P] and weights [G, P]."""
    shape = outputs.shape[:2]

    def of_outcome(g: jax.Array) -> Totals:
        totals = {}
        for key, (amount, of_class) in metric.statistics(outputs, labels[g][None]).items():
            amounts = jnp.broadcast_to(amount, shape).astype(jnp.float32)
            if of_class is None:
                totals[key] = jnp.matmul(amounts, weights[g], precision="highest")
            else:
                totals[key] = sum_by_class(amounts * weights[g], of_class, metric.num_classes)
        return totals

    return sum_of(of_outcome, len(labels))


def _effects(metric: Metric, gradient: Totals, outputs: jax.Array, labels: jax.Array) -> jax.Array:
    """[K, P] What each pattern would add to each model's value, if it had these labels [P]."""
    effects = jnp.zeros(outputs.shape[:2], jnp.float32)
    models = jnp.arange(len(outputs))[:, None]
    for key, (amount, of_class) in metric.statistics(outputs, labels[None]).items():
        slope = gradient[key][:, None] if of_class is None else gradient[key][models, of_class]
        effects += amount * slope
    return effects
