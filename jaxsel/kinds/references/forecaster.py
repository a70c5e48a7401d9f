"""Forecasts each model's score from its likeness to the other outputs.

    amounts of an item = its own level + likenesses · blend + traits · weights + noise

The blend says how far references resemble each model's outputs. Two outputs' noises differ with a
variance in proportion to their distance, so equal outputs score alike, and the factor is log-linear
in the item's length and spread. All D weights have a Gaussian posterior.
See docs/methods/references.md.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxsel.core.metric import Array
from jaxsel.data.pool import Pool, distinct_rows
from jaxsel.forecasters import roots
from jaxsel.forecasters.contract import (
    Comparison,
    Contenders,
    Forecaster,
    Spread,
    Survey,
    overridden,
)

_STEPS = 6
_SHAPE = 0.5  # of the gamma distribution of an item's squared residuals
_NUGGET = 0.2  # the noise of an output that is its own, as a share of the item's usual distance


class Assumptions(NamedTuple):
    """The same for every collection. They can be swept as a strategy's settings."""

    blend: float = 0.7  # the sum of the models' weights
    blend_spread: float = 0.3
    model_spread: float = 0.12  # of one model's weight
    trait_spread: float = 0.15
    log_noise: float = -1.0
    log_noise_spread: float = 1.5
    noise_slope_spread: float = 0.4
    chance: float = 2.0  # the power of an item's lot, by which its worth is divided
    inflation: float = 1.5  # of a verdict's variances


class Items(NamedTuple):
    pattern_of: Array  # [N] each item is a pattern of its own
    sizes: Array  # [N] 1, or 0 for padding
    twin: Array  # [K]
    features: Array  # [N, K, D] around each item's mean: the likenesses, and then the traits
    distances: Array  # [N, K, K]
    of_noise: Array  # [N, 3] what the logarithm of an item's noise is linear in
    lots: Array  # [N] random, from 0 to 1
    lengths: Array  # [N] what it will probably add to the metric's divisor


class State(NamedTuple):
    is_known: jax.Array  # [N]
    is_asked: jax.Array  # [N] known, or on its way
    information: jax.Array  # [N, D, D] about the weights, at a noise of 1
    pulls: jax.Array  # [N, D] on the weights, at a noise of 1
    amounts: jax.Array  # [N, K] around each item's mean: known, or else expected
    surplus: jax.Array  # [] of the known references' sizes over their `lengths`
    scale: jax.Array  # [] items for each unit of the amounts
    root: jax.Array  # [D, D] the weights' covariance is root @ root.T
    noises: jax.Array  # [N] variances for each unit of distance
    is_copy: jax.Array  # [K]


