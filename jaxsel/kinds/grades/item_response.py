"""What the grades so far say about every model's total: a logistic item-response model.

    E[grade] = sigmoid(ability of the model + ease of the item + trust * share of models agreeing)

An output that several models gave has their mean ability. The posterior is Gaussian, and the
spreads of abilities and eases and the noise are learnt with it. See docs/methods/bayes-race.md.
"""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp

from jaxsel.forecasters import roots
from jaxsel.kinds.grades.sheet import Layout

# Before any grade, in logits. The first two guesses count as much as `_PRIOR_WEIGHT` observations.
_ABILITY_VARIANCE, _EASE_VARIANCE = 0.7**2, 1.5**2
_MEAN_ABILITY_VARIANCE, _TRUST_VARIANCE = 2.0**2, 4.0**2
_PRIOR_WEIGHT = 2
_LONGEST_STEP = 1.0  # in logits, which keeps Newton's method from overshooting


class Fit(NamedTuple):
    abilities: jax.Array  # [K]
    covariance: jax.Array  # [K, K] of the abilities
    eases: jax.Array  # [N, 1]
    ease_variances: jax.Array  # [N, 1] given the abilities
    trust: jax.Array  # []
    trust_variance: jax.Array  # []
    ability_spread: jax.Array  # [] the variance among the models
    ease_spread: jax.Array  # [] the variance among the items
    dispersion: jax.Array  # [] a grade's variance, as a share of that of a pass or fail

    @classmethod
    def prior(cls, layout: Layout) -> Self:
        num_items, num_models = layout.shape
        return cls(
            abilities=jnp.zeros(num_models, jnp.float32),
            covariance=jnp.eye(num_models, dtype=jnp.float32) * _ABILITY_VARIANCE,
            eases=jnp.zeros((num_items, 1), jnp.float32),
            ease_variances=jnp.full((num_items, 1), _EASE_VARIANCE, jnp.float32),
            trust=jnp.float32(0),
            trust_variance=jnp.float32(_TRUST_VARIANCE),
            ability_spread=jnp.float32(_ABILITY_VARIANCE),
            ease_spread=jnp.float32(_EASE_VARIANCE),
            dispersion=jnp.float32(1),
        )


class Forecast(NamedTuple):
    totals: jax.Array  # [K] expected sums of each model's grades, over the whole pool
    covariance: jax.Array  # [K, K] of those sums
    variances: jax.Array  # [N, K] of each grade, up to the dispersion


def improved(layout: Layout, grades: jax.Array, fit: Fit) -> Fit:
    """One Newton step for the effects, with the eases eliminated, and then one for the spreads."""
    size, is_graded = layout.models.size, ~jnp.isnan(grades)
    expected, slopes = _expected(layout, fit)
    counts = is_graded / layout.sharers  # an output counts once, however many models gave it
    errors = jnp.where(is_graded, grades - expected, 0)
    pulls, weights = counts * errors / fit.dispersion, counts * slopes / fit.dispersion

    ease_weights = weights.sum(axis=1, keepdims=True)
    ease_variances = 1 / (ease_weights + 1 / fit.ease_spread)
    ease_pulls = pulls.sum(axis=1, keepdims=True) - fit.eases / fit.ease_spread
    centring = jnp.eye(size, dtype=jnp.float32) - 1 / size
    prior = centring / fit.ability_spread + 1 / (size**2 * _MEAN_ABILITY_VARIANCE)
    explained = weights * ease_variances
    precision = prior + layout.in_common(weights / layout.sharers) - weights.T @ explained
    covariance = _inverse(precision)
    pull = pulls.sum(axis=0) - prior @ fit.abilities - ease_pulls[:, 0] @ explained
    step = _limited(covariance @ pull)

    if layout.first is not None:  # trust is one more unknown, which borders the same system
        agreement = _agreement(layout)
        by_item = (weights * agreement).sum(axis=1, keepdims=True)
        coupling = (weights * agreement).sum(axis=0) - by_item[:, 0] @ explained
        own = (weights * agreement**2).sum() - (by_item**2 * ease_variances).sum()
        variance = 1 / (own + 1 / _TRUST_VARIANCE - coupling @ covariance @ coupling)
        trust_pull = (pulls * agreement).sum() - (by_item * ease_variances * ease_pulls).sum()
        change = _limited(variance * (trust_pull - fit.trust / _TRUST_VARIANCE - coupling @ step))
        step, ease_pulls = step - covariance @ coupling * change, ease_pulls - by_item * change
        fit = fit._replace(trust=fit.trust + change, trust_variance=variance)

    abilities = fit.abilities + step
    eases = fit.eases + _limited(ease_variances * (ease_pulls - (weights @ step)[:, None]))

    # MacKay's updates: each spread is a sum of squares over the number of well-determined effects.
    known_abilities = size - 1 - (centring * covariance).sum() / fit.ability_spread
    known_eases = (ease_weights * ease_variances).sum()
    return fit._replace(
        abilities=abilities,
        covariance=covariance,
        eases=eases,
        ease_variances=ease_variances,
        ability_spread=_spread(centring @ abilities, known_abilities, _ABILITY_VARIANCE),
        ease_spread=_spread(eases, known_eases, _EASE_VARIANCE),
        dispersion=_dispersion(
            grades,
            errors,
            counts,
            fit.dispersion * ease_weights.sum(),
            known_abilities + known_eases,
        ),
    )


