"""A test about the pool, by the `bets` on items that are drawn without replacement."""

import functools
from collections.abc import Sequence

import jax
import numpy as np

from jaxsel.certainty.bets import Attempt, Bets, Draw, Gains, settle, start
from jaxsel.certainty.certificate import cannot_win
from jaxsel.certainty.draws import draw_batch
from jaxsel.certainty.evidence import BoundedEvidence
from jaxsel.certainty.sequential import SequentialTest, highest_rejected
from jaxsel.core.claim import Claim
from jaxsel.core.ranges import Range
from jaxsel.data.pool import MISSING

_CONTEXT_SHARE = 0.05  # of the level, for each end of each sum of the context


class PoolTest(SequentialTest):
    """`settled` says whether each query had been asked for when the attempt began."""

    def __init__(
        self,
        evidence: BoundedEvidence,
        candidate: int,
        claim: Claim,
        number: int,
        settled: np.ndarray,
        draws: Sequence[Draw],
    ) -> None:
        evidence, self.drawable = evidence.frozen(settled)
        super().__init__(evidence, candidate, claim, number, draws)
        tolerance, level = self.tolerance, self.level

        # Labels that came from elsewhere cannot be bet on, but they count, and counting overrules.
        counted, by_counting = evidence.sums(candidate), evidence.final_lead(candidate)
        self.sums = self._bounds(counted).clip(counted.least, counted.most)
        lead = evidence.lead(candidate, self.sums)
        self.is_counted_out = bool(by_counting[self.is_rival].is_refuted(tolerance))
        self.is_refuted = not cannot_win(lead.most[self.is_rival], tolerance).all()

        is_ruled_out = cannot_win(lead.least, tolerance)
        if direct := evidence.tolerant_gains(candidate, tolerance):
            bets = self.replay(Attempt(*direct, evidence.metric.resolution, level))
            is_ruled_out = bets.rejected | cannot_win(by_counting.least, tolerance)
        self.is_open = self.is_rival & ~is_ruled_out

    @functools.cached_property
    def open_sums(self) -> np.ndarray:
        """[J] The sums that the next draws should be about."""
        is_wanted = self.evidence.needs_context(self.candidate, self.sums, self.is_open)
        has_gains_left = (self.sums.width[: self.is_open.size][self.is_open] > 0).any()
        num_context = self.gains.span.shape[1] - self.is_open.size
        return np.r_[self.is_open, np.full(num_context, is_wanted or not has_gains_left)]

    def draw(self, drawable: np.ndarray, key: jax.Array, size: int) -> list[Draw]:
        if self.evidence.has_equal_spans:
            scales = self.gains.span * self.is_open
            rng = np.random.default_rng(jax.random.key_data(key).tolist())
            items = rng.permutation(np.flatnonzero(drawable & scales.any(axis=1)))[:size]
            return [Draw(item, scales[item].astype(int).tolist()) for item in items.tolist()]
        _, drawn = draw_batch(self._span, self._padded(drawable), self.open_sums, key, size)
        pairs = zip(drawn.item.tolist(), drawn.scale.tolist(), strict=True)
        return [Draw(item, scale) for item, scale in pairs if item != MISSING]

    def replay(self, attempt: Attempt) -> Bets:
        """The bets against the K rivals after all the draws."""
        draws = Draw(self.draws.item, self.draws.scale[:, : self.evidence.num_models])
        return settle(attempt, start(attempt, self.drawable), draws)

    @functools.cached_property
    def _span(self) -> jax.Array:
        return jax.device_put(self._padded(self.gains.span))

    def _padded(self, by_item: np.ndarray) -> np.ndarray:
        """Slices have many sizes, and each would be compiled anew."""
        size = len(by_item) if self._slices == 1 else 1 << max(len(by_item), 1000).bit_length()
        return np.pad(by_item, [(0, size - len(by_item)), *[(0, 0)] * (by_item.ndim - 1)])

    def _bounds(self, counted: Range) -> Range:
        """[J] The context serves both verdicts."""
        size, num_models = len(counted.least), self.evidence.num_models
        is_gain, of_context = np.arange(size) < num_models, _CONTEXT_SHARE / self._slices
        own_share = 1 - 2 * (size - num_models) * _CONTEXT_SHARE
        lower = np.where(is_gain, own_share, of_context)
        upper = np.where(is_gain, own_share / self.refuters, of_context)
        least = self._least(self.gains, lower * self.level, counted)
        setbacks = self.evidence.setbacks(self.candidate, self.gains)
        most = -self._least(setbacks, upper * self.level, -counted)
        return Range(np.minimum(least, most), most)

    def _least(self, gains: Gains, levels: np.ndarray, counted: Range) -> np.ndarray:
        """[J] The highest value of each sum that the bets reject."""
        if not self.draws.item.size:
            return counted.least.astype(float)
        first = start(Attempt(gains, -counted.least, 0, levels), self.drawable)
        first = first._replace(rejected=np.zeros(levels.size, bool))

        def rejects(sums: np.ndarray) -> np.ndarray:
            return settle(Attempt(gains, -sums, 0, levels), first, self.draws).rejected

        least = highest_rejected(rejects, counted)
        return np.ceil(least) if self.evidence.metric.resolution else least
