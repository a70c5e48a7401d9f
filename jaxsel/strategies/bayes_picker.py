"""Bayes Picker: forecast each model's final value, and ask for what could change the lead.

This is the decision rule. A forecaster (`jaxsel.forecasters`) gives the final values as a joint
Gaussian. The rule recommends the model with the highest mean, and asks for the label that would
move that model's gaps to its closest rivals most. docs/methods/bayes-picker.md has the equations.
"""

import dataclasses
import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import ndtr

from jaxsel.core.claim import Claim
from jaxsel.core.metric import Metric
from jaxsel.data.pool import Pool
from jaxsel.forecasters import contract as forecasts
from jaxsel.forecasters import roots
from jaxsel.forecasters.contract import Data, Forecaster, Spread
from jaxsel.kinds.classes.accuracy import Accuracy
from jaxsel.kinds.registry import KINDS
from jaxsel.strategies.contract import Belief, Params, Shortcuts, Strategy
from jaxsel.strategies.sampling import UNSEEN_VARIANCE, standard_draws

_FINALISTS = 16
_DRAWS = 1000

# When a fit is renewed. Most of the regret comes with the first labels, so each of those gets one.
_FIRST_LABELS = 14
_SURE, _LONGER_IF_SURE = 0.99, 4
_SURPRISE = 0.3  # a change in the chance that some rival overtakes the leader
_STALE_IN_A_BATCH = 0.05  # only a new fit sends the next picks elsewhere
_PATTERNS_PER_LABEL = 50_000  # a fit of a vast pool is slow, so it lasts a label for each of these
_ASKED_DISCOUNT = 0.25  # until the next fit, a pattern that was just asked for is worth this share


class Decision(NamedTuple):
    """What the rule made of the latest fit."""

    finalists: jax.Array  # [F] models, the leader first
    lags: jax.Array  # [F] their expected gaps to the leader
    covariance: jax.Array  # [F, F] of those gaps, on the pool
    errors: jax.Array  # [F, draws] by which those gaps may be off, within the scope
    acquisition: jax.Array  # [P] the worth of one more label of each pattern
    labels: jax.Array  # [] that the fit had, or -inf before the first fit
    is_sure: jax.Array  # [] that the leader is the best


class State(NamedTuple):
    forecast: forecasts.State
    labels: jax.Array  # []
    decision: Decision


def bayes_picker() -> Strategy:
    """Asks for the label that would move the leader's gaps to its closest rivals most.

    It has nothing to tune, and it says how sure it is. It is the default of a live selection.
    """
    return _for_metric(Accuracy())


def _for_metric(metric: Metric) -> Strategy:
    if isinstance(metric, Accuracy) and not metric.has_probabilities:
        metric = Accuracy(claim=metric.claim, scope=metric.scope)  # one loop for any classes
    serving = (each for each in KINDS[metric.name].forecasting.forecasters() if each.serves(metric))
    if not (found := next(serving, None)):
        return bayes_picker()  # which is then refused, as it does not work on that kind
    forecaster = found(metric)
    rule = _rule_with(forecaster)
    heeds_certainty = isinstance(metric, Accuracy) and metric.scope == "pool"
    return Strategy(
        name="bayes_picker",
        prepare=rule.prepare,
        init=rule.init,
        score=rule.score,
        update=rule.update,
        reserve=rule.reserve,
        refit=rule.refit,
        recommend=rule.recommend,
        belief=rule.belief,
        forecast=rule.forecast,
        luck=rule.luck,
        for_metric=_for_metric,
        uses=forecaster.uses,
        takes_numbers=True,
    ).promising(Shortcuts(heeds_certainty=heeds_certainty, ignores_units=True, takes_padding=True))


