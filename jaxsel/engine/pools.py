"""Realisations: pools drawn on the host, and laid out for the compiled loop."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from jaxsel.certainty.evidence import Evidence
from jaxsel.core.metric import Metric
from jaxsel.core.queries import Queries
from jaxsel.core.units import Units
from jaxsel.data.collection import Collection
from jaxsel.data.pool import as_plain, only
from jaxsel.engine.loop.early_stop import best_and_wins_needed
from jaxsel.engine.people import Answered, answered
from jaxsel.engine.protocol import Protocol
from jaxsel.errors import InputError
from jaxsel.kinds.registry import kind_of, metric_for
from jaxsel.strategies.choice import Priority
from jaxsel.strategies.contract import Data, Strategy
from jaxsel.strategies.driver import driver_for

Oracle = Callable[[Collection, np.ndarray, np.random.Generator], np.ndarray]
"""`(collection, items, rng) -> labels`: what counts as the truth in one realisation."""


class Problem(NamedTuple):
    """One realisation, as the loop needs it. A strategy sees only `data`, `key` and its answers.

    Q stands for the shape of the queries: [N], [N, K] or [N, K, K].
    """

    data: Data
    key: np.ndarray  # [2] the bits of a JAX key
    askable: np.ndarray  # [Q] False for padding too
    num_askable: np.ndarray  # []
    queries: np.ndarray  # [Q] their numbers in the collection
    answers: np.ndarray  # [Q] as the strategy gets them
    outputs: np.ndarray  # [N, K] as the metric reads them
    labels: np.ndarray  # [Q] as the metric reads them
    priority: Any  # among the queries
    model_priority: Priority
    best: np.ndarray  # [] one of the pool's best models
    wins_needed: np.ndarray  # [K] until `best` is safe from each model, as `early_stop` counts them
    spending: np.ndarray | None  # [Q] the money for each grade, or the people behind each label


def true_oracle(collection: Collection, items: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return kind_of(collection).pool_rules.truth(collection, items)


class Drawn(NamedTuple):
    """One pool."""

    items: np.ndarray  # [N] rows of the collection
    labels: np.ndarray  # [N]
    rng: np.random.Generator  # for the pool's other draws


@dataclasses.dataclass(frozen=True)
class Realisations:
    """The pools of a simulation. Each follows from the seed and its own number alone."""

    collection: Collection
    protocol: Protocol
    oracle: Oracle = true_oracle
    _drawn: dict[int, tuple[np.ndarray, np.ndarray, Any]] = dataclasses.field(
        default_factory=dict, init=False
    )

    @functools.cached_property
    def metric(self) -> Metric:
        protocol = self.protocol
        metric = metric_for(self.collection, protocol.metric, protocol.positive, protocol.costs)
        return metric.under(protocol.claim)

    @functools.cached_property
    def queries(self) -> Queries:
        """Those of the whole collection."""
        return self.protocol.kind.queries(*self.collection.predictions.shape)

    def draw(self, number: int) -> Drawn:
        """A pool is drawn once. Every caller gets its generator in the same state."""
        rng = np.random.default_rng([self.protocol.seed, number])
        if number not in self._drawn:
            items = rng.choice(self.collection.num_items, self.protocol.pool_size, replace=False)
            labels = self.oracle(self.collection, items, rng.spawn(1)[0])
            self._drawn[number] = items.astype(np.int32), labels, rng.bit_generator.state
        items, labels, rng.bit_generator.state = self._drawn[number]
        return Drawn(items, labels, rng)

    def answered(self, number: int) -> Answered:
        """The labels that a strategy gets. People's may differ from the true ones."""
        items, labels, _ = self.draw(number)
        if not self.protocol.people:
            return Answered(labels, np.ones(len(items), int))
        rng = np.random.default_rng([self.protocol.seed, number, 1])
        return answered(self.collection, items, self.protocol.people, rng)

    def outputs(self, items: np.ndarray) -> np.ndarray:
        """[N, K] What the metric reads of the models on these items."""
        return self.metric.outputs(self.collection.pool(items, extras=self.metric.needs))

    def evidence(self, number: int) -> Callable[[Any], Evidence]:
        """For one pool, a function from whether each query was asked for to the evidence."""
        outputs, answers = self.outputs(self.draw(number).items), self.answered(number).labels
        evidence = self.protocol.kind.guarantees.evidence
        return lambda asked: evidence(self.metric, outputs, only(answers.ravel(), asked))

    def gaps(self, number: int) -> np.ndarray:
        """[K] How many points each model lies behind the best, within the scope."""
        items, labels, _ = self.draw(number)
        if self.metric.positive is not None and (labels != self.metric.positive).all():
            raise InputError(
                f"pool {number} has no item of the positive class, so its {self.metric.name} means "
                "nothing. Check positive, or raise pool_size."
            )
        return self._gaps_on(items, labels) if self.protocol.scope == "pool" else self._true_gaps

    @functools.cached_property
    def _true_gaps(self) -> np.ndarray:
        """[K] On the whole collection, which stands for the population."""
        if true_totals := self.protocol.kind.pool_rules.true_totals:
            return np.round(self.metric.gaps(self.metric.value(true_totals(self.collection))), 9)
        items, rng = np.arange(self.collection.num_items), np.random.default_rng(self.protocol.seed)
        return self._gaps_on(items, self.oracle(self.collection, items, rng))

    def _gaps_on(self, items: np.ndarray, labels: np.ndarray) -> np.ndarray:
        totals = self.metric.totals(self.outputs(items), labels)
        return np.round(self.metric.gaps(self.metric.value(totals)), 9)

    def problem(self, number: int, strategy: Strategy) -> Problem:
        (items, _, rng), (labels, people) = self.draw(number), self.answered(number)
        model_lots, item_lots = rng.random(self.collection.num_models), rng.random(len(items))
        key = rng.integers(2**32, size=2, dtype=np.uint32)

        pool = self.collection.pool(
            items, extras=strategy.needs + strategy.uses + self.metric.needs
        )
        pool = dataclasses.replace(pool, budget=self.protocol.budget)
        rows, askable, priority = driver_for(strategy).offer(
            strategy, self.metric, pool, rng, item_lots
        )
        shown, answers = pool, labels
        if self.metric.ignores_units:
            units = Units.of(pool.predictions)
            pool, labels = units.pool(pool), units.labels(labels)
            if strategy.shortcuts.ignores_units:
                shown, answers = pool, labels
        outputs = self.metric.outputs(pool)[rows]
        best, wins_needed = best_and_wins_needed(strategy, self.metric, outputs, labels[rows])
        spending = None if self.collection.costs is None else self.collection.costs[items[rows]]
        spending = people[rows] if self.protocol.people else spending
        return Problem(
            data=strategy.prepare(shown.take(rows)),
            key=key,
            askable=askable,
            num_askable=np.array(askable.sum(), np.int32),
            queries=self.queries.of_items(items[rows]).astype(np.int32),
            answers=_in_32_bits(answers[rows]),
            outputs=outputs.astype(np.float32) if outputs.dtype.kind == "f" else outputs,
            labels=_in_32_bits(labels[rows]),
            priority=priority,
            model_priority=Priority.by(model_lots),
            best=np.array(best, np.int32),
            wins_needed=wins_needed.astype(np.int32),
            spending=None if spending is None else spending.astype(np.float32),
        )


def _in_32_bits(values: np.ndarray) -> np.ndarray:
    return as_plain(values).astype(np.int32 if values.dtype.kind in "iub" else np.float32)
