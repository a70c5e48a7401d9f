"""Forecasts any metric on numbers, from a learned blend of the models' predictions.

An item's predictions are centred on their median and divided by their spread. In those units the
label is a Student t around a blend of them. The logarithm of its width is linear in the logarithm
of the spread, since the labels show how far models that agree can be trusted. The D weights are
the blend's, an offset, and those two of the width. Their posterior is a Laplace approximation.
"""

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxsel.core.metric import Array
from jaxsel.data.pool import Pool, distinct_rows
from jaxsel.forecasters import roots
from jaxsel.forecasters.contract import overridden
from jaxsel.forecasters.linearised import Linearised, Outcomes
from jaxsel.forecasters.patterns import MAX_WEIGHTED
from jaxsel.forecasters.sums import second_moment

_FREEDOM = 3
_FARTHEST = 6.0  # spreads from the median, beyond which a prediction says nothing more
_NARROWEST = 0.01  # spreads; labels that a blend fits exactly would take the width to zero
_MOST_STEPS = 30
# A label's distribution is cut at these chances, and each piece's mean stands for that piece.
_CUTS = np.array([0.001, 0.008, 0.04, 0.12, 0.26, 0.42])


class Assumptions(NamedTuple):
    """The same for every collection. They can be swept as a strategy's settings."""

    model_spread: float = 1.0  # of a model's weight in the blend, times √(number of models)
    offset_spread: float = 0.3
    log_width: float = 0.3
    log_width_spread: float = 0.6
    width_slope: float = -0.3
    width_slope_spread: float = 0.25
    inflation: float = 1.5  # of a verdict's variances


class Items(NamedTuple):
    pattern_of: Array  # [N] each item is a pattern of its own
    sizes: Array  # [N] 1, or 0 for padding
    twin: Array  # [K]
    outputs: Array  # [K, N]
    median: Array  # [N]
    spread: Array  # [N]
    deviations: Array  # [S, N] of the models that get a weight, in spreads
    log_spread: Array  # [N] less its median


class Labels(NamedTuple):
    deviation: jax.Array  # [N] of the label from the median, in spreads
    is_known: jax.Array  # [N]
    is_asked: jax.Array  # [N] known, or on its way
    weights: jax.Array  # [D] of the latest fit


class NumberForecaster(Linearised):
    def prepare(self, pool: Pool) -> Items:
        outputs = self.metric.outputs(pool)
        originals, original_of = distinct_rows(outputs.T)
        twin = originals[original_of]
        median = np.median(outputs[:, originals], axis=1)
        deviations = outputs - median[:, None]
        # A quantile, so that one wild model does not set it.
        spread = np.quantile(np.abs(deviations[:, originals]), 0.7, axis=1)
        typical = np.median(spread) or np.abs(deviations).mean() or 1
        spread = np.hypot(spread, 0.05 * typical)
        deviations = (deviations / spread[:, None]).clip(-_FARTHEST, _FARTHEST)
        deviations *= twin == np.arange(twin.size)
        oddness = np.where(twin == np.arange(twin.size), np.abs(deviations).mean(axis=0), np.inf)
        weighted = np.sort(np.argsort(oddness, kind="stable")[:MAX_WEIGHTED])
        return Items(
            pattern_of=np.arange(len(outputs)),
            sizes=np.ones(len(outputs), np.float32),
            twin=twin,
            outputs=outputs.T.astype(np.float32, order="C"),
            median=median.astype(np.float32),
            spread=spread.astype(np.float32),
            deviations=deviations.T[weighted].astype(np.float32, order="C"),
            log_spread=np.log(spread / typical).astype(np.float32),
        )

    def no_labels(self, data: Items, params: Mapping[str, Any]) -> Labels:
        zeros = jnp.zeros_like(data.sizes)
        return Labels(zeros, zeros, zeros, weights=_prior(data, params)[0])

    def observe(self, data: Items, labels: Labels, row: jax.Array, label: jax.Array) -> Labels:
        deviation = (label.astype(jnp.float32) - data.median[row]) / data.spread[row]
        return Labels(
            deviation=labels.deviation.at[row].set(deviation),
            is_known=labels.is_known.at[row].set(1),
            is_asked=labels.is_asked.at[row].set(1),
            weights=labels.weights,
        )

    def suppose(self, data: Items, labels: Labels, row: jax.Array, chances: jax.Array) -> Labels:
        return labels._replace(is_asked=labels.is_asked.at[row].set(1))

    def predict(
        self, data: Items, params: Mapping[str, Any], labels: Labels, left: jax.Array
    ) -> tuple[Labels, Outcomes]:
        of_centre, of_width = _features(data)
        weights, root = _posterior(labels, of_centre, of_width, _prior(data, params))

        doubt = jnp.square(root.T @ of_centre).sum(axis=0)
        width = jnp.sqrt(jnp.exp(2 * weights @ of_width) + doubt)
        chances, places = _pieces()
        ones = jnp.ones_like(width)
        outcomes = Outcomes(
            labels=data.median + data.spread * (weights @ of_centre + width * places[:, None]),
            chances=chances[:, None] * ones,
            sensitivity=1 / width,
            reach=ones,
            root=root,
        )
        return labels._replace(weights=weights), outcomes

    def slopes(self, data: Items, outcomes: Outcomes) -> Callable[[jax.Array], jax.Array]:
        (of_centre, of_width), (chances, places) = _features(data), _pieces()
        by_centre, by_width = _log_density_slopes(jnp.asarray(places))
        by_width -= chances @ by_width
        return lambda g: by_centre[g] * outcomes.sensitivity * of_centre + by_width[g] * of_width

    def inflation(self, data: Items, params: Mapping[str, Any]) -> float:
        return overridden(Assumptions(), params).inflation


