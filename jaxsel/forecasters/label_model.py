"""A Bayesian model of the missing labels: a softmax over each pattern's outcomes.

An outcome's D features are which of the S contending models vote for it, its share of all votes,
whether it has no vote, its class, and any log probabilities that the models give it. The posterior
of their weights is a Laplace approximation. Items of one pattern share whatever the model gets
wrong about it, so each pattern strays from the softmax by a Dirichlet.

Patterns are always the last axis: it is the only one long enough for XLA to vectorise.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.linalg import cho_solve, solve_triangular

from jaxsel.forecasters.contract import overridden
from jaxsel.forecasters.patterns import Patterns
from jaxsel.forecasters.sums import sum_of

# With probabilities every label has a pattern of its own, so there are more labelled patterns.
_LABELLED_AT_ONCE, _WITH_PROBABILITIES_AT_ONCE = 32, 96
_MAX_NEWTON_STEPS = 50


class Assumptions(NamedTuple):
    """The same for every collection. They are passed around so that they can be swept."""

    share_mean: float = 3.0  # the weight of the vote share
    share_spread: float = 2.0
    model_spread: float = 1.4  # of a model's own weight, times √(number of models)
    class_spread: float = 0.6
    none_mean: float = -1.0
    none_spread: float = 1.41
    pooled_mean: float = 0.6  # the weight of the log of the models' mean probability
    pooled_spread: float = 0.5
    own_spread: float = 0.5  # of the weight of a model's log probability, times √(number of models)
    concentration: float = 3.0  # of a pattern's Dirichlet
    indirect: float = 0.75  # the weight, in an item's worth, of what it says about other items
    caution: float = 6.0  # a verdict's variances grow by this over the number of models


def assumptions(
    patterns: Patterns, params: Mapping[str, Any], defaults: Assumptions
) -> Assumptions:
    """The defaults, as they hold for these patterns and a sweep's parameters."""
    if patterns.has_probabilities:  # they already say much of what the votes do
        defaults = defaults._replace(
            share_mean=1.5, share_spread=1.0, model_spread=0.7, none_mean=0.0, none_spread=0.7
        )
    return overridden(defaults, params)


class Posterior(NamedTuple):
    weights: jax.Array  # [D]
    root: jax.Array  # [D, D] the covariance is root @ root.T


class Chunk(NamedTuple):
    """n of the patterns."""

    features: jax.Array  # [G, D, n]
    possible: jax.Array  # [G, n]
    counts: jax.Array  # [G, n] labels of each outcome

    def total(self, term: Callable[[jax.Array, jax.Array], Any]) -> Any:
        """The sum of `term(g, features [D, n])` over the outcomes that any of the patterns has."""
        return sum_of(lambda g: term(g, self.features[g]), self.possible.any(axis=1).sum())

    def mean(self, chances: jax.Array) -> jax.Array:
        """[D, n] The expected features."""
        return self.total(lambda g, x: chances[g] * x)

    def logits(self, weights: jax.Array) -> jax.Array:
        """[G, n]"""
        outcomes = jnp.arange(len(self.possible))[:, None]
        return self.total(lambda g, x: jnp.where(outcomes == g, weights @ x, 0))


class NextLabel(NamedTuple):
    """The next label of each of n patterns."""

    chances: jax.Array  # [G, n]
    sensitivity: jax.Array  # [n] how far the chances follow a change in the weights
    reach: jax.Array  # [n] how many items' worth of hits one more label settles


def take(patterns: Patterns, contenders: jax.Array, counts: jax.Array, rows: jax.Array) -> Chunk:
    classes = patterns.classes[rows].T[:, None]
    parts = [
        patterns.outcomes[rows].T[contenders] == jnp.arange(len(classes))[:, None, None],
        patterns.shares[rows].T[:, None],
        patterns.shares[rows].T[:, None] == 0,
        classes == patterns.class_features[:, None],
        patterns.log_probabilities[rows].transpose(1, 2, 0),
    ]
    features = jnp.concatenate(parts, axis=1, dtype=jnp.float32)
    return Chunk(features, patterns.possible[rows].T, counts[rows].T)