@dataclasses.dataclass(frozen=True)
class Rule:
    """The parts of the strategy, as `Strategy` describes them."""

    forecaster: Forecaster

    def prepare(self, pool: Pool) -> Data:
        return self.forecaster.prepare(pool)

    def init(self, data: Data, params: Params, key: jax.Array) -> State:
        """A state without labels, whose decision is empty and has expired."""
        size, zeros = min(data.twin.size, _FINALISTS), functools.partial(jnp.zeros, dtype="float32")
        decision = Decision(
            finalists=jnp.arange(size, dtype=jnp.int32),
            lags=zeros(size),
            covariance=zeros((size, size)),
            errors=zeros((size, _DRAWS)),
            acquisition=zeros(data.sizes.size),
            labels=jnp.float32(-jnp.inf),
            is_sure=jnp.bool(False),
        )
        return State(self.forecaster.init(data, params), zeros(()), decision)

    def score(self, data: Data, params: Params, state: State) -> jax.Array:
        return state.decision.acquisition[data.pattern_of]

    def update(
        self, data: Data, params: Params, state: State, item: jax.Array, label: jax.Array
    ) -> State:
        return _count(data, state, item, self.forecaster.update(data, state.forecast, item, label))

    def reserve(self, data: Data, params: Params, state: State, item: jax.Array) -> State:
        forecast = self.forecaster.reserve(data, state.forecast, item)
        return self._renewed(data, params, _count(data, state, item, forecast), _STALE_IN_A_BATCH)

    def refit(self, data: Data, params: Params, state: State) -> State:
        return self._renewed(data, params, state, self.forecaster.stale_share)

    def recommend(self, data: Data, params: Params, state: State) -> jax.Array:
        """[K] Each model's expected gap to the leader, negated."""
        means = self.forecaster.means(state.forecast)[data.twin]
        return jnp.round(means - means.max(), 3)  # so that exact ties stay ties

    def belief(self, data: Data, params: Params, state: State, tolerance: jax.Array) -> Belief:
        """The finalists' chances. Any other model gets NaN here, and a figure from `forecast`."""

        def by_model(values: jax.Array) -> jax.Array:
            unknown = jnp.full(data.twin.size, jnp.nan, jnp.float32)
            return unknown.at[state.decision.finalists].set(values)[data.twin]

        gaps = _gaps(state.decision.errors - self._lags(state)[:, None])
        belief = Belief.of_gaps(gaps, tolerance, self.forecaster.metric.least_gap)
        return jax.tree.map(by_model, belief)

    def forecast(self, data: Data, params: Params, state: State) -> jax.Array:
        """[K, draws] Every model's final value, less the leader's."""
        forecaster, decision = self.forecaster, state.decision
        with jax.default_matmul_precision("highest"):
            if data.twin.size == decision.lags.size:
                draws = _draws(decision.covariance) - decision.lags[:, None]
                return jnp.zeros_like(draws).at[decision.finalists].set(draws)[data.twin]
            lags, spread = forecaster.survey(data, params, state.forecast, decision.finalists)
            spread = jax.tree.map(lambda part: forecaster.inflation(data, params) * part, spread)
            draws = _draws_of_all(spread, decision.covariance, seed=0) - lags[:, None]
            of_finalists = _draws(decision.covariance) - decision.lags[:, None]
            return draws.at[decision.finalists].set(of_finalists)[data.twin]

    def luck(self, data: Data, params: Params, state: State) -> jax.Array:
        # Not the finalists: a rival that is sure to lose on the pool may be close on new items.
        _, leading = jax.lax.top_k(self.forecaster.means(state.forecast), state.decision.lags.size)
        models = jnp.arange(data.twin.size)
        with jax.default_matmul_precision("highest"):
            spread = self.forecaster.sampling(data, state.forecast, models, leading)
            spread = spread._replace(variances=spread.variances + UNSEEN_VARIANCE)
            return _draws_of_all(spread, spread.covariances[leading], seed=1)[data.twin]

    def _lags(self, state: State) -> jax.Array:
        """[F] The finalists' gaps to the latest fit's leader, as they stand now."""
        means = self.forecaster.means(state.forecast)[state.decision.finalists]
        return (means[0] - means).clip(max=1e9)

    def _renewed(self, data: Data, params: Params, state: State, stale_share: float) -> State:
        """Fits anew once the labels have grown by this share, or have surprised the last fit."""
        decision = state.decision
        share = stale_share * jnp.where(decision.is_sure, np.float32(_LONGER_IF_SURE), 1)
        lasts = (share * (decision.labels - _FIRST_LABELS)).clip(min=0)
        is_old = state.labels - decision.labels > lasts + data.sizes.size // _PATTERNS_PER_LABEL
        is_complete = state.labels >= data.sizes.sum()

        spreads = jnp.sqrt(decision.covariance.diagonal().clip(min=1e-4))
        then, now = (ndtr(-(lags + 0.5) / spreads) for lags in (decision.lags, self._lags(state)))
        is_due = is_old | is_complete | (jnp.abs(now - then).max() > _SURPRISE)
        renew = functools.partial(_decide, self.forecaster, data, params)
        return jax.lax.cond(is_due, renew, lambda state: state, state)


_rule_with = functools.cache(Rule)  # one object, so that equal strategies share a compiled loop


def _count(data: Data, state: State, item: jax.Array, forecast: forecasts.State) -> State:
    acquisition = state.decision.acquisition.at[data.pattern_of[item]].multiply(_ASKED_DISCOUNT)
    return State(forecast, state.labels + 1, state.decision._replace(acquisition=acquisition))