def _features(data: Items) -> tuple[jax.Array, jax.Array]:
    """[D, N] What the weights multiply to give each label's centre, and the log of its width."""
    ones = jnp.ones_like(data.sizes)
    of_centre = jnp.vstack([data.deviations, ones, 0 * ones, 0 * ones])
    return of_centre, jnp.zeros_like(of_centre).at[-2].set(1).at[-1].set(data.log_spread)


def _prior(data: Items, params: Mapping[str, Any]) -> tuple[jax.Array, jax.Array]:
    """[D] The mean and spread of each weight."""
    assumed, size = overridden(Assumptions(), params), len(data.deviations)
    mean = jnp.r_[jnp.zeros(size + 1), assumed.log_width, assumed.width_slope]
    spread = jnp.r_[
        jnp.full(size, assumed.model_spread / size**0.5),
        assumed.offset_spread,
        assumed.log_width_spread,
        assumed.width_slope_spread,
    ]
    return mean.astype(jnp.float32), spread.astype(jnp.float32)


def _posterior(
    labels: Labels, of_centre: jax.Array, of_width: jax.Array, prior: tuple[jax.Array, jax.Array]
) -> tuple[jax.Array, jax.Array]:
    """The weights [D] and a root of their covariance, by variational EM from the last weights.

    Each squared residual includes the variance of the fitted centre. Otherwise a blend that is
    fitted to few labels would make the width collapse.
    """
    mean, spread = prior

    def root_for(weights: jax.Array, worth: jax.Array | float) -> jax.Array:
        precisions = labels.is_asked * worth * jnp.exp(-2 * weights @ of_width)
        information = second_moment(precisions, of_centre) + second_moment(
            labels.is_asked, of_width
        )
        margin = 1e-5 * information.diagonal()  # for rounding, where models move together
        return roots.root_of_inverse(jnp.diag(spread**-2 + margin) + information)

    def step(carry: tuple) -> tuple:
        weights, root, _, steps = carry
        precision = jnp.exp(-2 * weights @ of_width)
        residual = (labels.deviation - weights @ of_centre).clip(-1e6, 1e6)
        doubt = jnp.square(root.T @ of_centre).sum(axis=0) + _NARROWEST**2
        squares = precision * (residual**2 + doubt)
        worth = (_FREEDOM + 1) / (_FREEDOM + squares)
        slopes = of_centre * (worth * precision * residual) + of_width * (worth * squares - 1)
        gradient, root = (
            slopes @ labels.is_known + (mean - weights) / spread**2,
            root_for(weights, worth),
        )
        change = root @ (root.T @ gradient)
        return weights + change, root, gradient @ change, steps + 1

    usual_worth = (_FREEDOM + 1) / (_FREEDOM + 3)  # a label's Fisher information about the centre
    weights, *_ = jax.lax.while_loop(
        lambda carry: (carry[2] > 0.2) & (carry[3] < _MOST_STEPS),
        step,
        (labels.weights, root_for(labels.weights, usual_worth), jnp.float32(jnp.inf), jnp.int32(0)),
    )
    return weights, root_for(weights, usual_worth)


def _log_density_slopes(places: Array) -> tuple[Array, Array]:
    """Of the Student t, in its centre and in the logarithm of its width."""
    by_centre = (_FREEDOM + 1) * places / (_FREEDOM + places**2)
    return by_centre, by_centre * places - 1


@functools.cache
def _pieces() -> tuple[np.ndarray, np.ndarray]:
    """[G] The chance and the mean of each piece of the Student t."""
    from scipy import stats  # which is slow to import

    cuts = np.r_[_CUTS, 1 - _CUTS[::-1]]
    edges = stats.t.ppf(cuts, _FREEDOM)
    beyond = (_FREEDOM + edges**2) / (_FREEDOM - 1) * stats.t.pdf(edges, _FREEDOM)
    chances = np.diff(np.r_[0, cuts, 1])
    return chances.astype(np.float32), (-np.diff(np.r_[0, beyond, 0]) / chances).astype(np.float32)
