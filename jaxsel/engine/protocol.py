"""The settings of a simulation that all strategies share (§4.2 of the thesis)."""

import dataclasses
from typing import Any, Self

from jaxsel.certainty import tolerance_in_items
from jaxsel.data.collection import Collection
from jaxsel.engine.ranking import METRICS
from jaxsel.errors import InputError, require_count, unknown_name


@dataclasses.dataclass(frozen=True, kw_only=True)
class Protocol:
    """How pools are drawn, labelled and judged.

    Attributes:
        realisations: How many pools to draw.
        pool_size: Items in a pool.
        budget: Labels to spend on a pool.
        seed: Decides the pools and every tie.
        metric: What makes a model best: accuracy, balanced_accuracy or macro_f1.
        batch: Labels asked for at a time.
        confidence: A strategy that has a belief would stop once it is this sure.
        tolerance: Accuracy points by which a model may trail the best at such a stop.
        confirm: Also simulate the confirmation and the certificate, at that confidence.
        own_stop: Find where Model Picker would stop by itself (§5.1). It rules out `early_stop`.
        trace: Keep every pick, its score and the strategy's own record.
        early_stop: Leave a pool once no label can change its curves. Only the time differs.
    """

    realisations: int = 100
    pool_size: int
    budget: int
    seed: int = 0
    metric: str = "accuracy"
    batch: int = 1
    confidence: float = 0.95
    tolerance: float = 0.0
    confirm: bool = False
    own_stop: bool = False
    trace: bool = False
    early_stop: bool = True

    def __post_init__(self) -> None:
        for key in ("realisations", "pool_size", "budget", "batch"):
            require_count(key, getattr(self, key))
        require_count("seed", self.seed, least=0)
        if self.budget > self.pool_size:
            raise InputError(f"budget is {self.budget:,}, but pool_size is {self.pool_size:,}.")
        if self.metric not in METRICS:
            raise unknown_name("metric", self.metric, METRICS)
        if self.confirm and self.metric != "accuracy":
            raise InputError(f"confirm is about accuracy, and metric is {self.metric}.")
        tolerance_in_items(self.tolerance, self.confidence, self.pool_size)

    @classmethod
    def of(
        cls,
        collection: Collection,
        pool_size: int | None = None,
        budget: int | None = None,
        **others: Any,
    ) -> Self:
        """By default the collection's usual pool size, and a budget that labels all of a pool."""
        if pool_size is None:
            pool_size = min(collection.default_pool_size, collection.num_items)
        protocol = cls(
            pool_size=pool_size, budget=pool_size if budget is None else budget, **others
        )
        if pool_size > collection.num_items:
            raise InputError(
                f"pool_size is {pool_size:,}, but {collection.title} has "
                f"{collection.num_items:,} items."
            )
        return protocol

    @property
    def tolerance_in_items(self) -> int:
        return tolerance_in_items(self.tolerance, self.confidence, self.pool_size)
