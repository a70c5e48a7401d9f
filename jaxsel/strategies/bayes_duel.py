"""Bayes Duel: set each model that may be unbeaten against the rival most likely to beat it.

    logit of k's share against j = strength of k − strength of j + a term of the pair's own

The posterior is Gaussian, and the spreads of both parts are learnt with it, so that enough votes
can show a circle. See docs/methods/preferences.md.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxsel.core.claim import Claim
from jaxsel.core.metric import Metric
from jaxsel.forecasters import roots
from jaxsel.forecasters.contract import overridden
from jaxsel.kinds.preferences.metric import Preference
from jaxsel.kinds.preferences.tally import Pairs, Tally
from jaxsel.strategies.contract import Belief, Params, Strategy
from jaxsel.strategies.sampling import standard_draws

_DRAWS, _STEPS = 256, 8
_TO_LEADER = 1.0  # other things being equal, a rival meets the leader e times as often
_PRIOR_WEIGHT = 3  # the guess of each spread counts as so many observations


class Assumptions(NamedTuple):
    """The same for every collection. They can be swept as a strategy's settings."""

    strength_spread: float = 0.5  # in logits, of which 0.04 are a point
    own_spread: float = 0.08
    temperature: float = 1.0  # the higher, the more votes go to models that lag
    inflation: float = 1.2  # of a verdict's variances


class Fit(NamedTuple):
    logits: jax.Array  # [K, K]
    strength_variance: jax.Array  # [] among the models
    own_variance: jax.Array  # [] among the pairs


class Doubt(NamedTuple):
    """How far the logits may be off."""

    root: jax.Array  # [K, K] the strengths' covariance is root @ root.T
    reliance: jax.Array  # [K, K] how far a pair's logit follows the strengths, and not its votes
    own: jax.Array  # [K, K] the variance of the pair's own term, given the strengths

    @property
    def variances(self) -> jax.Array:
        covariance = self.root @ self.root.T
        of_strengths = covariance.diagonal()[:, None] + covariance.diagonal() - 2 * covariance
        return self.reliance**2 * of_strengths + self.own

    def draws(self, seed: int) -> jax.Array:
        """[K, K, draws] Around zero."""
        size = len(self.root)
        strengths = self.root @ standard_draws(size, _DRAWS, seed)
        # Pairs with a model in common need draws of their own. Others may share theirs.
        rows = np.add.outer(np.arange(size), np.arange(size))
        signs = np.sign(np.subtract.outer(np.arange(size), np.arange(size))).astype(np.float32)
        own = jnp.asarray(standard_draws(2 * size, _DRAWS, seed + 1))[rows]
        of_strengths = self.reliance[..., None] * (strengths[:, None] - strengths)
        return of_strengths + (signs * jnp.sqrt(self.own))[..., None] * own


class State(NamedTuple):
    tally: Tally
    fit: Fit
    worth: jax.Array  # [K, K] the logarithm of each pair's share of the next votes
    deficits: jax.Array  # [K, draws] the most by which a rival leads each model, in items


def bayes_duel() -> Strategy:
    """Finds a model to which no rival is preferred. It has nothing to tune and needs no budget."""
    return _for_metric(Preference())


def _for_metric(metric: Metric) -> Strategy:
    return Strategy(
        name="bayes_duel",
        prepare=Pairs.of,
        init=_init,
        score=_score,
        update=_update,
        reserve=_reserve,
        refit=_refit_under(metric.claim),
        recommend=_recommend,
        belief=_belief,
        forecast=_forecast,
        luck=_luck,
        for_metric=_for_metric,
        takes_votes=True,
    )


def _init(pairs: Pairs, params: Params, key: jax.Array) -> State:
    zeros = jnp.zeros_like(pairs.differing)
    deficits = jnp.zeros((len(zeros), _DRAWS), jnp.float32)
    return State(Tally.of(pairs), Fit(zeros, jnp.float32(1), jnp.float32(1)), zeros, deficits)


def _score(pairs: Pairs, params: Params, state: State) -> jax.Array:
    """As seats are shared out by Sainte-Laguë's rule."""
    return state.worth - jnp.log(0.5 + state.tally.waiting)


def _update(
    pairs: Pairs, params: Params, state: State, query: jax.Array, share: jax.Array
) -> State:
    return state._replace(tally=state.tally.with_vote(pairs, query, share))


def _reserve(pairs: Pairs, params: Params, state: State, query: jax.Array) -> State:
    return state._replace(tally=state.tally.awaiting(pairs, query))


@functools.cache  # one function, so that equal strategies share a compiled loop
def _refit_under(claim: Claim | None) -> Callable[[Pairs, Params, State], State]:
    return functools.partial(_refit, claim)


