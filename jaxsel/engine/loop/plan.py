"""What is settled before the loop is compiled."""

import dataclasses
from typing import NamedTuple, NoReturn, Self

import numpy as np

from jaxsel.core.metric import MeanMetric, Metric
from jaxsel.data.pool import Pool
from jaxsel.engine.pools import Realisations
from jaxsel.strategies.contract import Strategy

# A stage takes a second or more to compile, which only a large job repays. Finishing alone saves
# matrix products, which grow with the models, and shrinking together saves work on every item.
_PREDICTIONS_TO_FINISH_ALONE = 1e11  # scored by all runs, if each spent its whole budget
_ITEMS_TO_SHRINK_TOGETHER = 4e9


class Stages(NamedTuple):
    """The shares of a pool's data on which slow variants go on."""

    together: tuple[float, ...] = (0.7, 0.52, 0.35)
    alone: float = 0.85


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
    stages: Stages | None

    @classmethod
    def of(cls, strategy: Strategy, realisations: Realisations) -> Self:
        protocol, metric = realisations.protocol, realisations.metric
        finds_own_stop = protocol.own_stop and strategy.has_own_stop
        keeps_picks = protocol.trace or protocol.confirm or finds_own_stop
        early_stop = protocol.early_stop and not keeps_picks and _can_decide(strategy, realisations)
        return cls(
            strategy=_as_compiled(strategy),
            metric=metric,
            num_variants=len(strategy.variants),
            round_ends=protocol.round_ends(realisations.collection.num_models),
            tolerance=protocol.claim.tolerance,
            keeps_picks=keeps_picks,
            keeps_records=protocol.trace,
            early_stop=early_stop,
            stages=_stages(strategy, realisations) if early_stop else None,
        )

    @property
    def keeps_totals(self) -> bool:
        """Whether the loop needs each model's result on the answers so far."""
        return self.early_stop or self.strategy.recommend is None

    @property
    def budget(self) -> int:
        return self.round_ends[-1]

    @property
    def batch(self) -> int:
        """The size of the largest round."""
        return int(np.diff(self.round_ends).max())


def _as_compiled(strategy: Strategy) -> Strategy:
    """Without what is settled before the loop, so that more strategies share a compiled one."""
    bare = dataclasses.replace(
        strategy,
        name="",
        prepare=_prepared_already,
        arrange=None,
        for_metric=None,
        needs=(),
        uses=(),
        takes_unanimous=False,
        takes_numbers=False,
    )
    return bare.promising(strategy.shortcuts)


def _prepared_already(pool: Pool) -> NoReturn:
    raise AssertionError("The loop gets pools that are prepared.")


def _can_decide(strategy: Strategy, realisations: Realisations) -> bool:
    """Whether a lead on the labels can settle every later recommendation."""
    metric = realisations.metric
    counts_exactly = isinstance(metric, MeanMetric) and metric.resolution > 0
    follows_leader = not (strategy.recommend or strategy.belief)
    heeds_certainty = strategy.shortcuts.heeds_certainty and not metric.claim
    has_true_labels = not realisations.protocol.people
    return counts_exactly and has_true_labels and (follows_leader or heeds_certainty)


def _stages(strategy: Strategy, realisations: Realisations) -> Stages | None:
    protocol, variants = realisations.protocol, len(strategy.variants)
    items = protocol.realisations * variants * protocol.budget * protocol.pool_size
    is_large = items * realisations.collection.num_models >= _PREDICTIONS_TO_FINISH_ALONE
    if not (is_large and variants > 2 and strategy.shortcuts.narrowing):
        return None
    return Stages() if items >= _ITEMS_TO_SHRINK_TOGETHER else Stages(together=())
