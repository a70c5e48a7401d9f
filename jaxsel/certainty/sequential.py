"""One attempt at confirming a candidate, which may also end in refuting it.

Bets test one value of a sum. All the values that they reject give a bound on it, which holds
whenever one looks. A candidate is confirmed if the lower bounds leave no rival too far ahead, and
refuted if the upper bounds put one there. Each of the two errs with a probability of at most the
attempt's level. The bets differ between the two scopes: see `on_pool` and `on_population`.
"""

import abc
import functools
from collections.abc import Callable, Sequence

import jax
import numpy as np

from jaxsel.certainty.bets import Draw, Gains, attempt_level
from jaxsel.certainty.evidence import BoundedEvidence
from jaxsel.core.claim import Claim
from jaxsel.core.ranges import Range

_HALVINGS = 13  # finds a bound to within a ten-thousandth of the range that it starts from


class SequentialTest(abc.ABC):
    """What the draws so far have decided, with the labels as they are now.

    Args:
        evidence: The answers.
        candidate: The model under test.
        claim: What is tested about it.
        number: Of the attempt, from 1.
        draws: [n] In the order drawn.
    """

    drawable: np.ndarray  # [N] the items that the attempt may draw
    sums: Range  # [J] where each sum of the evidence lies
    is_open: np.ndarray  # [K] whether each rival has yet to be ruled out
    is_refuted: bool
    is_counted_out: bool

    def __init__(
        self,
        evidence: BoundedEvidence,
        candidate: int,
        claim: Claim,
        number: int,
        draws: Sequence[Draw],
    ) -> None:
        self.evidence, self.candidate, self.tolerance = evidence, candidate, claim.tolerance
        self.level = attempt_level(1 - claim.confidence, number)
        self.gains, self.is_rival = evidence.gains(candidate), claim.rivals(evidence.num_models)
        self._slices = claim.slices
        scales = np.reshape([draw.scale for draw in draws], (-1, self.gains.span.shape[1]))
        self.draws = Draw(np.array([draw.item for draw in draws], int), scales)

    @abc.abstractmethod
    def draw(self, drawable: np.ndarray, key: jax.Array, size: int) -> list[Draw]:
        """Up to `size` more draws from these items [N]."""

    @property
    def is_confirmed(self) -> bool:
        return not (self.is_refuted or self.is_open.any())

    @property
    def is_decided(self) -> bool:
        return self.is_refuted or self.is_confirmed

    @property
    def refuters(self) -> int:
        """Any rival can refute the candidate on any slice, so all of those share the level."""
        return max(int(np.delete(self.is_rival, self.candidate).sum()), 1) * self._slices

    @functools.cached_property
    def known_gains(self) -> Gains:
        return self.evidence.known_gains(self.candidate, self.gains)

    def as_gains(self, leads: np.ndarray) -> np.ndarray:
        """[K, any] Roughly the sums of gains that these leads come from."""
        return self.evidence.rough_gains(self.candidate, self.gains, leads)


def highest_rejected(rejects: Callable[[np.ndarray], np.ndarray], within: Range) -> np.ndarray:
    """[J] By bisection. Bets that reject one value of a sum reject all lower ones too."""
    low, high = within.least.astype(float), within.most.astype(float)
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        is_rejected = rejects(middle)
        low, high = np.where(is_rejected, middle, low), np.where(is_rejected, high, middle)
    return low
