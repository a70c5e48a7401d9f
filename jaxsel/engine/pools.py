"""Realisations: pools drawn on the host, and laid out for the compiled loop."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from jaxsel.core.claim import Bargain
from jaxsel.core.metric import Metric
from jaxsel.core.units import Units
from jaxsel.data.collection import Collection
from jaxsel.data.pool import has_label
from jaxsel.engine.loop.early_stop import best_and_wins_needed
from jaxsel.engine.people import Answered, answered
from jaxsel.engine.protocol import Protocol
from jaxsel.errors import InputError
from jaxsel.kinds.classes.metric_options import metric_for
from jaxsel.kinds.grades.metric import MeanGrade
from jaxsel.strategies.choice import Priority
from jaxsel.strategies.contract import Data, Strategy
from jaxsel.strategies.driver import offered_items

Oracle = Callable[[Collection, np.ndarray, np.random.Generator], np.ndarray]
"""`(collection, items, rng) -> labels`: what counts as the truth in one realisation."""


class Problem(NamedTuple):
    """One realisation, as the loop needs it. A strategy sees only `data` and `key`.

    For graded outputs, `labels` is [N, K], `outputs` marks the cells that can be asked for,
    `num_items` counts those, and `item_priority` breaks ties among the cells of an item.
    """

    data: Data
    key: np.ndarray  # [2] the bits of a JAX key
    num_items: np.ndarray  # [] how many of the N items are not padding
    items: np.ndarray  # [N] rows of the collection
    outputs: np.ndarray  # [N, K] as the metric reads them
    labels: np.ndarray  # [N]
    item_priority: Priority
    model_priority: Priority
    best: np.ndarray  # [] one of the pool's best models
    wins_needed: np.ndarray  # [K] until `best` is safe from each model, as `deciding` counts them
    costs: np.ndarray | None = None  # [N, K] of each grade, or [N] the answers behind each label
    raw_labels: np.ndarray | None = None  # [N] for a strategy that cannot take numbers in `Units`


def true_oracle(collection: Collection, items: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    if collection.scale is None or collection.scores is None:
        return require_labels(collection)[items]
    if unknown := int(np.isnan(collection.scores).sum()):
        raise InputError(
            f"{collection.title} lacks scores for {unknown:,} of its {collection.scores.size:,} "
            "outputs, and a simulation needs them all."
        )
    return MeanGrade(scale=collection.scale).shares(collection.scores[items])


def require_labels(collection: Collection) -> np.ndarray:
    """[N] The labels, if every item has one."""
    if collection.labels is None:
        raise InputError(f"{collection.title} has no labels, and a simulation needs them all.")
    if unlabelled := int((~has_label(collection.labels)).sum()):
        raise InputError(
            f"{collection.title} lacks labels for {unlabelled:,} of its {collection.num_items:,} "
            "items, and a simulation needs them all. (To choose ε from some, use tuning=labelled.)"
        )
    return collection.labels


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
        if protocol.prices is None:
            return metric
        bargain = Bargain(protocol.prices, protocol.tolerance_in_items, protocol.confidence)
        return dataclasses.replace(metric, bargain=bargain)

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
        """The labels that a strategy gets. People's may differ from those that judge it."""
        items, labels, _ = self.draw(number)
        if not self.protocol.people:
            return Answered(labels, np.ones(len(items), int))
        rng = np.random.default_rng([self.protocol.seed, number, 1])
        return answered(self.collection, items, self.protocol.people, rng)

    def outputs(self, items: np.ndarray) -> np.ndarray:
        """[N, K] What the metric reads of the models on these items."""
        return self.metric.outputs(self.collection.pool(items, extras=self.metric.needs))

    def gaps(self, number: int) -> np.ndarray:
        """[K] How many points each model lies behind the pool's best."""
        items, labels, _ = self.draw(number)
        if self.metric.positive is not None and (labels != self.metric.positive).all():
            raise InputError(
                f"pool {number} has no item of the positive class, so its {self.metric.name} means "
                "nothing. Check positive, or raise pool_size."
            )
        totals = self.metric.totals(self.outputs(items), labels)
        return np.round(self.metric.gaps(self.metric.value(totals)), 9)

    def problem(self, number: int, strategy: Strategy) -> Problem:
        (items, _, rng), (labels, answers) = self.draw(number), self.answered(number)
        model_lots, item_lots = rng.random(self.collection.num_models), rng.random(len(items))
        key = rng.integers(2**32, size=2, dtype=np.uint32)

        pool = self.collection.pool(
            items, extras=strategy.needs + strategy.uses + self.metric.needs
        )
        if self.metric.is_graded:
            costs = self.collection.costs
            return Problem(
                data=strategy.prepare(dataclasses.replace(pool, budget=self.protocol.budget)),
                key=key,
                num_items=np.array(pool.is_first.sum(), np.int32),
                items=items,
                outputs=pool.is_first,
                labels=labels.astype(np.float32),
                item_priority=Priority.by(rng.random(len(model_lots))),
                model_priority=Priority.by(model_lots),
                best=np.array(0, np.int32),
                wins_needed=np.ones(len(model_lots), np.int32),
                costs=None if costs is None else costs[items].astype(np.float32),
            )
        offered = offered_items(strategy, self.metric, pool)
        num_items = len(offered)
        if num_items == 0:  # an item that is never asked spares strategies their empty arrays
            offered = np.arange(1)
        shown, raw_labels = pool, None
        if self.metric.ignores_units:
            units = Units.of(pool.predictions)
            if strategy.shortcuts.ignores_units:
                shown = units.pool(pool)
            else:
                raw_labels = labels[offered].astype(np.float32)
            pool, labels = units.pool(pool), units.labels(labels)
        outputs, labels = self.metric.outputs(pool)[offered], labels[offered]
        best, wins_needed = best_and_wins_needed(strategy, self.metric, outputs, labels)
        return Problem(
            data=strategy.prepare(shown.take(offered)),
            key=key,
            num_items=np.array(num_items, np.int32),
            items=items[offered],
            outputs=outputs.astype(np.float32) if outputs.dtype.kind == "f" else outputs,
            labels=labels.astype(np.float32 if self.metric.is_numeric else np.int32),
            item_priority=Priority.by(item_lots[offered]),
            model_priority=Priority.by(model_lots),
            best=np.array(best, np.int32),
            wins_needed=wins_needed.astype(np.int32),
            costs=answers[offered].astype(np.float32) if self.protocol.people else None,
            raw_labels=raw_labels,
        )