@jax.default_matmul_precision("highest")
def _refit(claim: Claim | None, pairs: Pairs, params: Params, state: State) -> State:
    assumed, tally = overridden(Assumptions(), params), state.tally.balanced(pairs)
    fit = _fitted(tally, assumed)
    doubt = _doubt(_precisions(tally, fit.logits, tally.votes), fit)
    leads = _leads(pairs, fit.logits[..., None] + assumed.inflation**0.5 * doubt.draws(seed=0))
    deficits = leads.max(axis=0)

    # A rival's standing is that against its most dangerous opponent, in standard deviations.
    margins, errors = fit.logits / 4, jnp.sqrt(doubt.variances.clip(min=1e-8)) / 4
    leader = deficits.mean(axis=1).argmin()
    room = margins[:, leader].max()  # in a circle, a rival need only lose by less than the leader
    if claim:  # and a cheaper one need only come within the tolerance
        prices = jnp.array(claim.prices, jnp.float32)
        tolerance = claim.tolerance / pairs.differing.max().clip(min=1)
        room = jnp.where(prices < prices[leader], room + tolerance, room)[:, None]
    z = jnp.where(pairs.differing > 0, (margins + room) / errors, jnp.inf).clip(max=1e3)
    hopes = -jnp.square(z.min(axis=1).clip(max=0)) / 2
    # Most of its votes go against that opponent, and the leader is the one that it must beat.
    against = jax.nn.log_softmax(-2 * z + _TO_LEADER * (jnp.arange(len(z)) == leader), axis=1)
    is_leader = (jnp.arange(len(z)) == leader)[:, None]
    of_leader = -jnp.square(z.clip(min=0)) / 2
    worth = jnp.where(is_leader, of_leader, hopes[:, None] + against) / assumed.temperature
    return State(state.tally, fit, worth + jnp.log(errors), deficits)


def _fitted(tally: Tally, assumed: Assumptions) -> Fit:
    """Newton's method with the pairs' own terms eliminated, and MacKay's rule for the spreads."""
    guesses = jnp.square(assumed.strength_spread), jnp.square(assumed.own_spread)

    def improved(_: int, fit: Fit) -> Fit:
        chances = jax.nn.sigmoid(fit.logits)
        targets = fit.logits + ((tally.shares - chances) / (chances * (1 - chances))).clip(-3, 3)
        precisions = _precisions(tally, fit.logits, tally.votes)
        root, reliance, _own = _doubt(precisions, fit)
        strengths = root @ (root.T @ (reliance * precisions * targets).sum(axis=1))
        own = (1 - reliance) * (targets - (strengths[:, None] - strengths))
        known_strengths = len(root) - jnp.square(root).sum() / fit.strength_variance
        known_own = ((1 - reliance).sum() / 2 - known_strengths * (1 - reliance).max()).clip(min=0)
        return Fit(
            (strengths[:, None] - strengths + own).clip(-6, 6),
            _spread(strengths @ strengths, known_strengths, guesses[0]),
            _spread(jnp.square(own).sum() / 2, known_own, guesses[1]),
        )

    first = Fit(jnp.zeros_like(tally.wins), *map(jnp.float32, guesses))
    return jax.lax.fori_loop(0, _STEPS, improved, first)


def _spread(squares: jax.Array, known: jax.Array, guess: jax.Array) -> jax.Array:
    return ((squares + _PRIOR_WEIGHT * guess) / (known + _PRIOR_WEIGHT)).astype(jnp.float32)


def _precisions(tally: Tally, logits: jax.Array, votes: jax.Array) -> jax.Array:
    """[K, K] What so many votes say of each logit. The more ties, the less votes scatter."""
    decided = 1 - tally.ties.sum() / (tally.votes.sum() + 20)
    return votes * jax.nn.sigmoid(logits) * jax.nn.sigmoid(-logits) / decided.clip(min=0.1)


def _doubt(precisions: jax.Array, fit: Fit) -> Doubt:
    reliance = 1 / (1 + fit.own_variance * precisions)
    weights = reliance * precisions
    information = jnp.diag(1.00001 * weights.sum(axis=1) + 1 / fit.strength_variance) - weights
    return Doubt(roots.root_of_inverse(information), reliance, fit.own_variance * reliance)


def _leads(pairs: Pairs, logits: jax.Array) -> jax.Array:
    """[K, K, draws] In items. Equal outputs tie."""
    return pairs.differing[..., None] * jnp.tanh(logits / 2) / 2


def _recommend(pairs: Pairs, params: Params, state: State) -> jax.Array:
    return -state.deficits.mean(axis=1)


def _belief(pairs: Pairs, params: Params, state: State, tolerance: jax.Array) -> Belief:
    return Belief.of_gaps(state.deficits, tolerance, Preference.resolution)


def _doubts(pairs: Pairs, state: State) -> tuple[Doubt, Doubt]:
    """Now, and once every pair has been voted on, on every item."""
    tally, fit = state.tally.balanced(pairs), state.fit
    earlier = pairs.earlier[0] + pairs.earlier[0].T + pairs.earlier[1]
    in_the_end = jnp.maximum(tally.votes, earlier + pairs.differing)
    now, then = (_precisions(tally, fit.logits, votes) for votes in (tally.votes, in_the_end))
    return _doubt(now, fit), _doubt(then, fit)


@jax.default_matmul_precision("highest")
def _forecast(pairs: Pairs, params: Params, state: State) -> jax.Array:
    """[K, K, draws] The leads that would be expected, once all votes were in."""
    (now, then), inflation = _doubts(pairs, state), overridden(Assumptions(), params).inflation
    to_come = jnp.sqrt(inflation * (1 - then.variances / now.variances).clip(min=0))
    return _leads(pairs, state.fit.logits[..., None] + to_come[..., None] * now.draws(seed=0))


@jax.default_matmul_precision("highest")
def _luck(pairs: Pairs, params: Params, state: State) -> jax.Array:
    """[K, K, draws] How far even those could be off."""
    (_, then), inflation = _doubts(pairs, state), overridden(Assumptions(), params).inflation
    logits = state.fit.logits[..., None]
    return _leads(pairs, logits + inflation**0.5 * then.draws(seed=2)) - _leads(pairs, logits)