class BlendForecaster(Forecaster):
    def prepare(self, pool: Pool) -> Items:
        assert pool.likeness is not None
        likeness, lengths = pool.likeness[..., :-1], pool.likeness[..., -1]
        own = np.diagonal(likeness, axis1=1, axis2=2)
        gaps = own[:, None] - likeness  # to the reference's own amount
        differs = pool.predictions[:, :, None] != pool.predictions[:, None]
        distances = np.where(differs, ((gaps + gaps.swapaxes(1, 2)) / 2).clip(min=0.02), 0)
        usual = np.median(lengths, axis=1, keepdims=True).clip(min=1)
        unit = usual if self.metric.is_error_rate else np.ones_like(usual)

        # An output that is far from all others may be garbage, and says little about the reference.
        trust = np.exp(
            -2 * distances.mean(axis=2) / distances.mean(axis=(1, 2)).clip(1e-6)[:, None]
        )
        by_trusted = np.einsum("nkj,nj->nk", likeness, trust / trust.sum(axis=1, keepdims=True))
        excess = unit * (lengths - usual) / (lengths + usual)
        traits = [by_trusted - likeness.mean(axis=2), excess, abs(excess)]
        features = np.dstack([likeness, *traits])
        logs = np.log(np.c_[usual, distances.mean(axis=(1, 2)) / unit[:, 0] + 0.01])
        firsts, number = distinct_rows(pool.predictions.T)
        return Items(
            pattern_of=np.arange(len(likeness)),
            sizes=np.ones(len(likeness), np.float32),
            twin=firsts[number],
            features=(features - features.mean(axis=1, keepdims=True)).astype(np.float32),
            distances=distances.astype(np.float32),
            of_noise=np.c_[np.ones(len(logs)), logs - logs.mean(axis=0)].astype(np.float32),
            lots=1 - np.random.default_rng(0).random(len(likeness), np.float32),
            lengths=unit[:, 0].astype(np.float32),
        )

    def init(self, data: Items, params: Mapping[str, Any]) -> State:
        size, num_models, width = data.features.shape

        def zeros(*shape: int) -> jax.Array:
            return jnp.zeros(shape, jnp.float32)

        return State(
            is_known=zeros(size),
            is_asked=zeros(size),
            information=zeros(size, width, width),
            pulls=zeros(size, width),
            amounts=zeros(size, num_models),
            surplus=zeros(),
            scale=zeros(),
            root=zeros(width, width),
            noises=zeros(size),
            is_copy=data.twin != jnp.arange(num_models),
        )

    @jax.default_matmul_precision("highest")
    def update(self, data: Items, state: State, item: jax.Array, label: jax.Array) -> State:
        amounts, size = label[: data.twin.size], label[data.twin.size]
        amounts, whitening = amounts - amounts.mean(), _whitening(data.distances[item])
        features, whitened = whitening @ data.features[item], whitening @ amounts
        surplus = size - data.lengths[item] if self.metric.is_error_rate else 0
        return state._replace(
            is_known=state.is_known.at[item].set(1),
            is_asked=state.is_asked.at[item].set(1),
            information=state.information.at[item].set(features.T @ features),
            pulls=state.pulls.at[item].set(whitened @ features),
            amounts=state.amounts.at[item].set(amounts),
            surplus=state.surplus + surplus,
        )

    @jax.default_matmul_precision("highest")
    def reserve(self, data: Items, state: State, item: jax.Array) -> State:
        features = _whitening(data.distances[item]) @ data.features[item]
        return state._replace(
            is_asked=state.is_asked.at[item].set(1),
            information=state.information.at[item].set(features.T @ features),
        )

    def fit(self, data: Items, params: Mapping[str, Any], state: State) -> tuple[State, Contenders]:
        usual = Assumptions(log_noise=0.5) if self.metric.is_error_rate else Assumptions()
        weights, root, noises = _posterior(data, overridden(usual, params), state)
        expected = data.features @ weights
        state = state._replace(
            amounts=jnp.where(state.is_known[:, None] > 0, state.amounts, expected),
            scale=data.sizes.sum() / (data.lengths.sum() + state.surplus).clip(min=1),
            root=root,
            noises=noises,
        )
        leader, models = self.means(state).argmax(), jnp.arange(data.twin.size, dtype=jnp.int32)
        variances = _covariance_of_gaps(data, state, leader).diagonal()
        return state, Contenders(models, leader, variances)

    def means(self, state: State) -> jax.Array:
        return jnp.where(state.is_copy, -jnp.inf, state.scale * state.amounts.sum(axis=0))

    def compare(
        self, data: Items, params: Mapping[str, Any], state: State, finalists: jax.Array
    ) -> Comparison:
        """Items are drawn with chances in proportion to their noise's spread.

        The noisiest items alone would be odd ones, from which the blend learns the wrong thing.
        """
        leader, chance = finalists[0], overridden(Assumptions(), params).chance
        variances = state.noises[:, None] * data.distances[:, leader][:, finalists]
        covariance = _covariance_of_gaps(data, state, leader)[finalists][:, finalists]
        return Comparison(covariance, variances.T / data.lots.clip(min=1e-6) ** chance)

    def survey(
        self, data: Items, params: Mapping[str, Any], state: State, finalists: jax.Array
    ) -> Survey:
        covariance, means = _covariance_of_gaps(data, state, finalists[0]), self.means(state)
        spread = Spread(covariance.diagonal(), covariance[:, finalists])
        return Survey(means[finalists[0]] - means[data.twin], spread)

    def sampling(
        self, data: Items, state: State, models: jax.Array, finalists: jax.Array
    ) -> Spread:
        gaps = state.amounts - state.amounts[:, finalists[0], None]
        unknown = _of_noise(data, (data.sizes - state.is_known) * state.noises, finalists[0])
        covariance = state.scale**2 * (gaps.T @ gaps + unknown)
        return Spread(covariance.diagonal()[models], covariance[models][:, finalists])

    def inflation(self, data: Items, params: Mapping[str, Any]) -> float:
        return overridden(Assumptions(), params).inflation


