"""Forecasts each model's final count of hits, from the models' votes and any probabilities.

The count is a model's hits so far plus a sum over the missing labels, whose chances come from
`label_model`. A gap between two counts is uncertain for two reasons: the label model's weights
are uncertain, and the labels are random even under known weights. The second is called noise here.
"""

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxsel.core.metric import Metric
from jaxsel.data.pool import Pool
from jaxsel.forecasters import label_model
from jaxsel.forecasters.contract import Comparison, Contenders, Forecaster, Spread, Survey
from jaxsel.forecasters.label_model import Assumptions, Guess, NextLabel, Posterior
from jaxsel.forecasters.patterns import MAX_WEIGHTED, Patterns, find_patterns
from jaxsel.forecasters.sums import in_lockstep, second_moment, sum_of
from jaxsel.kinds.classes.accuracy import Accuracy

MAX_CONTENDERS = MAX_WEIGHTED
_CONSENSUS_LABELS = 10  # what agreeing with the others is worth, in choosing the contenders
_PATTERNS_AT_ONCE = 192  # in a chunk of the pool, which bounds the memory and suits the cache
_MOST_CHUNKS = 400  # a vast pool has wider ones, whose products several cores can share
_SAMPLED_CHUNKS = 20  # are enough to tell how far two models differ on an item


class Fit(NamedTuple):
    """The label model has D weights: one for each contender, and a few others."""

    contenders: jax.Array  # [S] models
    posterior: Posterior
    guess: Guess  # [chunks, …]
    slopes: jax.Array  # [S, D] of the contenders' totals, in the weights
    noise: jax.Array  # [S, S] their covariance under known weights
    influence: jax.Array  # [K, D] how the totals follow the slope of a label's log chance


class State(NamedTuple):
    counts: jax.Array  # [P, G] labels of each outcome
    hits: jax.Array  # [K]
    totals: jax.Array  # [K] expected final hits, or -inf for a model that is no contender
    fit: Fit
    assumed: Assumptions


