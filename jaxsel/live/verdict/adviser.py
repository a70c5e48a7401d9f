"""Runs a strategy on real answers, through the same driver as a simulation."""

import functools
import math
from typing import Any, NamedTuple

import jax
import numpy as np
from threadpoolctl import ThreadpoolController

from jaxsel import executables
from jaxsel.core.metric import Metric
from jaxsel.core.units import Units
from jaxsel.data.pool import MISSING, Pool, as_plain, has_label
from jaxsel.kinds.registry import KINDS
from jaxsel.live.verdict import sizes
from jaxsel.live.verdict.new_items import Forecast
from jaxsel.strategies.contract import Data, Params, Strategy
from jaxsel.strategies.driver import Driver, Pick, Run, driver_for, expanded

_LEAST_WIDTH = 500
_LONGEST_OTHER_AXIS = 64  # of a strategy's data, besides those of items, models and classes


class _Setup(NamedTuple):
    data: Data
    params: Params
    priority: Any

    def driver(self, strategy: Strategy) -> Driver:
        return driver_for(strategy)(
            strategy, expanded(strategy, self.data), self.params, self.priority
        )


class Adviser:
    """It starts from all answers every time, so that their order of arrival decides nothing.

    Arrays are padded to a few sizes, so that one executable serves a whole selection, and similar
    ones too. The methods take arrays over all queries.
    """

    def __init__(self, strategy: Strategy, metric: Metric, pool: Pool, seed: int) -> None:
        self._strategy, self._metric, self._seed = strategy, metric, np.int64(seed)
        rng = np.random.default_rng(seed)
        rows, askable, priority = driver_for(strategy).offer(strategy, metric, pool, rng)
        self._rows, self._queries = rows, KINDS[metric.name].queries(*pool.predictions.shape)
        params = {key: values[0] for key, values in strategy.params.items()}
        is_free = metric.ignores_units and strategy.shortcuts.ignores_units
        self._units = Units.of(pool.predictions) if is_free else None
        pool = self._units.pool(pool) if self._units else pool
        fixed = max(pool.predictions.shape[1], pool.num_classes, _LONGEST_OTHER_AXIS)
        longer_than = fixed if strategy.shortcuts.takes_padding else math.inf
        self._padded = functools.partial(sizes.padded, longer_than=longer_than)
        setup = _Setup(strategy.prepare(pool.take(rows)), params, priority)
        self._setup = jax.tree.map(lambda leaf: jax.device_put(self._padded(leaf)), setup)
        self._askable = self._padded(askable)
        self._latest: tuple[bytes, Run] | None = None  # a verdict and its picks share a fit

    def picks(
        self, answers: np.ndarray, pending: np.ndarray, unasked: np.ndarray, count: int
    ) -> list[int]:
        """Up to `count` of the unasked queries."""
        tells_skips = driver_for(self._strategy).tells_skips
        run = self._learnt(answers, ~unasked & ~pending if tells_skips else has_label(answers))
        unasked, pending = self._offered(unasked) & self._askable, self._offered(pending)
        count, waiting = min(count, int(unasked.sum())), int(pending.sum())
        if not count:
            return []
        width = min(1 << max(waiting + count, _LEAST_WIDTH).bit_length(), pending.size)
        batch = Pick(_listed(pending)[:width], np.zeros(width, np.float32))
        picked = np.asarray(self._call(_ask, self._seed, run, unasked, batch, waiting + count))
        new = picked[waiting : waiting + count]
        places, within = np.divmod(new[new != MISSING], self._queries.per_item)
        return (self._rows[places] * self._queries.per_item + within).tolist()

    def forecast(self, answers: np.ndarray) -> Forecast:
        pool, luck = self._call(_forecast, self._learnt(answers, has_label(answers)))
        precision = float if pool.ndim == 2 else np.float32  # leads of pairs are many, and small
        return Forecast(np.asarray(pool, precision), np.asarray(luck, precision))

    def _learnt(self, answers: np.ndarray, is_told: np.ndarray) -> Run:
        key = answers.tobytes() + is_told.tobytes()
        if not self._latest or self._latest[0] != key:
            answers = self._metric.scaled(self._units.labels(answers) if self._units else answers)
            told = np.append(_listed(self._offered(is_told)), np.int32(MISSING))  # never just one
            offered = self._offered(as_plain(answers))
            run = self._call(_learn_all, self._seed, self._askable, told, offered)
            self._latest = key, run
        return self._latest[1]

    def _offered(self, of_queries: np.ndarray) -> np.ndarray:
        """Those values that the strategy hears of, in its order."""
        by_item = of_queries.reshape(*self._queries.shape, *of_queries.shape[1:])
        return self._padded(by_item[self._rows])

    def _call(self, function: jax.stages.Wrapped, *arguments: Any) -> Any:
        # On a busy machine, BLAS's spinning threads make a Cholesky factor thirty times slower.
        with _thread_pools().limit(limits=1):
            found = executables.call(function, (self._strategy,), self._setup, *arguments)
            return jax.block_until_ready(found)


@functools.cache
def _thread_pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  JAX calls its BLAS, which must be loaded to be limited

    return ThreadpoolController()


def _listed(chosen: np.ndarray) -> np.ndarray:
    """[size] The numbers of the chosen queries, and then MISSING."""
    numbers = np.flatnonzero(chosen).astype(np.int32)
    return np.pad(numbers, (0, chosen.size - numbers.size), constant_values=MISSING)


@functools.partial(jax.jit, static_argnames="strategy")
def _learn_all(
    strategy: Strategy, setup: _Setup, seed: Any, askable: Any, told: Any, answers: Any
) -> Run:
    driver = setup.driver(strategy)
    first = driver.start(jax.random.key(seed), askable)
    return driver.refit(driver.learn_all(first, told, (told != MISSING).sum(), answers))


@functools.partial(jax.jit, static_argnames="strategy")
def _ask(
    strategy: Strategy, setup: _Setup, seed: Any, run: Run, unasked: Any, batch: Pick, size: int
) -> jax.Array:
    driver = setup.driver(strategy)
    if strategy.order:  # it has learnt nothing, and its queue holds only the unasked
        run = driver.start(jax.random.key(seed), unasked)
    return driver.ask(run._replace(unasked=unasked), batch, size)[1].item


@functools.partial(jax.jit, static_argnames="strategy")
def _forecast(strategy: Strategy, setup: _Setup, run: Run) -> tuple[jax.Array, jax.Array]:
    return setup.driver(strategy).forecast(run)
