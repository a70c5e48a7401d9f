"""What the grades so far say about every model's total: a logistic item-response model.

    E[grade] = sigmoid(ability of the model + ease of the item + weights · clues of the output)

An output that several models gave has their mean ability. The posterior is Gaussian, and the
spreads of abilities and eases and the noise are learnt with it. See docs/methods/bayes-race.md.
"""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jax.scipy.linalg import block_diag

from jaxsel.forecasters import roots
from jaxsel.kinds.grades.clues import Clues
from jaxsel.kinds.grades.sheet import Layout

# Before any grade, in logits. The first two guesses count as much as `_PRIOR_WEIGHT` observations.
_ABILITY_VARIANCE, _EASE_VARIANCE, _MEAN_ABILITY_VARIANCE = 0.7**2, 1.5**2, 2.0**2
_PRIOR_WEIGHT = 2
_LONGEST_STEP = 1.0  # in logits, which keeps Newton's method from overshooting


class Fit(NamedTuple):
    effects: jax.Array  # [K + F] the models' abilities, and then the clues' weights
    covariance: jax.Array  # [K + F, K + F] of the effects
    eases: jax.Array  # [N, 1]
    ease_variances: jax.Array  # [N, 1] given the effects
    ability_spread: jax.Array  # [] the variance among the models
    ease_spread: jax.Array  # [] the variance among the items
    dispersion: jax.Array  # [] a grade's variance, as a share of that of a pass or fail

    @classmethod
    def prior(cls, layout: Layout, clues: Clues) -> Self:
        num_items, num_models = layout.shape
        variances = jnp.full(num_models, _ABILITY_VARIANCE, jnp.float32)
        return cls(
            effects=_prior_effects(layout, clues),
            covariance=jnp.diag(jnp.append(variances, clues.prior_variances)),
            eases=jnp.zeros((num_items, 1), jnp.float32),
            ease_variances=jnp.full((num_items, 1), _EASE_VARIANCE, jnp.float32),
            ability_spread=jnp.float32(_ABILITY_VARIANCE),
            ease_spread=jnp.float32(_EASE_VARIANCE),
            dispersion=jnp.float32(1),
        )


class Forecast(NamedTuple):
    totals: jax.Array  # [K] expected sums of each model's grades, over the whole pool
    covariance: jax.Array  # [K, K] of those sums
    variances: jax.Array  # [N, K] of each grade, up to the dispersion


def improved(layout: Layout, clues: Clues, grades: jax.Array, fit: Fit) -> Fit:
    """One Newton step for the effects, with the eases eliminated, and then one for the spreads."""
    size, is_graded = layout.models.size, ~jnp.isnan(grades)
    expected, slopes = _expected(layout, clues, fit)
    counts = is_graded / layout.sharers  # an output counts once, however many models gave it
    errors = jnp.where(is_graded, grades - expected, 0)
    pulls, weights = counts * errors / fit.dispersion, counts * slopes / fit.dispersion

    ease_weights = weights.sum(axis=1, keepdims=True)
    ease_variances = 1 / (ease_weights + 1 / fit.ease_spread)
    ease_pulls = pulls.sum(axis=1, keepdims=True) - fit.eases / fit.ease_spread
    centring = jnp.eye(size, dtype=jnp.float32) - 1 / size
    of_abilities = centring / fit.ability_spread + 1 / (size**2 * _MEAN_ABILITY_VARIANCE)
    prior = block_diag(of_abilities, jnp.diag(1 / clues.prior_variances))
    of_models = _by_model(layout, clues, weights)
    among_clues = jnp.einsum("fnk,gnk->fg", clues.values * weights, clues.values)
    information = jnp.vstack([of_models, jnp.hstack([of_models[:, size:].T, among_clues])])
    coupling = _by_item(clues, weights)
    explained = coupling * ease_variances
    covariance = _inverse(prior + information - coupling.T @ explained)
    pull = _by_item(clues, pulls).sum(axis=0) - ease_pulls[:, 0] @ explained
    step = _limited(covariance @ (pull - prior @ (fit.effects - _prior_effects(layout, clues))))

    effects = fit.effects + step
    eases = fit.eases + _limited(ease_variances * (ease_pulls - (coupling @ step)[:, None]))

    # MacKay's updates: each spread is a sum of squares over the number of well-determined effects.
    known_abilities = size - 1 - (centring * covariance[:size, :size]).sum() / fit.ability_spread
    known_eases = (ease_weights * ease_variances).sum()
    return Fit(
        effects=effects,
        covariance=covariance,
        eases=eases,
        ease_variances=ease_variances,
        ability_spread=_spread(centring @ effects[:size], known_abilities, _ABILITY_VARIANCE),
        ease_spread=_spread(eases, known_eases, _EASE_VARIANCE),
        dispersion=_dispersion(
            grades,
            errors,
            counts,
            fit.dispersion * ease_weights.sum(),
            known_abilities + known_eases,
        ),
    )


