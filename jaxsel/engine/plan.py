"""What is settled before the loop is compiled."""

import dataclasses
from typing import Self

import numpy as np

from jaxsel.engine.pools import Realisations
from jaxsel.scoring.metric import MeanMetric, Metric
from jaxsel.strategies.contract import Strategy

# The stages for jobs of at least so many runs × labels × predictions in a pool.
_STAGES = {1.5e11: (0.75, 0.55, 0.35, 0.2), 1e10: (0.75,)}


@dataclasses.dataclass(frozen=True)
class Plan:
    """All that is fixed when the loop is compiled."""

    strategy: Strategy
    metric: Metric
    num_variants: int
    round_ends: tuple[int, ...]  # the labels spent after 0, 1, … rounds
    tolerance: float  # in items
    keeps_picks: bool
    keeps_records: bool
    early_stop: bool
    stages: tuple[float, ...]  # the shrinking shares of a pool on which slow variants finish

    @classmethod
    def of(cls, strategy: Strategy, realisations: Realisations) -> Self:
        protocol, metric = realisations.protocol, realisations.metric
        finds_own_stop = protocol.own_stop and strategy.has_own_stop
        keeps_picks = protocol.trace or protocol.confirm or finds_own_stop
        early_stop = protocol.early_stop and not keeps_picks and _can_decide(strategy, realisations)
        return cls(
            strategy=strategy,
            metric=metric,
            num_variants=len(strategy.variants),
            round_ends=protocol.round_ends(realisations.collection.num_models),
            tolerance=protocol.tolerance_in_items,
            keeps_picks=keeps_picks,
            keeps_records=protocol.trace,
            early_stop=early_stop,
            stages=_stages(strategy, realisations) if early_stop else (),
        )

    @property
    def budget(self) -> int:
        return self.round_ends[-1]

    @property
    def batch(self) -> int:
        """The size of the largest round."""
        return int(np.diff(self.round_ends).max())


def _can_decide(strategy: Strategy, realisations: Realisations) -> bool:
    """Whether a lead on the labels can settle every later recommendation."""
    metric = realisations.metric
    counts_exactly = isinstance(metric, MeanMetric) and metric.resolution > 0
    follows_leader = not (strategy.recommend or strategy.belief)
    heeds_certainty = strategy.shortcuts.heeds_certainty and not metric.bargain
    has_true_labels = not realisations.protocol.people
    return counts_exactly and has_true_labels and (follows_leader or heeds_certainty)


def _stages(strategy: Strategy, realisations: Realisations) -> tuple[float, ...]:
    """As many as the size of the job repays, since each takes a second or so to compile."""
    protocol, variants = realisations.protocol, len(strategy.variants)
    if variants == 1 or not strategy.shortcuts.narrowing:
        return ()
    steps = protocol.realisations * variants * protocol.budget
    work = steps * protocol.pool_size * realisations.collection.num_models
    return next((stages for least, stages in _STAGES.items() if work >= least), ())
