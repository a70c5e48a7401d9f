"""Forecasts each model's final count of hits, from the models' votes and any probabilities.

The count is a model's hits so far plus a sum over the missing labels, whose chances come from
`label_model`. A gap between two counts is uncertain for two reasons: the label model's weights
are uncertain, and the labels are random even under known weights. The second is called noise here.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxsel.core.metric import Metric
from jaxsel.data.pool import Pool
from jaxsel.forecasters import label_model
from jaxsel.forecasters.contract import Comparison, Contenders, Forecaster, Survey
from jaxsel.forecasters.label_model import Assumptions, NextLabel, Posterior, second_moment
from jaxsel.forecasters.patterns import MAX_WEIGHTED, Patterns, find_patterns
from jaxsel.forecasters.sums import sum_of
from jaxsel.kinds.classes.accuracy import Accuracy

MAX_CONTENDERS = MAX_WEIGHTED
_CONSENSUS_LABELS = 10  # what agreeing with the others is worth, in choosing the contenders
_PATTERNS_AT_ONCE = 192  # a chunk of the pool, which bounds the memory and suits the cache


class Fit(NamedTuple):
    """The label model has D weights: one for each contender, and a few others."""

    contenders: jax.Array  # [S] models
    posterior: Posterior
    next_label: NextLabel  # [chunks, …]
    slopes: jax.Array  # [D, D] of the expected features' totals, in the weights


class State(NamedTuple):
    counts: jax.Array  # [P, G] labels of each outcome
    hits: jax.Array  # [K]
    totals: jax.Array  # [K] expected final hits, or -inf for a model that is no contender
    fit: Fit


class VoteForecaster(Forecaster):
    """Items with the same predictions form a pattern, which makes it fast on large pools.

    With probabilities, every item is a pattern of its own.
    """

    @classmethod
    def serves(cls, metric: Metric) -> bool:
        return isinstance(metric, Accuracy)

    def prepare(self, pool: Pool) -> Patterns:
        return find_patterns(pool)

    def init(self, data: Patterns, params: Mapping[str, Any]) -> State:
        size = min(data.twin.size, MAX_CONTENDERS)
        weights, _ = label_model.prior(data, size, _assumed(data, params))
        square = jnp.zeros((weights.size, weights.size), jnp.float32)
        by_pattern = jnp.zeros(_chunks(data).shape, jnp.float32)
        chances = jnp.repeat(by_pattern[:, None], data.shares.shape[1], axis=1)
        fit = Fit(
            contenders=jnp.arange(size, dtype=jnp.int32),
            posterior=Posterior(weights, square),
            next_label=NextLabel(chances, sensitivity=by_pattern, reach=by_pattern),
            slopes=square,
        )
        hits = jnp.zeros(data.twin.size, jnp.float32)
        return State(jnp.zeros_like(data.shares), hits, hits, fit)

    def update(self, data: Patterns, state: State, item: jax.Array, label: jax.Array) -> State:
        row = data.pattern_of[item]
        classes = data.classes[row]
        outcome = jnp.arange(classes.size) == jnp.argmax((classes == label) | (classes < 0))
        hits = Accuracy().scores(data.predictions[row], label)
        return _count(data, state, row, outcome.astype(jnp.float32), hits)

    def reserve(self, data: Patterns, state: State, item: jax.Array) -> State:
        row = data.pattern_of[item]
        hits = _expected_hits(data, state.fit, row)
        return _count(data, state, row, _chances(state.fit, row), hits)

    def fit(
        self, data: Patterns, params: Mapping[str, Any], state: State
    ) -> tuple[State, Contenders]:
        assumed, contenders = _assumed(data, params), _contenders(data, state)
        size, weights = contenders.size, state.fit.posterior.weights
        by_model = jnp.zeros_like(state.hits).at[state.fit.contenders].set(weights[:size])
        start = weights.at[:size].set(by_model[contenders])
        posterior = label_model.fit(data, contenders, state.counts, start, assumed)

        def add_chunk(sums: tuple, part: tuple) -> tuple[tuple, NextLabel]:
            (totals, slopes), (rows, left) = sums, part
            chunk = label_model.take(data, contenders, state.counts, rows)
            ahead = label_model.next_label(chunk, left, posterior, assumed)
            centre, mass = chunk.mean(ahead.chances), left * ahead.sensitivity * ahead.chances
            more_slopes = chunk.total(lambda g, x: second_moment(mass[g], x - centre))
            return (totals + centre[:size] @ left, slopes + more_slopes), ahead

        first = state.hits[contenders], jnp.zeros_like(posterior.root)
        parts = _chunks(data), _unlabelled(data, state)
        (totals, slopes), next_label = jax.lax.scan(add_chunk, first, parts)
        totals = jnp.where(data.twin[contenders] == contenders, totals, -jnp.inf)
        fit, leader = Fit(contenders, posterior, next_label, slopes), totals.argmax()

        # The slopes give the noise nearly enough to choose the finalists.
        contrasts, gap_slopes = _gaps_to(leader, fit)
        noise = (gap_slopes * contrasts).sum(axis=1)
        variances = noise + jnp.square(gap_slopes @ posterior.root).sum(axis=1)
        totals = jnp.full_like(state.hits, -jnp.inf).at[contenders].set(totals)
        return state._replace(totals=totals, fit=fit), Contenders(contenders, leader, variances)

    def means(self, state: State) -> jax.Array:
        return state.totals

    def compare(
        self, data: Patterns, params: Mapping[str, Any], state: State, finalists: jax.Array
    ) -> Comparison:
        fit, root = state.fit, state.fit.posterior.root
        contrasts, gap_slopes = _gaps_to(finalists[0], fit)
        through_weights = (gap_slopes @ root)[finalists]
        # A label moves a gap directly, and indirectly by what it says about the weights.
        indirect = _assumed(data, params).indirect * through_weights @ root.T
        effects = jnp.vstack([contrasts[finalists], indirect])

        def add_chunk(noise: jax.Array, part: tuple) -> tuple[jax.Array, jax.Array]:
            rows, left, ahead = part
            chunk = label_model.take(data, fit.contenders, state.counts, rows)
            centre = chunk.mean(ahead.chances)

            def terms(g: jax.Array, x: jax.Array) -> tuple[jax.Array, jax.Array]:
                direct, indirect = jnp.split(effects @ (x - centre), 2)
                move = ahead.reach * direct + ahead.sensitivity * indirect
                mass = left * ahead.reach * ahead.chances[g]
                return second_moment(mass, direct), ahead.chances[g] * jnp.square(move)

            more_noise, moves = chunk.total(terms)
            return noise + more_noise, moves

        no_noise = jnp.zeros((finalists.size, finalists.size), jnp.float32)
        parts = _chunks(data), _unlabelled(data, state), fit.next_label
        noise, moves = jax.lax.scan(add_chunk, no_noise, parts)
        moves = jax.lax.collapse(moves.swapaxes(0, 1), 1)[:, : data.sizes.size]
        return Comparison(noise + through_weights @ through_weights.T, moves)

    def survey(
        self, data: Patterns, params: Mapping[str, Any], state: State, finalists: jax.Array
    ) -> Survey:
        fit, leader = state.fit, finalists[0]
        parts = _chunks(data), _unlabelled(data, state), fit.next_label

        def sums_of(number: jax.Array) -> tuple[jax.Array, ...]:
            rows, left, ahead = jax.tree.map(lambda leaf: leaf[number], parts)
            chunk = label_model.take(data, fit.contenders, state.counts, rows)
            outcomes, centre = data.outcomes[rows].T, chunk.mean(ahead.chances)

            def gain(g: jax.Array) -> jax.Array:
                return (outcomes == g).astype(jnp.float32) - (outcomes[leader] == g)

            mean_gain = chunk.total(lambda g, x: ahead.chances[g] * gain(g))

            def terms(g: jax.Array, x: jax.Array) -> tuple[jax.Array, ...]:
                surprise = gain(g) - mean_gain
                weighted = left * ahead.chances[g] * surprise
                return (
                    (ahead.sensitivity * weighted) @ (x - centre).T,
                    (weighted * surprise) @ ahead.reach,
                    (ahead.reach * weighted) @ surprise[finalists].T,
                )

            return mean_gain @ left, *chunk.total(terms)

        gains, slopes, noise, shared_noise = sum_of(sums_of, len(_chunks(data)))
        through_weights = slopes @ fit.posterior.root
        return Survey(
            lags=state.hits[leader] - state.hits - gains,
            variances=noise + jnp.square(through_weights).sum(axis=1),
            covariances=shared_noise + through_weights @ through_weights[finalists].T,
        )

    def inflation(self, data: Patterns, params: Mapping[str, Any]) -> jax.Array:
        # Few models say little about an item, and the label model is then wrong more often.
        return 1 + _assumed(data, params).caution / data.num_distinct


def _assumed(data: Patterns, params: Mapping[str, Any]) -> Assumptions:
    return label_model.assumptions(data, params, Assumptions())


def _count(
    data: Patterns, state: State, row: jax.Array, outcome: jax.Array, hits: jax.Array
) -> State:
    totals = state.totals + hits - _expected_hits(data, state.fit, row)
    return State(state.counts.at[row].add(outcome), state.hits + hits, totals, state.fit)


def _chances(fit: Fit, row: jax.Array) -> jax.Array:
    """[G] The chance of each outcome of one pattern."""
    chunk, place = jnp.divmod(row, fit.next_label.chances.shape[2])
    return fit.next_label.chances[chunk, :, place]


def _expected_hits(data: Patterns, fit: Fit, row: jax.Array) -> jax.Array:
    outcomes = data.outcomes[row]
    return jnp.where(outcomes >= 0, _chances(fit, row)[outcomes], 0)


def _contenders(data: Patterns, state: State) -> jax.Array:
    """[S] All models, or those with the most hits, the consensus counting as a few labels."""
    models = jnp.arange(state.hits.size, dtype=jnp.int32)
    if models.size <= MAX_CONTENDERS:
        return models
    # The consensus stands in for missing labels, so it must not outweigh the last ones.
    worth = jnp.minimum(_CONSENSUS_LABELS, _unlabelled(data, state).sum())
    promise = jnp.where(data.twin == models, state.hits + worth * data.agreement, -1)
    return jnp.sort(jax.lax.top_k(promise, MAX_CONTENDERS)[1])


def _gaps_to(leader: jax.Array, fit: Fit) -> tuple[jax.Array, jax.Array]:
    """[S, D] Each contender's gap to the leader in terms of the features, and its slopes."""
    rows = jnp.eye(fit.contenders.size, len(fit.slopes), dtype=jnp.float32)
    contrasts = rows - rows[leader]
    return contrasts, contrasts @ fit.slopes


def _chunks(data: Patterns) -> jax.Array:
    """[chunks, n] The numbers of the patterns. The last few lie past the end."""
    count = -(-data.sizes.size // _PATTERNS_AT_ONCE)
    return jnp.arange(count * -(-data.sizes.size // count)).reshape(count, -1)


def _unlabelled(data: Patterns, state: State) -> jax.Array:
    """[chunks, n] How many items of each pattern have no label."""
    unlabelled = jnp.round(data.sizes - state.counts.sum(axis=1))
    return unlabelled.at[_chunks(data)].get(mode="fill", fill_value=0)