class VoteForecaster(Forecaster):
    """Items with the same predictions form a pattern, which makes it fast on large pools.

    With probabilities, every item is a pattern of its own.
    """

    stale_share = 0.25

    @classmethod
    def serves(cls, metric: Metric) -> bool:
        return isinstance(metric, Accuracy)

    def prepare(self, pool: Pool) -> Patterns:
        return find_patterns(pool)

    def init(self, data: Patterns, params: Mapping[str, Any]) -> State:
        size = min(data.twin.size, MAX_CONTENDERS)
        weights, _ = label_model.prior(data, size, _assumed(data, params))
        chunks, zeros = _chunks(data), functools.partial(jnp.zeros, dtype=jnp.float32)
        chances = zeros((len(chunks), data.shares.shape[1], chunks.shape[1]))
        fit = Fit(
            contenders=jnp.arange(size, dtype=jnp.int32),
            posterior=Posterior(weights, zeros((weights.size, weights.size))),
            guess=Guess(chances, flattening=zeros(chunks.shape)),
            slopes=zeros((size, weights.size)),
            noise=zeros((size, size)),
            influence=zeros((data.twin.size, weights.size)),
        )
        hits = zeros(data.twin.size)
        return State(jnp.zeros_like(data.shares), hits, hits, fit, _assumed(data, params))

    def update(self, data: Patterns, state: State, item: jax.Array, label: jax.Array) -> State:
        """Moves the totals directly, and by one linear step of the weights."""
        row, fit = jnp.asarray(data.pattern_of[item]), state.fit
        classes = data.classes[row]
        outcome = jnp.arange(classes.size) == jnp.argmax((classes == label) | (classes < 0))
        counts = state.counts.at[row].add(outcome.astype(jnp.float32))
        # If the old counts were read too, XLA would copy all of them for each label.
        ahead = _next_label_of(data, state, row, counts[row] - outcome)
        hits = Accuracy().scores(data.predictions[row], label)
        features = label_model.take(data, fit.contenders, row[None]).features[:, :, 0]
        surprise = ahead.sensitivity * ((outcome - ahead.chances)[:, None] * features).sum(axis=0)
        directly = ahead.reach * (hits - _expected_hits(data, row, ahead.chances))
        return state._replace(
            counts=counts,
            hits=state.hits + hits,
            totals=state.totals + directly + (fit.influence * surprise).sum(axis=1),
        )

    def reserve(self, data: Patterns, state: State, item: jax.Array) -> State:
        row = data.pattern_of[item]
        chances = _next_label_of(data, state, row, state.counts[row]).chances
        hits = state.hits + _expected_hits(data, row, chances)
        return state._replace(counts=state.counts.at[row].add(chances), hits=hits)

    def fit(
        self, data: Patterns, params: Mapping[str, Any], state: State
    ) -> tuple[State, Contenders]:
        contenders = _contenders(data, state)
        size, weights = contenders.size, state.fit.posterior.weights
        by_model = jnp.zeros_like(state.hits).at[state.fit.contenders].set(weights[:size])
        start = weights.at[:size].set(by_model[contenders])
        posterior = label_model.fit(data, contenders, state.counts, start, state.assumed)

        def add_chunk(sums: tuple, rows: jax.Array) -> tuple[tuple, Guess]:
            chunk = label_model.take(data, contenders, rows)
            guess = label_model.guess(chunk, posterior)
            left, ahead = _next_labels(data, state, rows, guess)
            centre, mass = chunk.mean(ahead.chances), left * ahead.chances

            def moments(g: jax.Array, x: jax.Array) -> tuple[jax.Array, jax.Array]:
                votes = (x - centre)[:size]
                slopes = (mass[g] * ahead.sensitivity * votes) @ (x - centre).T
                return slopes, second_moment(mass[g] * ahead.reach, votes)

            more = centre[:size] @ left, *chunk.total(moments)
            return jax.tree.map(jnp.add, sums, more), guess

        first = state.hits[contenders], *map(jnp.zeros_like, (state.fit.slopes, state.fit.noise))
        (totals, slopes, noise), guess = jax.lax.scan(add_chunk, first, _chunks(data))
        totals = jnp.where(data.twin[contenders] == contenders, totals, -jnp.inf)
        influence = state.assumed.indirect * slopes @ posterior.covariance
        influence = jnp.zeros_like(state.fit.influence).at[contenders].set(influence)
        fit, leader = Fit(contenders, posterior, guess, slopes, noise, influence), totals.argmax()
        variances = _covariance(fit, jnp.arange(size), leader).diagonal()
        totals = jnp.full_like(state.hits, -jnp.inf).at[contenders].set(totals)
        return state._replace(totals=totals, fit=fit), Contenders(contenders, leader, variances)

    def means(self, state: State) -> jax.Array:
        return state.totals

    def compare(
        self, data: Patterns, params: Mapping[str, Any], state: State, finalists: jax.Array
    ) -> Comparison:
        fit = state.fit
        # A label moves a gap directly, and indirectly by what it says about the weights.
        votes = jax.nn.one_hot(finalists, fit.slopes.shape[1], dtype=jnp.float32)
        influence = fit.influence[fit.contenders[finalists]]
        effects = jnp.vstack([votes - votes[0], influence - influence[0]])

        def moves_in(part: tuple) -> jax.Array:
            rows, guess = part
            _, ahead = _next_labels(data, state, rows, guess)
            chunk = label_model.take(data, fit.contenders, rows)
            centre = chunk.mean(ahead.chances)

            def term(g: jax.Array, x: jax.Array) -> jax.Array:
                direct, indirect = jnp.split(effects @ (x - centre), 2)
                move = ahead.reach * direct + ahead.sensitivity * indirect
                return ahead.chances[g] * jnp.square(move)

            return chunk.total(term)

        moves = jax.lax.map(moves_in, (_chunks(data), fit.guess))
        moves = jax.lax.collapse(moves.swapaxes(0, 1), 1)[:, : data.sizes.size]
        return Comparison(_covariance(fit, finalists, finalists[0]), moves)

    def survey(
        self, data: Patterns, params: Mapping[str, Any], state: State, finalists: jax.Array
    ) -> Survey:
        fit, num_models = state.fit, state.hits.size
        places = jnp.searchsorted(fit.contenders, finalists)
        covariance = _covariance(fit, jnp.arange(fit.contenders.size), places[0])
        lags = state.totals[finalists[0]] - state.totals[fit.contenders]
        found = Survey(lags, Spread(covariance.diagonal(), covariance[:, places]))
        if fit.contenders.size == num_models:
            return found
        others = jnp.setdiff1d(
            jnp.arange(num_models), fit.contenders, size=num_models - fit.contenders.size
        )
        order = jnp.argsort(jnp.r_[fit.contenders, others])
        more = _survey_of(others, data, state, places)
        return jax.tree.map(lambda *parts: jnp.concatenate(parts)[order], found, more)

    def sampling(
        self, data: Patterns, state: State, models: jax.Array, finalists: jax.Array
    ) -> Spread:
        step = -(-len(_chunks(data)) // _SAMPLED_CHUNKS)
        parts = jax.tree.map(lambda leaf: leaf[::step], (_chunks(data), state.fit.guess))

        def sums_of(number: jax.Array) -> tuple[jax.Array, Spread]:
            rows, guess = jax.tree.map(lambda leaf: leaf[number], parts)
            left, ahead = _next_labels(data, state, rows, guess)
            counts = (rows < data.sizes.size) * state.counts[rows].T + left * ahead.chances

            def terms(g: jax.Array) -> Spread:
                hits = (g == data.outcomes[rows].T).astype(jnp.float32)
                gains, theirs = (hits[some] - hits[finalists[0]] for some in (models, finalists))
                return Spread(jnp.square(gains) @ counts[g], (counts[g] * gains) @ theirs.T)

            return counts.sum(), sum_of(terms, len(counts))

        items, spread = sum_of(sums_of, len(parts[0]))
        return jax.tree.map(lambda sums: sums * data.sizes.sum() / items.clip(min=1), spread)

    def inflation(self, data: Patterns, params: Mapping[str, Any]) -> jax.Array:
        # Few models say little about an item, and the label model is then wrong more often.
        return 1 + _assumed(data, params).caution / data.num_distinct


def _assumed(data: Patterns, params: Mapping[str, Any]) -> Assumptions:
    return jax.tree.map(jnp.float32, label_model.assumptions(data, params, Assumptions()))


def _survey_of(others: jax.Array, data: Patterns, state: State, places: jax.Array) -> Survey:
    """Sets models that the fit left out against the contenders at these places [F]."""
    fit, leader = state.fit, state.fit.contenders[places[0]]

    def sums_of(number: jax.Array) -> tuple[jax.Array, ...]:
        rows, guess = jax.tree.map(lambda leaf: leaf[number], (_chunks(data), fit.guess))
        left, ahead = _next_labels(data, state, rows, guess)
        chunk, outcomes = label_model.take(data, fit.contenders, rows), data.outcomes[rows].T
        theirs, leaders = outcomes[others], outcomes[leader]

        def gain(g: jax.Array) -> jax.Array:
            return (theirs == g).astype(jnp.float32) - (leaders == g)

        mean_gain = chunk.total(lambda g, x: ahead.chances[g] * gain(g))

        def terms(g: jax.Array, x: jax.Array) -> tuple[jax.Array, ...]:
            surprise = gain(g) - mean_gain  # its mean is zero, so x needs no centring
            weighted = left * ahead.chances[g] * surprise
            return (
                (ahead.sensitivity * weighted) @ x.T,
                (weighted * surprise) @ ahead.reach,
                (ahead.reach * weighted) @ x.T,
            )

        return mean_gain @ left, *chunk.total(terms)

    gains, slopes, noise, shared_noise = sum_of(sums_of, len(_chunks(data)))
    through_weights = slopes @ fit.posterior.root
    of_finalists = (fit.slopes[places] - fit.slopes[places[0]]) @ fit.posterior.root
    shared_noise = shared_noise[:, places] - shared_noise[:, places[:1]]
    return Survey(
        lags=state.hits[leader] - state.hits[others] - gains,
        spread=Spread(
            variances=noise + jnp.square(through_weights).sum(axis=1),
            covariances=shared_noise + through_weights @ of_finalists.T,
        ),
    )


def _next_labels(
    data: Patterns, state: State, rows: jax.Array, guess: Guess
) -> tuple[jax.Array, NextLabel]:
    """[n] How many items of these patterns have no label, and what the next one may bring."""
    counts = state.counts[rows].T
    left = jnp.where(rows < data.sizes.size, jnp.round(data.sizes[rows] - counts.sum(axis=0)), 0)
    return left, label_model.next_label(guess, counts, left, state.assumed)


def _next_label_of(data: Patterns, state: State, row: jax.Array, counts: jax.Array) -> NextLabel:
    """Of one pattern, which has these counts [G]."""
    chunk, place = jnp.divmod(row, _chunks(data).shape[1])
    guess = jax.tree.map(lambda leaf: leaf[chunk, ..., place], state.fit.guess)
    left = jnp.round(data.sizes[row] - counts.sum())
    return label_model.next_label(guess, counts, left, state.assumed)


def _expected_hits(data: Patterns, row: jax.Array, chances: jax.Array) -> jax.Array:
    outcomes = data.outcomes[row]
    return jnp.where(outcomes >= 0, chances[outcomes], 0)


def _covariance(fit: Fit, places: jax.Array, leader: jax.Array) -> jax.Array:
    """[F, F] Of the gaps to the leader of the contenders at these places [F]."""
    through_weights = (fit.slopes[places] - fit.slopes[leader]) @ fit.posterior.root
    noise = fit.noise[places] - fit.noise[leader]
    return noise[:, places] - noise[:, leader, None] + through_weights @ through_weights.T


def _contenders(data: Patterns, state: State) -> jax.Array:
    """[S] All models, or those with the most hits, the consensus counting as a few labels."""
    models = jnp.arange(state.hits.size, dtype=jnp.int32)
    if models.size <= MAX_CONTENDERS:
        return models
    # The consensus stands in for missing labels, so it must not outweigh the last ones.
    worth = jnp.minimum(_CONSENSUS_LABELS, jnp.round(data.sizes.sum() - state.counts.sum()))
    promise = jnp.where(data.twin == models, state.hits + worth * data.agreement, -1)
    return jnp.sort(jax.lax.top_k(promise, MAX_CONTENDERS)[1])


def _chunks(data: Patterns) -> jax.Array:
    """[chunks, n] The numbers of the patterns. The last few lie past the end."""
    most = 1 if in_lockstep.value else _MOST_CHUNKS
    count = min(-(-data.sizes.size // _PATTERNS_AT_ONCE), most)
    width = -(-data.sizes.size // (count * 16)) * 16  # whole vectors
    return jnp.arange(count * width).reshape(count, width)
