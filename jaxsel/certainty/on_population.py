"""A test about new items. In a fixed random order, the pool is a sample of the population.

For each rival we go through the pool in that order, and bet against the hypothesis that its mean
gain exceeds the tolerance. An item on which the two models agree costs no label. A missing label
counts as lost, which can only lower the wealth, so labels count however their items were picked.
A candidate that was chosen on this pool shares the level with all that could have been.

The same bets test the expected grades on the pool's own items. Those come without replacement, so
the wealth is no martingale. Its mean is still at most 1 at any fixed time, by Maclaurin's
inequality, and so a few fixed looks share the level.
"""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np

from jaxsel.certainty.bets import STAKES, Draw, is_rich
from jaxsel.certainty.evidence import BoundedEvidence
from jaxsel.certainty.sequential import SequentialTest, highest_rejected
from jaxsel.core.claim import Claim
from jaxsel.core.ranges import Range

_BETS_AT_ONCE = 256
_FIRST_LOOK, _BETWEEN_LOOKS = 16, 1.5  # items at least, and the factor from one look to the next
_RUINED = -20.0  # the logarithm of a wealth that is given up, which saves going through the rest


class Order(NamedTuple):
    """The items in a random order, in which each group stays together and is one bet."""

    items: np.ndarray  # [N]
    starts: np.ndarray  # [groups + 1] of each group among them
    looks: np.ndarray | None = None  # the numbers of the only bets after which the wealth counts

    @classmethod
    def of(cls, groups: np.ndarray, seed: Sequence[int]) -> "Order":
        """`groups` [N] numbers each item's group."""
        places = np.random.default_rng(seed).permutation(groups.max() + 1)[groups]
        items = np.argsort(places, kind="stable")
        _, starts = np.unique(places[items], return_index=True)
        return cls(items, np.r_[starts, len(items)])

    @classmethod
    def with_few_looks(cls, num_items: int, seed: Sequence[int]) -> "Order":
        count = 1 + max(int(math.log(num_items / _FIRST_LOOK, _BETWEEN_LOOKS)), 0)
        looks = (num_items / _BETWEEN_LOOKS ** np.arange(count)).astype(int) - 1
        return cls.of(np.arange(num_items), seed)._replace(looks=looks)

    @property
    def largest_group(self) -> int:
        return int(np.diff(self.starts).max())

    def first(self, count: int) -> "Order":
        """The groups that lie wholly among the first `count` items."""
        starts = self.starts[self.starts <= count]
        return Order(self.items[: starts[-1]], starts, self.looks)


class Wealth(NamedTuple):
    logarithm: np.ndarray  # [K, stakes]
    has_won: np.ndarray  # [K] at any time


class PopulationTest(SequentialTest):
    """Its draws only say which labels to ask for next. It reads all that the evidence has."""

    is_counted_out = False

    def __init__(
        self,
        evidence: BoundedEvidence,
        candidate: int,
        claim: Claim,
        number: int,
        draws: Sequence[Draw],
        order: Order,
    ) -> None:
        super().__init__(evidence, candidate, claim, number, draws)
        size, num_models = evidence.num_items, evidence.num_models
        self.order, self.drawable = order, np.ones(size, bool)
        self.level /= max(claim.candidates - 1, 1)  # the best of them cannot be wrongly confirmed
        self.level /= 1 if order.looks is None else len(order.looks)
        self.is_rival[candidate] = False
        setbacks = evidence.setbacks(candidate, self.gains).at_worst
        self.by_item = Range(self.gains.at_worst, -setbacks)[:size, :num_models]
        """[N, K] Where each gain lies."""
        spans = self.gains.span[:size, :num_models].max(axis=0).clip(min=1e-30)
        widest = evidence.metric.widest_gain or spans
        self.widest = np.broadcast_to(widest, num_models).astype(float)
        """[K] No gain lies further from zero. A loss without bounds takes this from the pool."""

        tolerant = evidence.tolerant_gains(candidate, claim.tolerance)
        assert tolerant
        floor = np.full(num_models, -tolerant[1] / size)
        self.is_open = self.is_rival & ~self.bet(tolerant[0].at_worst, floor, self.level).has_won
        # A share of a sum has no upper bound while one label is missing, and so refutes nothing.
        self.can_refute = not (evidence.has_relative_tolerance and claim.tolerance)
        against = self.bet(-self.by_item.most, -floor, self.level / self.refuters)
        self.is_refuted = self.can_refute and bool(against.has_won.any())

    @functools.cached_property
    def sums(self) -> Range:  # type: ignore[override]
        def least(gains: np.ndarray, level: float) -> np.ndarray:
            possible = Range(-self.widest, self.widest)
            return highest_rejected(lambda mean: self.bet(gains, mean, level).has_won, possible)

        most = -least(-self.by_item.most, self.level / self.refuters)
        means = Range(np.minimum(least(self.by_item.least, self.level), most), most)
        return means * self.evidence.num_items

    def wanted(self, drawable: np.ndarray) -> np.ndarray:
        """[N, K] The gains over open rivals that are not known, on these items, in the order."""
        is_unknown = self.by_item.least < self.by_item.most
        return (is_unknown & self.is_open & drawable[:, None])[self.order.items]

    def draw(self, drawable: np.ndarray, key: jax.Array, size: int) -> list[Draw]:
        wanted, context = self.wanted(drawable), self.gains.span.shape[1] - len(self.is_open)
        places = np.flatnonzero(wanted.any(axis=1))[:size]
        scales = np.pad(wanted[places], ((0, 0), (0, context))).astype(int)
        return list(map(Draw, self.order.items[places].tolist(), scales.tolist()))

    def bet(
        self, gains: np.ndarray, ceiling: np.ndarray, level: float, order: Order | None = None
    ) -> Wealth:
        """Bets against each rival that the mean of its gains [N, K] lies above the ceiling [K]."""
        items, starts, looks = order or self.order
        most_lost = (self.widest + ceiling).clip(min=1e-30) * self.order.largest_group
        wealth = Wealth(np.zeros((len(ceiling), STAKES.size)), np.zeros(len(ceiling), bool))
        for first in range(0, len(starts) - 1, _BETS_AT_ONCE):
            goes_on = self.is_rival & ~wealth.has_won & (wealth.logarithm.max(axis=1) > _RUINED)
            if not goes_on.any():
                break
            edges = starts[first : first + _BETS_AT_ONCE + 1]
            terms = gains[items[edges[0] : edges[-1]]][:, goes_on] - ceiling[goes_on]
            profits = np.add.reduceat(terms, edges[:-1] - edges[0]) / most_lost[goes_on]
            growth = np.log1p(profits[:, :, None] * STAKES)
            course = wealth.logarithm[goes_on] + growth.cumsum(axis=0)
            wealth.logarithm[goes_on] = course[-1]
            if looks is not None:
                course = course[np.isin(first + np.arange(len(course)), looks)]
            wealth.has_won[goes_on] = is_rich(course, level).any(axis=0)
        return wealth
