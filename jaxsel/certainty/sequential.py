"""One attempt at confirming a candidate, which may also end in refuting it.

The bets of `confirmation` test one value of a sum. All the values that they reject give a bound on
it, which holds whenever one looks. A candidate is confirmed if the lower bounds leave no rival too
far ahead, and refuted if the upper bounds put one there. Each of the two errs with a probability of
at most the attempt's level.
"""

import functools
from collections.abc import Callable, Sequence

import jax
import numpy as np

from jaxsel.certainty.bets import Attempt, Bets, Draw, Gains, attempt_level, settle, start
from jaxsel.certainty.certificate import cannot_win
from jaxsel.certainty.draws import draw_batch
from jaxsel.certainty.evidence import BoundedEvidence, Evidence, testable
from jaxsel.core.claim import Claim
from jaxsel.core.ranges import Range
from jaxsel.data.pool import MISSING

_CONTEXT_SHARE = 0.05  # of the level, for each end of each sum of the context
_HALVINGS = 13  # finds a bound to within a ten-thousandth of the range that counting leaves


class SequentialTest:
    """What the draws so far have decided, with the labels as they are now.

    Args:
        evidence: The answers.
        candidate: The model under test.
        claim: What is tested about it.
        number: Of the attempt, from 1.
        settled: Whether each query had been asked for when the attempt began.
        draws: [n] In the order drawn.
    """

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
        tolerance, level = claim.tolerance, attempt_level(1 - claim.confidence, number)
        self.evidence, self.candidate, self.tolerance = evidence, candidate, tolerance
        self.level, self.gains = level, evidence.gains(candidate)
        self.is_rival = claim.rivals(evidence.num_models)
        scales = np.reshape([draw.scale for draw in draws], (-1, self.gains.span.shape[1]))
        self.draws = Draw(np.array([draw.item for draw in draws], int), scales)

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
        """[K] Whether each rival has yet to be ruled out."""

    @property
    def is_confirmed(self) -> bool:
        return not (self.is_refuted or self.is_open.any())

    @property
    def is_decided(self) -> bool:
        return self.is_refuted or self.is_confirmed

    @functools.cached_property
    def open_sums(self) -> np.ndarray:
        """[J] The sums that the next draws should be about."""
        is_wanted = self.evidence.needs_context(self.candidate, self.sums, self.is_open)
        has_gains_left = (self.sums.width[: self.is_open.size][self.is_open] > 0).any()
        num_context = self.gains.span.shape[1] - self.is_open.size
        return np.r_[self.is_open, np.full(num_context, is_wanted or not has_gains_left)]

    def draw(self, drawable: np.ndarray, key: jax.Array, size: int) -> list[Draw]:
        """Up to `size` more draws from these items [N]."""
        if self.evidence.has_equal_spans:
            scales = self.gains.span * self.is_open
            rng = np.random.default_rng(jax.random.key_data(key).tolist())
            items = rng.permutation(np.flatnonzero(drawable & scales.any(axis=1)))[:size]
            return [Draw(item, scales[item].astype(int).tolist()) for item in items.tolist()]
        _, drawn = draw_batch(self._span, drawable, self.open_sums, key, size)
        pairs = zip(drawn.item.tolist(), drawn.scale.tolist(), strict=True)
        return [Draw(item, scale) for item, scale in pairs if item != MISSING]

    def replay(self, attempt: Attempt) -> Bets:
        """The bets against the K rivals after all the draws."""
        draws = Draw(self.draws.item, self.draws.scale[:, : self.evidence.num_models])
        return settle(attempt, start(attempt, self.drawable), draws)

    @functools.cached_property
    def known_gains(self) -> Gains:
        return self.evidence.known_gains(self.candidate, self.gains)

    def as_gains(self, leads: np.ndarray) -> np.ndarray:
        """[K, any] Roughly the sums of gains that these leads come from."""
        at_zero, at_one = (
            self.evidence.rough_lead(self.candidate, self.gains, np.full(len(leads), total))
            for total in (0.0, 1.0)
        )
        return (leads - at_zero[:, None]) / (at_one - at_zero).clip(min=1e-30)[:, None]

    @functools.cached_property
    def _span(self) -> jax.Array:
        return jax.device_put(self.gains.span)

    def _bounds(self, counted: Range) -> Range:
        """[J] Any rival can refute the candidate, so their upper bounds share the level."""
        size, num_models = len(counted.least), self.evidence.num_models
        is_gain = np.arange(size) < num_models
        own_share = 1 - 2 * (size - num_models) * _CONTEXT_SHARE
        lower = np.where(is_gain, own_share, _CONTEXT_SHARE)
        num_rivals = np.delete(self.is_rival, self.candidate).sum()
        upper = np.where(is_gain, own_share / max(num_rivals, 1), _CONTEXT_SHARE)
        least = self._least(self.gains, lower * self.level, counted)
        setbacks = self.evidence.setbacks(self.candidate, self.gains)
        most = -self._least(setbacks, upper * self.level, -counted)
        return Range(np.minimum(least, most), most)

    def _least(self, gains: Gains, levels: np.ndarray, counted: Range) -> np.ndarray:
        """[J] The highest value of each sum that the bets reject, found by bisection."""
        low, high = counted.least.astype(float), counted.most.astype(float)
        if not self.draws.item.size:
            return low
        first = start(Attempt(gains, -low, 0, levels), self.drawable)
        first = first._replace(rejected=np.zeros(low.size, bool))
        for _ in range(_HALVINGS):
            middle = (low + high) / 2
            bets = settle(Attempt(gains, -middle, 0, levels), first, self.draws)
            low, high = np.where(bets.rejected, middle, low), np.where(bets.rejected, high, middle)
        return np.ceil(low) if self.evidence.metric.resolution else low


def play(
    evidence_of: Callable[[np.ndarray], Evidence],
    candidate: int,
    claim: Claim,
    *,
    settled: np.ndarray,
    key: jax.Array,
    batch: int,
) -> tuple[SequentialTest, int]:
    """Simulates a first attempt to its end, and counts the answers that it asks for.

    `evidence_of` takes whether each query was asked for. One without an answer plays a skip.
    """
    draws, asked = list[Draw](), settled.copy()
    while True:
        test = SequentialTest(testable(evidence_of(asked)), candidate, claim, 1, settled, draws)
        undrawn, batch_key = test.drawable.copy(), jax.random.fold_in(key, len(draws))
        undrawn[test.draws.item] = False
        if test.is_decided or not (more := test.draw(undrawn, batch_key, batch)):
            return test, int((asked & ~settled).sum())
        draws += more
        for draw in more:
            asked[test.evidence.queries_for(candidate, draw)] = True
