"""Runs a strategy on a person's labels, through the same driver as a simulation."""

import functools
import importlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from threadpoolctl import threadpool_limits

from jaxsel import executables
from jaxsel.core.metric import Metric
from jaxsel.core.units import Units
from jaxsel.data.pool import MISSING, Pool, has_label
from jaxsel.kinds.grades.metric import MeanGrade
from jaxsel.live.history.ledger import mask
from jaxsel.strategies.choice import Priority
from jaxsel.strategies.contract import Data, Params, Strategy
from jaxsel.strategies.driver import Driver, Pick, Run, expanded, offered_items

_LEAST_WIDTH = 500


class _Setup(NamedTuple):
    data: Data
    params: Params
    priority: Priority

    def driver(self, strategy: Strategy) -> Driver:
        return Driver(strategy, expanded(strategy, self.data), self.params, self.priority)


class Adviser:
    """It starts from all labels every time, so that their order of arrival decides nothing.

    Lists are padded to the size of the pool, so that one executable serves a whole selection.
    """

    def __init__(self, strategy: Strategy, metric: Metric, pool: Pool, seed: int) -> None:
        self._strategy, self._seed = strategy, np.int64(seed)
        self._items = offered_items(strategy, metric, pool)
        lots = np.random.default_rng(seed).random(len(pool.predictions))[self._items]
        params = {key: values[0] for key, values in strategy.params.items()}
        is_free = metric.ignores_units and strategy.shortcuts.ignores_units
        self._units = Units.of(pool.predictions) if is_free else None
        pool = self._units.pool(pool) if self._units else pool
        data = strategy.prepare(pool.take(self._items))
        self._setup = jax.device_put(_Setup(data, params, Priority.by(lots)))

    def picks(
        self, labels: np.ndarray, pending: Sequence[int], unasked: np.ndarray, count: int
    ) -> list[int]:
        """Up to `count` of the `unasked` [N] items, given the labels [N] and the pending items."""
        unasked, is_pending = unasked[self._items], np.isin(self._items, pending)
        count, waiting = min(count, int(unasked.sum())), int(is_pending.sum())
        if not count:
            return []
        run = self._run(labels, unasked)
        batch = Pick(_listed(is_pending), np.zeros(unasked.size, np.float32))
        items = np.asarray(self._call(_ask, run, batch, waiting + count))
        return self._items[items[waiting : waiting + count]].tolist()

    def forecast(self, labels: np.ndarray) -> np.ndarray:
        """[K, draws] Every model's final value in items, up to a shared constant."""
        run = self._run(labels, unasked=np.ones(self._items.size, bool))
        return np.asarray(self._call(_forecast, run), float)

    def _run(self, labels: np.ndarray, unasked: np.ndarray) -> Run:
        labels = (self._units.labels(labels) if self._units else labels)[self._items]
        return self._call(_learn_all, self._seed, unasked, _listed(has_label(labels)), labels)

    def _call(self, function: jax.stages.Wrapped, *arguments: Any) -> Any:
        return executables.call(function, (self._strategy,), self._setup, *arguments)


class GradeAdviser(Adviser):
    """For graded outputs. Its arrays run over the cells, and its "labels" are grades."""

    def __init__(self, strategy: Strategy, metric: MeanGrade, pool: Pool, seed: int) -> None:
        self._strategy, self._seed, self._metric = strategy, np.int64(seed), metric
        rng, num_models = np.random.default_rng(seed), int(pool.predictions.shape[1])
        order = rng.permutation(len(pool.predictions))
        self._cells = order[:, None] * num_models + np.arange(num_models)
        self._is_first = pool.is_first[order]
        params = {key: values[0] for key, values in strategy.params.items()}
        data, priority = strategy.prepare(pool.take(order)), Priority.by(rng.random(num_models))
        self._setup = jax.device_put(_Setup(data, params, priority))
        self._learnt = functools.lru_cache(1)(self._learn)  # a verdict and its picks share a fit

    def picks(
        self, labels: np.ndarray, pending: Sequence[int], unasked: np.ndarray, count: int
    ) -> list[int]:
        run = self._learnt(labels.tobytes(), (~unasked & ~mask(pending, labels.size)).tobytes())
        run = run._replace(unasked=unasked[self._cells] & self._is_first)
        width = min(1 << max(count, _LEAST_WIDTH).bit_length(), labels.size)  # few executables
        picks = executables.call(_ask_for_grades, (self._strategy, width), self._setup, run)
        picked = np.asarray(picks)[:count]
        return self._cells.ravel()[picked[picked != MISSING]].tolist()

    def forecast(self, labels: np.ndarray) -> np.ndarray:
        """[K, draws] Every model's final sum of grades, each from 0 to 1."""
        run = self._learnt(labels.tobytes(), has_label(labels).tobytes())
        with _one_blas_thread():
            return np.asarray(self._call(_forecast, run), float)

    def _learn(self, labels: bytes, answered: bytes) -> Run:
        """The arrays come as bytes, which can be the key of a cache."""
        is_answered = np.frombuffer(answered, bool)[self._cells].ravel()
        cells = np.where(is_answered, np.arange(is_answered.size, dtype=np.int32), MISSING)
        grades = self._metric.shares(np.frombuffer(labels)[self._cells]).ravel().astype(np.float32)
        with _one_blas_thread():
            run = self._call(_learn_grades, self._seed, self._is_first, cells, grades)
            return jax.block_until_ready(run)


def _one_blas_thread() -> threadpool_limits:
    """On a busy machine, BLAS's spinning threads make a Cholesky factor thirty times slower."""
    importlib.import_module(
        "scipy.linalg"
    )  # JAX calls its BLAS, which must be loaded to be limited
    return threadpool_limits(1)


def _listed(chosen: np.ndarray) -> np.ndarray:
    """[N] The numbers of the chosen items, and then MISSING."""
    numbers = np.flatnonzero(chosen).astype(np.int32)
    return np.pad(numbers, (0, chosen.size - numbers.size), constant_values=MISSING)


@functools.partial(jax.jit, static_argnames="strategy")
def _learn_all(
    strategy: Strategy, setup: _Setup, seed: Any, unasked: Any, labelled: Any, labels: Any
) -> Run:
    driver = setup.driver(strategy)

    def learn(place: jax.Array, run: Run) -> Run:
        return driver.learn(run, labelled[place], labels[labelled[place]])

    count, first = (labelled != MISSING).sum(), driver.start(jax.random.key(seed), unasked)
    return driver.refit(jax.lax.fori_loop(0, count, learn, first))


@functools.partial(jax.jit, static_argnames="strategy")
def _ask(strategy: Strategy, setup: _Setup, run: Run, batch: Pick, size: int) -> jax.Array:
    return setup.driver(strategy).ask(run, batch, size)[1].item


@functools.partial(jax.jit, static_argnames="strategy")
def _forecast(strategy: Strategy, setup: _Setup, run: Run) -> jax.Array:
    return setup.driver(strategy).forecast(run)


@functools.partial(jax.jit, static_argnames="strategy")
def _learn_grades(
    strategy: Strategy, setup: _Setup, seed: Any, unasked: Any, cells: Any, grades: Any
) -> Run:
    driver = setup.driver(strategy)
    return driver.refit(driver.learn(driver.start(jax.random.key(seed), unasked), cells, grades))


@functools.partial(jax.jit, static_argnames=("strategy", "width"))
def _ask_for_grades(strategy: Strategy, width: int, setup: _Setup, run: Run) -> jax.Array:
    return setup.driver(strategy).ask_for_grades(run, width, width)[1].item
