"""A Gaussian process over a benchmark's rows, and the samplers that follow it.

The kernel is variance · exp(−Σ rate_f) over the factors f in which two rows differ: the squared
exponential on one-hot levels. Between fits of its parameters, a trial updates the posterior of all
rows in O(T·M).
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.scipy.linalg import solve_triangular

from jaxsel.strategies.choice import ROUNDING
from jaxsel.trials.space import Space

_RANDOM_TRIALS = 2
_FIT_STEPS = 20
_LEAST_NOISE = 1e-3  # keeps float32's Cholesky factor sound

Acquisition = Callable[[jax.Array, jax.Array], jax.Array]
"""Maps the rows' posterior means and standard deviations to how much each is worth trying."""


class Kernel(NamedTuple):
    log_rates: jax.Array  # [F]
    log_variance: jax.Array  # []
    log_noise: jax.Array  # []

    @property
    def noise(self) -> jax.Array:
        return jnp.exp(self.log_noise) + _LEAST_NOISE

    def between(self, first: jax.Array, second: jax.Array) -> jax.Array:
        """[n, m] Returns the covariance of levels [n, F] with levels [m, F]."""
        columns = zip(jnp.exp(self.log_rates), first.T, second.T, strict=True)
        return jnp.exp(self.log_variance - sum(r * (a[:, None] != b) for r, a, b in columns))


class Posterior(NamedTuple):
    mean: jax.Array  # [M]
    variance: jax.Array  # [M]
    explained: jax.Array  # [T, M] the covariance is the prior's less explained.T @ explained


def condition(
    kernel: Kernel, levels: jax.Array, rows: jax.Array, targets: jax.Array, is_done: jax.Array
) -> Posterior:
    """Returns the posterior given the targets [T] of the rows [T] that are done."""
    factor, whitened = _whiten(kernel, levels[rows], targets, is_done)
    inverse = solve_triangular(factor, jnp.diag(1.0 * is_done), lower=True)
    explained = inverse @ kernel.between(levels[rows], levels)
    variance = jnp.exp(kernel.log_variance) - jnp.square(explained).sum(axis=0)
    return Posterior(whitened @ explained, variance, explained)


def observe(
    kernel: Kernel, levels: jax.Array, old: Posterior, trial: tuple[jax.Array, jax.Array, jax.Array]
) -> Posterior:
    """Conditions on one more trial: its number, row and target."""
    number, row, target = trial
    covariance = (
        kernel.between(levels[row][None], levels)[0] - old.explained[:, row] @ old.explained
    )
    spread = jnp.sqrt(old.variance[row].clip(min=0) + kernel.noise)
    gain = covariance / spread
    return Posterior(
        old.mean + gain * (target - old.mean[row]) / spread,
        old.variance - jnp.square(gain),
        old.explained.at[number].set(gain),
    )


def fit(kernel: Kernel, tried: jax.Array, targets: jax.Array, is_done: jax.Array) -> Kernel:
    """Climbs the marginal likelihood, under a weak prior that matters for the first few trials."""
    optimiser, centre = optax.adam(0.15), first_kernel(tried.shape[1])

    def loss(kernel: Kernel) -> jax.Array:
        factor, whitened = _whiten(kernel, tried, targets, is_done)
        penalty = optax.tree.norm(optax.tree.sub(kernel, centre), squared=True) / 8
        diagonal = (factor * jnp.eye(len(factor))).sum(axis=1)  # whose gradient needs no scatter
        return whitened @ whitened / 2 + jnp.log(diagonal).sum() + penalty

    def step(_: jax.Array, carry: tuple) -> tuple:
        kernel, state = carry
        updates, state = optimiser.update(jax.grad(loss)(kernel), state)
        return optax.apply_updates(kernel, updates), state

    return jax.lax.fori_loop(0, _FIT_STEPS, step, (kernel, optimiser.init(kernel)))[0]


def first_kernel(num_factors: int) -> Kernel:
    return Kernel(jnp.full(num_factors, np.log(2 / num_factors)), jnp.zeros(()), jnp.full((), -3.0))


def sample(acquisition: Acquisition, space: Space, trials: int, key: jax.Array) -> jax.Array:
    """[T] Returns the rows tried. Scores are exact, so none is repeated while others are left."""
    places, num_rows = jnp.arange(trials), len(space.scores)
    lots = jax.random.uniform(key, (num_rows,))

    def refit(done: jax.Array, rows: jax.Array, model: tuple) -> tuple:
        is_done, scores = places < done, space.scores[rows]
        centre, scale = scores.mean(where=is_done), scores.std(where=is_done)
        scale = jnp.where(scale > 0, scale, 1)
        targets = (scores - centre) / scale
        kernel = fit(model[0], space.levels[rows], targets, is_done)
        return kernel, condition(kernel, space.levels, rows, targets, is_done), centre, scale

    def one_trial(carry: tuple, step: tuple) -> tuple[tuple, None]:
        (rows, is_new, model), (done, is_due) = carry, step
        model = jax.lax.cond(is_due, refit, lambda *args: model, done, rows, model)
        kernel, posterior, centre, scale = model
        values = acquisition(posterior.mean, jnp.sqrt(posterior.variance.clip(min=0)))
        values = jnp.where(is_new, jnp.where(done < _RANDOM_TRIALS, 0, values), -1e30)
        row = jnp.where(values >= values.max() - ROUNDING * abs(values.max()), lots, -1).argmax()
        trial = done, row, (space.scores[row] - centre) / scale
        model = kernel, observe(kernel, space.levels, posterior, trial), centre, scale
        return (rows.at[done].set(row), is_new.at[row].set(False), model), None

    prior = Posterior(jnp.zeros(num_rows), jnp.ones(num_rows), jnp.zeros((trials, num_rows)))
    model = first_kernel(len(space.exists)), prior, jnp.zeros(()), jnp.ones(())
    is_due = np.isin(np.arange(trials), _RANDOM_TRIALS * 2 ** np.arange(20))
    with jax.default_matmul_precision("highest"):
        start = jnp.zeros(trials, jnp.int32), jnp.ones(num_rows, bool), model
        return jax.lax.scan(one_trial, start, (places, is_due))[0][0]


def _whiten(
    kernel: Kernel, tried: jax.Array, targets: jax.Array, is_done: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """Returns the Cholesky factor and the whitened targets. Trials to come get the identity."""
    eye = jnp.eye(len(tried))
    gram = jnp.where(
        is_done & is_done[:, None], kernel.between(tried, tried) + kernel.noise * eye, eye
    )
    factor = jnp.linalg.cholesky(gram)
    return factor, solve_triangular(factor, jnp.where(is_done, targets, 0), lower=True)