@functools.partial(jax.jit, static_argnums=0)  # so that it is traced once, wherever it is called
@jax.default_matmul_precision("highest")
def _decide(forecaster: Forecaster, data: Data, params: Params, state: State) -> State:
    forecast, contenders = forecaster.fit(data, params, state.forecast)
    means = forecaster.means(forecast)[contenders.models]
    lags = (means[contenders.leader] - means).clip(max=1e9)
    variances, is_about_new_items = contenders.variances, forecaster.metric.scope == "population"
    if is_about_new_items:
        leader = contenders.models[contenders.leader, None]
        variances += forecaster.sampling(data, forecast, contenders.models, leader).variances
    # A model that is level with the leader may be recommended in its place, so it needs a figure.
    closeness = jnp.where(lags < 0.01, 1e10, _closeness(lags, variances))
    closeness = closeness.at[contenders.leader].set(jnp.inf)
    if claim := forecaster.metric.claim:
        is_cheap = _cheap_hopes(claim, data, contenders, lags)
        closeness = jnp.where(is_cheap, closeness.clip(min=1e9), closeness)
    _, top = jax.lax.top_k(closeness, state.decision.finalists.size)

    lags, (covariance, moves) = lags[top], forecaster.compare(data, params, forecast, top)
    finalists, of_luck = contenders.models[top], jnp.zeros_like(covariance)
    if is_about_new_items:
        of_luck = forecaster.sampling(data, forecast, finalists, finalists).covariances
        of_luck += UNSEEN_VARIANCE * jnp.eye(lags.size, dtype=jnp.float32)
    closeness = _closeness(lags, (covariance + of_luck).diagonal())
    rival_weights = jax.nn.softmax(closeness.at[0].set(-jnp.inf))
    covariance *= forecaster.inflation(data, params)
    errors = _draws(covariance + of_luck)
    finals = errors - lags[:, None]
    if claim:
        first, rival_weights = _rivals_of_cheapest(claim, data, finalists, finals)
        _, moves = forecaster.compare(data, params, forecast, top[first])

    decision = Decision(
        finalists=finalists,
        lags=lags,
        covariance=covariance,
        errors=errors,
        acquisition=rival_weights @ moves,
        labels=state.labels,
        is_sure=((_gaps(finals)[0] <= 0.5).mean(dtype=jnp.float32) >= _SURE) & (claim is None),
    )
    return State(forecast, state.labels, decision)


def _gaps(finals: jax.Array) -> jax.Array:
    """[F, draws] To the best of the finalists."""
    best = finals.max(axis=0)
    return jnp.nan_to_num(best) - finals  # which keeps XLA from fusing the two into a slow kernel


def _prices(claim: Claim, data: Data) -> jax.Array:
    """[K] The lowest price among each model's copies."""
    prices = jnp.array(claim.prices, jnp.float32)
    return prices.at[data.twin].min(prices)


def _cheap_hopes(
    claim: Claim, data: Data, contenders: forecasts.Contenders, lags: jax.Array
) -> jax.Array:
    """[S] The cheapest few that may end within the tolerance of the leader."""
    may_do = lags - claim.tolerance < 2 * jnp.sqrt(contenders.variances.clip(min=1e-4))
    prices = jnp.where(may_do, _prices(claim, data)[contenders.models], jnp.inf)
    return may_do & (jnp.argsort(jnp.argsort(prices)) < _FINALISTS // 2)


def _rivals_of_cheapest(
    claim: Claim, data: Data, finalists: jax.Array, finals: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """[F] The finalists' places with the cheapest hope first, and their weights as its rivals.

    A rival weighs by the density of its lead at the tolerance, where it would rule that model out.
    """
    within = (finals.max(axis=0) - finals <= claim.tolerance).mean(axis=1)
    cheapest = jnp.where(claim.has_hope(within), _prices(claim, data)[finalists], jnp.inf).argmin()
    places = jnp.roll(jnp.arange(finalists.size), -cheapest)
    lags = finals[cheapest] - finals[places] + claim.tolerance
    closeness = _closeness(lags.mean(axis=1), lags.var(axis=1)).at[0].set(-jnp.inf)
    return places, jax.nn.softmax(closeness)


def _closeness(lag: jax.Array, variance: jax.Array) -> jax.Array:
    """The log density of a rival's gap where it would just overtake."""
    variance = variance.clip(min=1e-4)
    return -0.5 * (jnp.square(lag + 0.5) / variance + jnp.log(variance))


def _draws(covariance: jax.Array) -> jax.Array:
    """[F, draws] Around zero."""
    return roots.power(covariance, 0.5) @ standard_draws(_FINALISTS, _DRAWS)[: len(covariance)]


def _draws_of_all(spread: Spread, of_finalists: jax.Array, seed: int) -> jax.Array:
    """[K, draws] The finalists are drawn jointly, and each other model given their draws."""
    shared = standard_draws(_FINALISTS, _DRAWS, seed)[: len(of_finalists)]
    loadings = spread.covariances @ roots.power(of_finalists, -0.5, floor=1e-5)
    unexplained = spread.variances - jnp.square(loadings).sum(axis=1)
    half = jax.random.normal(jax.random.key(seed), (len(loadings), _DRAWS // 2), jnp.float32)
    own = jnp.sqrt(unexplained.clip(min=0))[:, None] * jnp.hstack([half, -half])
    return loadings @ shared + own