def prior(patterns: Patterns, size: int, assumed: Assumptions) -> tuple[jax.Array, jax.Array]:
    """[D] The mean and spread of each weight, with `size` contenders."""
    classes = jnp.ones(patterns.class_features.size)
    mean = jnp.r_[jnp.zeros(size), assumed.share_mean, assumed.none_mean, 0 * classes]
    models = jnp.full(size, assumed.model_spread / jnp.sqrt(patterns.num_distinct))
    spread = jnp.r_[
        models, assumed.share_spread, assumed.none_spread, assumed.class_spread * classes
    ]
    if num_logs := patterns.log_probabilities.shape[2]:
        own = jnp.full(num_logs - 1, assumed.own_spread / jnp.sqrt(patterns.num_distinct))
        mean = jnp.r_[mean, assumed.pooled_mean, 0 * own]
        spread = jnp.r_[spread, assumed.pooled_spread, own]
    return mean.astype(jnp.float32), spread.astype(jnp.float32)


def fit(
    patterns: Patterns,
    contenders: jax.Array,
    counts: jax.Array,
    start: jax.Array,
    assumed: Assumptions,
) -> Posterior:
    """Newton's method from `start`, given the labels [P, G] of each outcome."""
    mean, spread = prior(patterns, contenders.size, assumed)
    is_copy = patterns.twin[contenders] != contenders
    spread = spread.at[: contenders.size].multiply(jnp.where(is_copy, 1e-4, 1))
    is_labelled = counts.sum(axis=1) > 0
    at_once = _WITH_PROBABILITIES_AT_ONCE if patterns.has_probabilities else _LABELLED_AT_ONCE
    (labelled,) = jnp.nonzero(is_labelled, size=len(counts) + at_once)

    def newton_step(carry: tuple) -> tuple:
        weights, _, _, steps = carry

        def add_labels(chunk: jax.Array, sums: tuple[jax.Array, ...]) -> tuple[jax.Array, ...]:
            places = chunk * at_once + jnp.arange(at_once)
            some = take(patterns, contenders, counts, labelled[places])
            seen = some.counts * (places < is_labelled.sum())
            chances = _softmax(some.logits(weights), some.possible)
            centre, total = some.mean(chances), seen.sum(axis=0)
            worth = (assumed.concentration + 1) / (assumed.concentration + total)
            gradient, curvature = some.total(
                lambda g, x: (
                    (x - centre) @ (worth * seen[g]),
                    second_moment(worth * total * chances[g], x - centre),
                )
            )
            return sums[0] + gradient, sums[1] + curvature

        num_chunks = -(-is_labelled.sum() // at_once)
        from_prior = (mean - weights) / spread**2, jnp.diag(spread**-2)
        gradient, precision = jax.lax.fori_loop(0, num_chunks, add_labels, from_prior)
        factor = jnp.linalg.cholesky(precision)
        step = cho_solve((factor, True), gradient)
        decrement = jnp.sqrt(jnp.abs(gradient @ step))
        return weights + step / decrement.clip(min=1), factor, decrement, steps + 1

    identity = jnp.eye(start.size, dtype=jnp.float32)
    weights, factor, _, _ = jax.lax.while_loop(
        lambda carry: (carry[2] > 0.1) & (carry[3] < _MAX_NEWTON_STEPS),
        newton_step,
        (start, identity, jnp.float32(jnp.inf), jnp.int32(0)),
    )
    return Posterior(weights, solve_triangular(factor, identity, lower=True).T)


def next_label(
    chunk: Chunk, unlabelled: jax.Array, posterior: Posterior, assumed: Assumptions
) -> NextLabel:
    logits = chunk.logits(posterior.weights)
    chances = _softmax(logits, chunk.possible)
    # Uncertain weights flatten the softmax (MacKay's probit approximation).
    centre = chunk.mean(chances)
    logit_variance = chunk.total(
        lambda g, x: chances[g] * jnp.square(posterior.root.T @ (x - centre))
    )
    variance = 2 * logit_variance.sum(axis=0) / (chances * (1 - chances)).sum(axis=0).clip(min=1e-6)
    flattening = jax.lax.rsqrt(1 + jnp.pi / 8 * variance)
    chances = _softmax(flattening * logits, chunk.possible)

    evidence = assumed.concentration + chunk.counts.sum(axis=0)
    return NextLabel(
        chances=(assumed.concentration * chances + chunk.counts) / evidence,
        sensitivity=flattening * assumed.concentration / evidence,
        reach=(evidence + unlabelled) / (evidence + 1),
    )


def second_moment(weights: jax.Array, x: jax.Array) -> jax.Array:
    """[D, D] Σ weight · x ⊗ x over the columns of x [D, n]."""
    return (weights * x) @ x.T


def _softmax(logits: jax.Array, possible: jax.Array) -> jax.Array:
    return jax.nn.softmax(jnp.where(possible, logits, -1e30), axis=0)
