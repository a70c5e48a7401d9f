"""Bayes Race: grade the leader, and each rival by how likely it is to overtake.

All models take the items in one random order, so that an item's ease cancels between them. A
rival that lags by z standard deviations gets about exp(-z² / T) times as many grades as one that
is level, and the leader keeps pace with its closest rival. See docs/methods/bayes-race.md.
"""

import dataclasses
import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import ndtr

from jaxsel.core.claim import Claim, Scope
from jaxsel.core.metric import Array, Metric
from jaxsel.data.pool import Pool, distinct_rows
from jaxsel.forecasters import roots
from jaxsel.kinds.grades import item_response
from jaxsel.kinds.grades.clues import Clues
from jaxsel.kinds.grades.item_response import Fit, Forecast
from jaxsel.kinds.grades.metric import MeanGrade
from jaxsel.kinds.grades.sheet import Layout, Sheet
from jaxsel.strategies.contract import Belief, Params, Strategy
from jaxsel.strategies.sampling import UNSEEN_VARIANCE, standard_draws

_TEMPERATURE = 0.4
_SECOND_LOOK = 0.03  # the share of the pace that falls off slowly, in case a model began unluckily
_HEAD_START = 3  # items; it keeps the first few from outweighing any difference in pace
# A verdict's variances are inflated, as stopping at the first look above 95% favours lucky runs.
# Shared outputs need more: there, a few grades move many models at once.
_INFLATION, _INFLATION_IF_SHARED = 1.1, 3.0
_DRAWS = 600
_STEPS_FROM_NOTHING = 16
# A fit that leaves so little chance of another leader lasts until this share of the grades is new.
_SURE, _STALE_IF_SURE = 0.02, 0.2


class Data(NamedTuple):
    layout: Layout
    clues: Clues
    twin: Array  # [K] the first model that has the same output on every item
    costs: Array  # [K] of a grade, as a multiple of the lowest


class State(NamedTuple):
    sheet: Sheet
    fit: Fit
    fitted_on: jax.Array  # [] how many cells had a grade
    forecast: Forecast  # within the scope
    finals: jax.Array  # [K, draws] of its totals


def bayes_race(use_costs: bool = True, use_judge: bool = True) -> Strategy:
    """Finds the best model from graded outputs. It has nothing to tune and needs no budget.

    Args:
        use_costs: Whether to save money instead of grades, where the costs are known.
        use_judge: Whether to learn from a judge's scores, where there are any.
    """
    return _rule(bool(use_costs), bool(use_judge), None, "pool").for_metric(MeanGrade())


@dataclasses.dataclass(frozen=True)
class Rule:
    """The parts of the strategy, as `Strategy` describes them."""

    use_costs: bool
    use_judge: bool
    claim: Claim | None
    scope: Scope

    def for_metric(self, metric: Metric) -> Strategy:
        rule = _rule(self.use_costs, self.use_judge, metric.claim, metric.scope)
        return Strategy(
            name="bayes_race",
            prepare=rule.prepare,
            init=rule.init,
            score=rule.score,
            update=_update,
            refit=rule.refit,
            recommend=_recommend,
            belief=_belief,
            forecast=_on_pool,
            luck=_luck,
            for_metric=rule.for_metric,
            takes_grades=True,
        )

    def prepare(self, pool: Pool) -> Data:
        firsts, number = distinct_rows(pool.predictions.T)
        costs = np.ones(len(number))
        if self.use_costs and pool.costs is not None and pool.costs.any():
            # Without a floor, the cheapest models would soak up grades that decide nothing.
            costs = pool.costs.clip(min=max(np.quantile(pool.costs, 0.25), pool.costs.max() / 100))
        clues = Clues.of(pool if self.use_judge else dataclasses.replace(pool, judge=None))
        return Data(Layout.of(pool), clues, firsts[number], np.float32(costs / costs.min()))

    def init(self, data: Data, params: Params, key: jax.Array) -> State:
        fit = Fit.prior(data.layout, data.clues)
        return _forecasting(data, Sheet.empty(data.layout), fit, self.scope)

    def score(self, data: Data, params: Params, state: State) -> jax.Array:
        layout, variances = data.layout, state.forecast.variances
        leader, z_squared = self._standing(state.forecast)
        paces = jnp.exp(-z_squared / _TEMPERATURE) + _SECOND_LOOK * jnp.exp(-z_squared / 2)

        differs = layout.differs_from(leader)
        of_rivals = jnp.where(differs, paces.clip(min=1e-25), 0)
        worth = jnp.where(differs, layout.summed(of_rivals), of_rivals.max(axis=1, keepdims=True))
        # An output whose grade is easy to foresee waits as if its item came later.
        places = _HEAD_START + layout.places * variances.mean(axis=0) / variances
        return jnp.where(worth > 0, worth / (places * jnp.sqrt(data.costs)), -jnp.inf)

    def refit(self, data: Data, params: Params, state: State) -> State:
        """After every round while the leader is in doubt, and less often once it is not."""
        leader, z_squared = self._standing(state.forecast)
        doubt = ndtr(-jnp.sqrt(z_squared)).sum(where=data.twin != data.twin[leader])
        is_due = (doubt > _SURE) | (_new_share(state) > _STALE_IF_SURE)
        is_due |= state.sheet.is_answered.all()
        fitted = functools.partial(_fitted, scope=self.scope)
        return jax.lax.cond(is_due, fitted, lambda data, state: state, data, state)

    def _standing(self, forecast: Forecast) -> tuple[jax.Array, jax.Array]:
        """The leader, and [K] the square of each model's lag in standard deviations."""
        totals, covariance, _ = forecast
        leader = totals.argmax()
        lags = totals[leader] - totals
        if self.claim:  # a cheaper model need only come within the tolerance
            prices = jnp.array(self.claim.prices, jnp.float32)
            lags = jnp.where(prices < prices[leader], lags - self.claim.tolerance, lags)
        spreads = covariance.diagonal() + covariance[leader, leader] - 2 * covariance[leader]
        return leader, jnp.square(lags.clip(min=0)) / spreads.clip(min=1e-6)


