"""Bayes Picker: forecast each model's final count of hits, and ask for what could change the lead.

A model's final count is its hits so far plus a sum over the missing labels, which `label_model`
forecasts. The counts are taken to be jointly Gaussian. The model with the highest mean is
recommended, and the next item is the one whose label would move its gaps to the closest rivals
most. docs/bayes-picker.md has the equations.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxsel.strategies import label_model
from jaxsel.strategies.contract import Belief, Params, Strategy
from jaxsel.strategies.label_model import Assumptions, Forecast, second_moment
from jaxsel.strategies.patterns import Patterns, find_patterns

MAX_CONTENDERS = 48
_FINALISTS = 16
_DRAWS = 1000
_PATTERNS_AT_ONCE = 192

# A fit is renewed once the labels have grown by this share, or by the second if it was sure.
_STALE, _STALE_IF_SURE = 0.04, 0.25
_PATTERNS_PER_LABEL = 50_000  # a fit of a vast pool is dear, so it lasts a label for each of these


class Fit(NamedTuple):
    """S contenders have a weight each. The F finalists are the leader and its closest rivals."""

    contenders: jax.Array  # [S] models
    weights: jax.Array  # [D]
    chances: jax.Array  # [P, G] of each outcome
    values: jax.Array  # [P] of one more label
    totals: jax.Array  # [K] expected final hits, or -inf for a model that does not contend
    finalists: jax.Array  # [F] models
    gaps: jax.Array  # [F, draws] to the best model, in items
    expires: jax.Array  # [] at this many labels


class State(NamedTuple):
    counts: jax.Array  # [P, G] labels of each outcome
    hits: jax.Array  # [K]
    labels: jax.Array  # []
    fit: Fit


def bayes_picker() -> Strategy:
    """It has nothing to tune, and says how sure it is."""
    return Strategy(
        name="bayes_picker",
        prepare=find_patterns,
        init=init,
        score=score,
        update=update,
        reserve=reserve,
        refit=refit,
        recommend=recommend,
        belief=belief,
    )


def init(patterns: Patterns, params: Params, key: jax.Array) -> State:
    """A state without labels, whose fit is empty and has expired."""
    num_models = patterns.twin.size
    size, finalists = min(num_models, MAX_CONTENDERS), min(num_models, _FINALISTS)
    counts, hits = jnp.zeros(patterns.shares.shape), jnp.zeros(num_models)
    fit = Fit(
        contenders=jnp.arange(size),
        weights=label_model.prior(patterns, size, Assumptions(**params))[0],
        chances=counts,
        values=counts[:, 0],
        totals=hits,
        finalists=jnp.arange(finalists),
        gaps=jnp.zeros((finalists, _DRAWS)),
        expires=jnp.float32(0),
    )
    return State(counts, hits, jnp.float32(0), fit)


def update(
    patterns: Patterns, params: Params, state: State, item: jax.Array, label: jax.Array
) -> State:
    row = patterns.pattern_of[item]
    classes = patterns.classes[row]
    outcome = jax.nn.one_hot(jnp.argmax((classes == label) | (classes < 0)), classes.size)
    return _count(patterns, state, row, outcome, patterns.predictions[row] == label)


def reserve(patterns: Patterns, params: Params, state: State, item: jax.Array) -> State:
    """Counts the forecast in place of the label: the means stay, and the doubt it covers goes."""
    row = patterns.pattern_of[item]
    hits = _expected_hits(patterns, state.fit, row)
    return refit(patterns, params, _count(patterns, state, row, state.fit.chances[row], hits))


def refit(patterns: Patterns, params: Params, state: State) -> State:
    def renew() -> Fit:
        with jax.default_matmul_precision("highest"):
            return _fit(patterns, state, Assumptions(**params))

    expired = state.labels >= state.fit.expires
    return state._replace(fit=jax.lax.cond(expired, renew, lambda: state.fit))


def score(patterns: Patterns, params: Params, state: State) -> jax.Array:
    return state.fit.values[patterns.pattern_of]


def recommend(patterns: Patterns, params: Params, state: State) -> jax.Array:
    """[K] The expected lead over the best other model, or the lag behind it."""
    totals = state.fit.totals[patterns.twin]
    return jnp.round(totals - totals.max(), 3)  # so that exact ties stay ties


def belief(patterns: Patterns, params: Params, state: State, tolerance: jax.Array) -> Belief:
    fit = state.fit

    def by_model(of_finalists: jax.Array, others: jax.Array) -> jax.Array:
        return others.at[fit.finalists].set(of_finalists)[patterns.twin]

    nil, lag = jnp.zeros_like(fit.totals), fit.totals.max() - fit.totals
    return Belief(
        best=by_model((fit.gaps <= 0.5).mean(axis=1), nil),
        within=by_model((fit.gaps <= tolerance + 0.5).mean(axis=1), nil),
        regret=by_model(fit.gaps.mean(axis=1), lag + fit.gaps[0].mean()),
    )


def _count(
    patterns: Patterns, state: State, row: jax.Array, outcome: jax.Array, hits: jax.Array
) -> State:
    """Adds a label. Until the next fit it corrects the totals, and its pattern is passed over."""
    fit = state.fit._replace(
        totals=state.fit.totals + hits - _expected_hits(patterns, state.fit, row),
        values=state.fit.values.at[row].multiply(0.25),
    )
    return State(state.counts.at[row].add(outcome), state.hits + hits, state.labels + 1, fit)


def _expected_hits(patterns: Patterns, fit: Fit, row: jax.Array) -> jax.Array:
    outcomes = patterns.outcomes[row]
    return jnp.where(outcomes >= 0, fit.chances[row][outcomes], 0)


@jax.jit  # so that a driver which refits in several places traces it once
def _fit(patterns: Patterns, state: State, assumed: Assumptions) -> Fit:
    contenders = _contenders(patterns, state.hits)
    size, num_patterns = contenders.size, len(patterns.sizes)
    by_model = jnp.zeros_like(state.hits).at[state.fit.contenders].set(state.fit.weights[:size])
    start = state.fit.weights.at[:size].set(by_model[contenders])
    posterior = label_model.fit(patterns, contenders, state.counts, start, assumed)

    # The pool is taken a chunk at a time, which bounds the memory and suits the cache.
    num_chunks = -(-num_patterns // _PATTERNS_AT_ONCE)
    chunks = jnp.arange(num_chunks * -(-num_patterns // num_chunks)).reshape(num_chunks, -1)
    unlabelled = jnp.round(patterns.sizes - state.counts.sum(axis=1))
    unlabelled = unlabelled.at[chunks].get(mode="fill", fill_value=0)

    def add_totals(sums: tuple, part: tuple) -> tuple[tuple, Forecast]:
        rows, left = part
        chunk = label_model.take(patterns, contenders, state.counts, rows)
        ahead = label_model.forecast(chunk, left, posterior, assumed)
        centre, mass = chunk.mean(ahead.chances), left * ahead.sensitivity * ahead.chances
        slopes = chunk.total(lambda g, x: second_moment(mass[g], x - centre))
        return (sums[0] + centre[:size] @ left, sums[1] + slopes), ahead

    zeros = state.hits[contenders], jnp.zeros_like(posterior.root)
    (totals, slopes), ahead = jax.lax.scan(add_totals, zeros, (chunks, unlabelled))
    totals = jnp.where(patterns.twin[contenders] == contenders, totals, -jnp.inf)
    leader = totals.argmax()
    lag = (totals[leader] - totals).clip(max=1e9)

    # A gap to the leader is uncertain through the weights, and by the luck of the labels.
    # The slopes give that luck nearly enough to choose the finalists.
    contrasts = jnp.eye(size, len(slopes)) - jax.nn.one_hot(leader, len(slopes))
    slopes = contrasts @ slopes
    through_weights = slopes @ posterior.root
    rough = (slopes * contrasts).sum(axis=1) + jnp.square(through_weights).sum(axis=1)
    top = jax.lax.top_k(_closeness(lag, rough).at[leader].set(jnp.inf), len(state.fit.gaps))[1]
    lag, through_weights = lag[top], through_weights[top]
    teaching = assumed.indirect * through_weights @ posterior.root.T

    def add_luck(luck: jax.Array, part: tuple) -> tuple[jax.Array, jax.Array]:
        """Also [F, n]: the mean square by which a label would move each gap."""
        rows, left, ahead = part
        chunk = label_model.take(patterns, contenders, state.counts, rows)
        centre = chunk.mean(ahead.chances)

        def terms(g: jax.Array, x: jax.Array) -> tuple[jax.Array, jax.Array]:
            own, taught = jnp.split(jnp.vstack([contrasts[top], teaching]) @ (x - centre), 2)
            squares = ahead.chances[g] * jnp.square(ahead.reach * own + ahead.sensitivity * taught)
            return second_moment(left * ahead.reach * ahead.chances[g], own), squares

        more_luck, moves = chunk.total(terms)
        return luck + more_luck, moves

    luck, moves = jax.lax.scan(
        add_luck, jnp.zeros((top.size, top.size)), (chunks, unlabelled, ahead)
    )
    covariance = luck + through_weights @ through_weights.T
    closeness = _closeness(lag, covariance.diagonal())
    urgency = jax.nn.softmax(closeness.at[0].set(-jnp.inf))
    # Few models say little about an item, and the label model is then wrong more often.
    gaps = _sample_gaps(lag, (1 + assumed.caution / patterns.num_distinct) * covariance)
    patience = jnp.where((gaps[0] <= 0.5).all(), _STALE_IF_SURE, _STALE)
    lasts = jnp.maximum(jnp.floor(state.labels * patience), num_patterns // _PATTERNS_PER_LABEL)
    return Fit(
        contenders,
        posterior.weights,
        chances=jax.lax.collapse(ahead.chances.swapaxes(1, 2), 0, 2)[:num_patterns],
        values=(urgency @ moves).ravel()[:num_patterns],
        totals=jnp.full_like(state.hits, -jnp.inf).at[contenders].set(totals),
        finalists=contenders[top],
        gaps=gaps,
        expires=jnp.minimum(state.labels + lasts + 1, patterns.sizes.sum()),
    )


def _closeness(lag: jax.Array, variance: jax.Array) -> jax.Array:
    """The log density of a rival's gap where it would just overtake."""
    variance = variance.clip(min=1e-4)
    return -0.5 * (jnp.square(lag + 0.5) / variance + jnp.log(variance))