def forecast(layout: Layout, grades: jax.Array, fit: Fit) -> Forecast:
    """Only the missing grades are uncertain: by the abilities, the eases and their own noise."""
    is_graded = ~jnp.isnan(grades)
    expected, slopes = _expected(layout, fit)
    missing = jnp.where(is_graded, 0, slopes)
    weights = jnp.where(is_graded, slopes, 0) / (layout.sharers * fit.dispersion)
    by_ease = missing * fit.ease_variances
    by_ability = layout.in_common(missing / layout.sharers) - by_ease.T @ weights
    covariance = by_ability @ fit.covariance @ by_ability.T + by_ease.T @ missing
    covariance += fit.dispersion * layout.in_common(missing)
    if layout.first is not None:
        by_trust = (missing * _agreement(layout)).sum(axis=0)
        covariance += fit.trust_variance * jnp.outer(by_trust, by_trust)
    return Forecast(jnp.where(is_graded, grades, expected).sum(axis=0), covariance, slopes)


def sampling(layout: Layout, grades: jax.Array, fit: Fit) -> jax.Array:
    """[K, K] How far the totals would differ on another such pool.

    Grades are set against the leader's mean, so a gap varies as if the two models were equal.
    """
    is_graded = ~jnp.isnan(grades)
    expected, slopes = _expected(layout, fit)
    filled, missing = jnp.where(is_graded, grades, expected), jnp.where(is_graded, 0, slopes)
    deviations = filled - filled.mean(axis=0).max()
    unknown = (missing * fit.ease_variances).T @ missing + fit.dispersion * layout.in_common(
        missing
    )
    return deviations.T @ deviations + unknown


def _expected(layout: Layout, fit: Fit) -> tuple[jax.Array, jax.Array]:
    """[N, K] Each grade's mean over the item's uncertain ease, and that mean's slope."""
    abilities = layout.summed(jnp.broadcast_to(fit.abilities, layout.shape)) / layout.sharers
    flattening = jax.lax.rsqrt(1 + jnp.pi / 8 * fit.ease_variances)
    expected = jax.nn.sigmoid(flattening * (abilities + fit.eases + fit.trust * _agreement(layout)))
    return expected, flattening * (expected * (1 - expected)).clip(min=1e-6)


def _agreement(layout: Layout) -> jax.Array | float:
    return (layout.sharers - 1) / layout.models.size


def _spread(effects: jax.Array, known: jax.Array, guess: float) -> jax.Array:
    return (jnp.square(effects).sum() + _PRIOR_WEIGHT * guess) / (known + _PRIOR_WEIGHT)


def _dispersion(
    grades: jax.Array, errors: jax.Array, counts: jax.Array, most: jax.Array, known: jax.Array
) -> jax.Array:
    """By the residuals, or by how near the grades lie to the ends of the scale, if that is more.

    `most` is the summed variance if all were a pass or a fail, and `known` the fitted effects.
    """
    free = (1 - known / (counts.sum() + 1)).clip(min=0)
    guess = _PRIOR_WEIGHT / 4
    by_residuals = ((counts * errors**2).sum() + guess) / (most * free + guess)
    by_ends = 1 - (counts * jnp.nan_to_num(grades * (1 - grades))).sum() / (most + 1e-6)
    return jnp.maximum(by_residuals, by_ends).clip(max=1)


def _limited(step: jax.Array) -> jax.Array:
    return step.clip(-_LONGEST_STEP, _LONGEST_STEP)


def _inverse(precision: jax.Array) -> jax.Array:
    identity = jnp.eye(len(precision), dtype=precision.dtype)
    root = roots.root_of_inverse(precision * (1 + 1e-5 * identity))  # the margin is for rounding
    return root @ root.T