def _whitening(distances: jax.Array) -> jax.Array:
    """[K, K] It makes an item's noises independent, once their mean is taken out."""
    differs = distances > 0
    distances += _NUGGET * differs * distances.sum() / differs.sum().clip(min=1)
    centring = jnp.eye(len(distances), dtype=jnp.float32) - 1 / len(distances)
    return roots.power(-centring @ distances @ centring / 2, -0.5, floor=1e-3)


def _posterior(
    data: Items, assumed: Assumptions, state: State
) -> tuple[jax.Array, jax.Array, jax.Array]:
    """The weights [D], a root of their covariance, and each item's noise, fitted in turn."""
    (_, num_models, width), flat = (
        data.features.shape,
        state.information.reshape(len(data.sizes), -1),
    )
    is_blend = (jnp.arange(width) < num_models).astype(jnp.float32)
    spreads = jnp.where(is_blend, assumed.model_spread, assumed.trait_spread)
    # The blend's sum is known far better than the models' own spreads would make it.
    of_sum = 1 / assumed.blend_spread**2 * jnp.outer(is_blend, is_blend)
    prior, mean = jnp.diag(spreads**-2) + of_sum, is_blend * assumed.blend / num_models
    slope_spread = assumed.noise_slope_spread
    noise_mean = jnp.array([assumed.log_noise, 0, 0], jnp.float32)
    noise_prior = jnp.array([assumed.log_noise_spread, slope_spread, slope_spread]) ** -2
    differs = (data.distances.sum(axis=(1, 2)) > 0).astype(jnp.float32)
    is_known, is_asked = state.is_known * differs, state.is_asked * differs
    noise_root = roots.root_of_inverse(
        jnp.diag(noise_prior) + _SHAPE * data.of_noise.T @ (is_known[:, None] * data.of_noise)
    )

    def root_for(precisions: jax.Array) -> jax.Array:
        information = (precisions @ flat).reshape(width, width)
        return roots.root_of_inverse(prior + information + 1e-5 * jnp.diag(information.diagonal()))

    def step(_: int, carry: tuple) -> tuple:
        _weights, logs = carry
        noises = jnp.exp(data.of_noise @ logs)
        precisions = is_known / noises
        root = root_for(precisions)
        weights = root @ (root.T @ (prior @ mean + precisions @ state.pulls))
        ratios = _residual_ratios(data, state, data.features @ weights) / noises
        # The fit takes up about one item's worth of the residuals.
        ratios *= 1 + 1 / is_known.sum().clip(min=1)
        gradient = _SHAPE * (is_known * (ratios - 1)) @ data.of_noise
        gradient += noise_prior * (noise_mean - logs)
        return weights, logs + (noise_root @ (noise_root.T @ gradient)).clip(-0.7, 0.7)

    weights, logs = jax.lax.fori_loop(0, _STEPS, step, (mean, noise_mean))
    noises = jnp.exp(data.of_noise @ logs)
    return weights, root_for(is_asked / noises), noises


def _residual_ratios(data: Items, state: State, expected: jax.Array) -> jax.Array:
    """[N] The squared residual of a gap over its distance, mostly among the leading models."""
    ranks = jnp.argsort(jnp.argsort(-expected.sum(axis=0)))
    shares = jnp.where(state.is_copy, 0, 1 / (2 + ranks.astype(jnp.float32)))
    shares /= shares.sum()
    residuals = state.amounts - expected
    squares = jnp.square(residuals - (residuals @ shares)[:, None]) @ shares
    return 2 * squares / (data.distances @ shares @ shares).clip(min=1e-9)


def _covariance_of_gaps(data: Items, state: State, leader: jax.Array) -> jax.Array:
    """[K, K] Through the weights, and through the noise of the items that are left."""
    left = data.sizes - state.is_asked
    features = jnp.tensordot(left, data.features, 1)
    through_weights = (features - features[leader]) @ state.root
    noise = _of_noise(data, left * state.noises, leader)
    return state.scale**2 * (through_weights @ through_weights.T + noise)


def _of_noise(data: Items, noises: jax.Array, leader: jax.Array) -> jax.Array:
    """[K, K] The covariance of the gaps to the leader, from the variances of all pairs' gaps."""
    pairs = jnp.tensordot(noises, data.distances, 1)
    return (pairs[leader] + pairs[leader][:, None] - pairs) / 2