def _contenders(patterns: Patterns, hits: jax.Array) -> jax.Array:
    """[S] All models, or those with the most hits, the consensus counting as a few labels."""
    models = jnp.arange(hits.size)
    if hits.size <= MAX_CONTENDERS:
        return models
    standing = jnp.where(patterns.twin == models, hits + 10 * patterns.agreement, -1)
    return jnp.sort(jax.lax.top_k(standing, MAX_CONTENDERS)[1])


def _sample_gaps(lag: jax.Array, covariance: jax.Array) -> jax.Array:
    """[F, draws] Each finalist's gap to the best of them."""
    values, vectors = jnp.linalg.eigh(covariance)
    # The symmetric root, since the signs of the eigenvectors are arbitrary.
    root = (vectors * jnp.sqrt(values.clip(min=0))) @ vectors.T
    finals = root @ _standard_draws()[: lag.size] - lag[:, None]
    return functools.reduce(jnp.maximum, finals) - finals  # XLA is slow at a product under a max


@functools.cache
def _standard_draws() -> np.ndarray:
    """[F, draws] The same every time, so that the same labels give the same verdict."""
    half = np.random.RandomState(0).standard_normal((_FINALISTS, _DRAWS // 2))
    return (np.hstack([half, -half]) / half.std(axis=1, keepdims=True)).astype(np.float32)