def forecast(layout: Layout, clues: Clues, grades: jax.Array, fit: Fit) -> Forecast:
    """Only the missing grades are uncertain: by the effects, the eases and their own noise."""
    is_graded = ~jnp.isnan(grades)
    expected, slopes = _expected(layout, clues, fit)
    missing = jnp.where(is_graded, 0, slopes)
    weights = jnp.where(is_graded, slopes, 0) / (layout.sharers * fit.dispersion)
    by_ease = missing * fit.ease_variances
    by_effect = _by_model(layout, clues, missing) - by_ease.T @ _by_item(clues, weights)
    covariance = by_effect @ fit.covariance @ by_effect.T + by_ease.T @ missing
    covariance += fit.dispersion * layout.in_common(missing)
    return Forecast(jnp.where(is_graded, grades, expected).sum(axis=0), covariance, slopes)


def sampling(layout: Layout, clues: Clues, grades: jax.Array, fit: Fit) -> jax.Array:
    """[K, K] How far the totals would differ on another such pool.

    Grades are set against the leader's mean, so a gap varies as if the two models were equal.
    """
    is_graded = ~jnp.isnan(grades)
    expected, slopes = _expected(layout, clues, fit)
    filled, missing = jnp.where(is_graded, grades, expected), jnp.where(is_graded, 0, slopes)
    deviations = filled - filled.mean(axis=0).max()
    unknown = (missing * fit.ease_variances).T @ missing + fit.dispersion * layout.in_common(
        missing
    )
    return deviations.T @ deviations + unknown


def _expected(layout: Layout, clues: Clues, fit: Fit) -> tuple[jax.Array, jax.Array]:
    """[N, K] Each grade's mean over the item's uncertain ease, and that mean's slope."""
    abilities, clue_weights = jnp.split(fit.effects, [layout.models.size])
    logits = layout.summed(jnp.broadcast_to(abilities, layout.shape)) / layout.sharers + fit.eases
    logits += sum(weight * clue for weight, clue in zip(clue_weights, clues.values, strict=True))
    flattening = jax.lax.rsqrt(1 + jnp.pi / 8 * fit.ease_variances)
    expected = jax.nn.sigmoid(flattening * logits)
    return expected, flattening * (expected * (1 - expected)).clip(min=1e-6)


def _prior_effects(layout: Layout, clues: Clues) -> jax.Array:
    return jnp.append(jnp.zeros(layout.models.size, jnp.float32), clues.prior_weights)


def _by_item(clues: Clues, weights: jax.Array) -> jax.Array:
    """[N, K + F] Over an item's cells, the weighted sum of how each effect moves their logits."""
    return jnp.hstack([weights, (clues.values * weights).sum(axis=2).T])


def _by_model(layout: Layout, clues: Clues, weights: jax.Array) -> jax.Array:
    """[K, K + F] The same over a model's cells."""
    of_clues = (clues.values * weights).sum(axis=1).T
    return jnp.hstack([layout.in_common(weights / layout.sharers), of_clues])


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
