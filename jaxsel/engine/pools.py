"""Realisations: pools drawn on the host, and laid out for the compiled loop."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from jaxsel.data.collection import Collection
from jaxsel.data.pool import MISSING
from jaxsel.engine.protocol import Protocol
from jaxsel.engine.ranking import true_values
from jaxsel.errors import InputError
from jaxsel.strategies.choice import Priority
from jaxsel.strategies.contract import Data, Strategy

Oracle = Callable[[Collection, np.ndarray, np.random.Generator], np.ndarray]
"""`(collection, items, rng) -> labels`: what counts as the truth in one realisation."""


class Problem(NamedTuple):
    """One realisation, as the loop needs it. A strategy sees only `data` and `key`."""

    data: Data
    key: np.ndarray  # [2] the bits of a JAX key
    num_items: np.ndarray  # [] how many of the N items are not padding
    items: np.ndarray  # [N] rows of the collection
    predictions: np.ndarray  # [N, K]
    labels: np.ndarray  # [N]
    item_priority: Priority
    model_priority: Priority
    best: np.ndarray  # [] one of the pool's best models
    wins_needed: np.ndarray  # [K] once `best` has won so often, that model can never catch up


def true_oracle(collection: Collection, items: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return require_labels(collection)[items]


def require_labels(collection: Collection) -> np.ndarray:
    """[N] The labels, if every item has one."""
    if collection.labels is None:
        raise InputError(f"{collection.title} has no labels, and a simulation needs them all.")
    if unlabelled := int((collection.labels == MISSING).sum()):
        raise InputError(
            f"{collection.title} lacks labels for {unlabelled:,} of its {collection.num_items:,} "
            "items, and a simulation needs them all."
        )
    return collection.labels


@dataclasses.dataclass(frozen=True)
class Realisations:
    """The pools of a simulation. Each follows from the seed and its own number alone."""

    collection: Collection
    protocol: Protocol
    oracle: Oracle = true_oracle

    def gaps(self, number: int) -> np.ndarray:
        """[K] How many points each model lies behind the pool's best."""
        items, labels, _ = self.draw(number)
        values = true_values(self.protocol.metric, self.collection.predictions[items], labels)
        return np.round(100 * (values.max() - values), 9)

    def problem(self, number: int, strategy: Strategy) -> Problem:
        items, labels, rng = self.draw(number)
        model_lots, item_lots = rng.random(self.collection.num_models), rng.random(len(items))
        key = rng.integers(2**32, size=2, dtype=np.uint32)

        pool = self.collection.pool(items, extras=strategy.needs + strategy.uses)
        if strategy.takes_unanimous or self.protocol.metric != "accuracy":
            offered = np.arange(len(items))
        else:
            offered = np.flatnonzero(pool.disagreeing)
        num_items = len(offered)
        if num_items == 0:  # an item that is never asked spares strategies their empty arrays
            offered = np.arange(1)
        if strategy.arrange:
            offered = offered[strategy.arrange(pool.take(offered))]
        pool, labels = pool.take(offered), labels[offered]

        correct = pool.predictions == labels[:, None]
        hits = correct.sum(axis=0)
        best = hits.argmax()
        losses = correct[~correct[:, best]].sum(axis=0)
        return Problem(
            data=strategy.prepare(pool),
            key=key,
            num_items=np.array(num_items, np.int32),
            items=items[offered].astype(np.int32),
            predictions=pool.predictions,
            labels=labels.astype(np.int32),
            item_priority=Priority.by(item_lots[offered]),
            model_priority=Priority.by(model_lots),
            best=np.array(best, np.int32),
            wins_needed=np.where(hits < hits[best], losses + 1, 0).astype(np.int32),
        )

    def draw(self, number: int) -> tuple[np.ndarray, np.ndarray, np.random.Generator]:
        """A pool's rows of the collection, their labels, and the source of its other draws."""
        rng = np.random.default_rng([self.protocol.seed, number])
        items = rng.choice(self.collection.num_items, self.protocol.pool_size, replace=False)
        return items, self.oracle(self.collection, items, rng.spawn(1)[0]), rng