_rule = functools.cache(Rule)  # one object, so that equal strategies share a compiled loop


def _update(data: Data, params: Params, state: State, cells: jax.Array, grades: jax.Array) -> State:
    return state._replace(sheet=state.sheet.with_round(data.layout, cells, grades))


def _new_share(state: State) -> jax.Array:
    count = state.sheet.num_grades
    return (count - state.fitted_on) / count.clip(min=1)


@jax.default_matmul_precision("highest")
def _fitted(data: Data, state: State, scope: Scope) -> State:
    """The more of the grades are new, the more steps it takes from the last fit."""
    steps = jnp.ceil(_STEPS_FROM_NOTHING * _new_share(state) ** 2).astype(jnp.int32)
    step = functools.partial(item_response.improved, data.layout, data.clues, state.sheet.grades)
    fit = jax.lax.fori_loop(0, steps, lambda _, fit: step(fit), state.fit)
    return _forecasting(data, state.sheet, fit, scope)


@jax.default_matmul_precision("highest")
def _forecasting(data: Data, sheet: Sheet, fit: Fit, scope: Scope) -> State:
    forecast = item_response.forecast(data.layout, data.clues, sheet.grades, fit)
    of_luck = _of_luck(data, sheet, fit) if scope == "population" else 0
    inflation = _INFLATION if data.layout.first is None else _INFLATION_IF_SHARED
    finals = forecast.totals[:, None] + _draws(inflation * forecast.covariance + of_luck)
    forecast = forecast._replace(covariance=forecast.covariance + of_luck)
    return State(sheet, fit, sheet.num_grades, forecast, finals[data.twin])


def _of_luck(data: Data, sheet: Sheet, fit: Fit) -> jax.Array:
    """[K, K] The covariance of the totals over pools like this one."""
    unseen = UNSEEN_VARIANCE * jnp.eye(data.twin.size, dtype=jnp.float32)
    return item_response.sampling(data.layout, data.clues, sheet.grades, fit) + unseen


def _draws(covariance: jax.Array, seed: int = 0) -> jax.Array:
    """[K, draws] Around zero."""
    # Models that share outputs make it singular, and rounding could then take it below zero.
    margin = jnp.diag(1e-4 * covariance.diagonal() + 1e-12)
    return roots.root(covariance + margin) @ standard_draws(len(covariance), _DRAWS, seed)


def _recommend(data: Data, params: Params, state: State) -> jax.Array:
    totals = state.forecast.totals[data.twin]
    return jnp.round(totals - totals.max(), 3)  # so that exact ties stay ties


def _on_pool(data: Data, params: Params, state: State) -> jax.Array:
    return _forecasting(data, state.sheet, state.fit, "pool").finals


@jax.default_matmul_precision("highest")
def _luck(data: Data, params: Params, state: State) -> jax.Array:
    return _draws(_of_luck(data, state.sheet, state.fit), seed=1)[data.twin]


def _belief(data: Data, params: Params, state: State, tolerance: jax.Array) -> Belief:
    return Belief.of_gaps(state.finals.max(axis=0) - state.finals, tolerance, MeanGrade.resolution)
