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

from jaxsel.forecasters import roots
from jaxsel.forecasters.contract import overridden
from jaxsel.forecasters.patterns import Patterns
from jaxsel.forecasters.sums import second_moment, sum_of

_LABELLED_AT_ONCE = 64
# Of a Newton step, in standard deviations. After a short one, the next would be far shorter still.
_CLOSE_ENOUGH, _LONGEST_STEP = 0.7, 2.0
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
    own_spread: float = 0.2  # of the weight of a model's log probability, times √(number of models)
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

    @property
    def covariance(self) -> jax.Array:
        return self.root @ self.root.T


class Chunk(NamedTuple):
    """n of the patterns."""

    features: jax.Array  # [G, D, n]
    possible: jax.Array  # [G, n]

    def total(self, term: Callable[[jax.Array, jax.Array], Any]) -> Any:
        """The sum of `term(g, features [D, n])` over the outcomes that any of the patterns has."""
        needed = self.possible.any(axis=1).sum()
        return sum_of(lambda g: term(g, self.features[g]), len(self.possible), needed)

    def mean(self, chances: jax.Array) -> jax.Array:
        """[D, n] The expected features."""
        return self.total(lambda g, x: chances[g] * x)

    def logits(self, weights: jax.Array) -> jax.Array:
        """[G, n]"""
        return (jnp.tile(weights, (len(self.possible), 1, 1)) @ self.features)[:, 0]

    def softmax(self, logits: jax.Array) -> jax.Array:
        return jax.nn.softmax(jnp.where(self.possible, logits, -1e30), axis=0)


class Guess(NamedTuple):
    """What the softmax expects of n patterns, whatever their own labels were."""

    chances: jax.Array  # [G, n]
    flattening: jax.Array  # [n] the factor on the logits, for the uncertainty of the weights


class NextLabel(NamedTuple):
    """The next label of each of n patterns."""

    chances: jax.Array  # [G, n]
    sensitivity: jax.Array  # [n] how far the chances follow a change in the weights
    reach: jax.Array  # [n] how many items' worth of hits one more label settles


def take(patterns: Patterns, contenders: jax.Array, rows: jax.Array) -> Chunk:
    classes, shares = patterns.classes[rows].T[:, None], patterns.shares[rows].T[:, None]
    parts = [
        patterns.outcomes[rows].T[contenders] == jnp.arange(len(classes))[:, None, None],
        shares,
        shares == 0,
        classes == patterns.class_features[:, None],
        patterns.log_probabilities[rows].transpose(1, 2, 0),
    ]
    return Chunk(jnp.concatenate(parts, axis=1, dtype=jnp.float32), patterns.possible[rows].T)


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
    (labelled,) = jnp.nonzero(is_labelled, size=len(counts) + _LABELLED_AT_ONCE)
    num_labelled = is_labelled.sum()

    def newton_step(carry: tuple) -> tuple:
        weights, _, _, steps = carry

        def add_labels(chunk: jax.Array, sums: tuple[jax.Array, ...]) -> tuple[jax.Array, ...]:
            places = chunk * _LABELLED_AT_ONCE + jnp.arange(_LABELLED_AT_ONCE)
            rows = labelled[places]
            some, seen = take(patterns, contenders, rows), counts[rows].T * (places < num_labelled)
            chances, total = some.softmax(some.logits(weights)), seen.sum(axis=0)
            worth = (assumed.concentration + 1) / (assumed.concentration + total)
            centre, mass = some.mean(chances), worth * total * chances
            gradient = some.mean(seen - total * chances) @ worth
            curvature = some.total(lambda g, x: second_moment(mass[g], x - centre))
            return sums[0] + gradient, sums[1] + curvature

        num_chunks = -(-num_labelled // _LABELLED_AT_ONCE)
        from_prior = (mean - weights) / spread**2, jnp.diag(spread**-2)
        gradient, precision = jax.lax.fori_loop(0, num_chunks, add_labels, from_prior)
        root = roots.root_of_inverse(precision)
        whitened = gradient @ root
        decrement = jnp.linalg.norm(whitened)
        return (
            weights + root @ whitened / (decrement / _LONGEST_STEP).clip(min=1),
            root,
            decrement,
            steps + 1,
        )

    weights, root, _, _ = jax.lax.while_loop(
        lambda carry: (carry[2] > _CLOSE_ENOUGH) & (carry[3] < _MAX_NEWTON_STEPS),
        newton_step,
        (start, jnp.eye(start.size, dtype=jnp.float32), jnp.float32(jnp.inf), jnp.int32(0)),
    )
    return Posterior(weights, root)


def guess(chunk: Chunk, posterior: Posterior) -> Guess:
    """Uncertain weights flatten the softmax (MacKay's probit approximation).

    The variance that counts is that of the log odds of the likeliest outcome against the rest.
    """
    logits = chunk.logits(posterior.weights)
    likeliest = jnp.where(chunk.possible, logits, -jnp.inf).argmax(axis=0)
    is_first = jnp.arange(len(logits))[:, None] == likeliest
    contrast = chunk.mean(is_first - chunk.softmax(jnp.where(is_first, -1e29, logits)))
    # A product with ones, as XLA would fuse a plain sum into a slow kernel.
    variance = jnp.ones(len(contrast), jnp.float32) @ (contrast * (posterior.covariance @ contrast))
    flattening = jax.lax.rsqrt(1 + jnp.pi / 8 * variance)
    return Guess(chunk.softmax(flattening * logits), flattening)


def next_label(
    guessed: Guess, counts: jax.Array, unlabelled: jax.Array, assumed: Assumptions
) -> NextLabel:
    """Given the patterns' own labels [G, n] of each outcome."""
    evidence = assumed.concentration + counts.sum(axis=0)
    return NextLabel(
        chances=(assumed.concentration * guessed.chances + counts) / evidence,
        sensitivity=guessed.flattening * assumed.concentration / evidence,
        reach=(evidence + unlabelled) / (evidence + 1),
    )
