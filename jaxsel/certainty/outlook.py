"""How a test about the pool will probably go on. This is advice, and no guarantee rests on it."""

import math
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar

import numpy as np

from jaxsel.certainty.bets import STAKES, Attempt, Bets, Gains, null_ceiling

if TYPE_CHECKING:
    from jaxsel.certainty.on_pool import PoolTest
    from jaxsel.certainty.sequential import SequentialTest

HOPELESS = 0.01  # if skips leave a good model a smaller chance to pass, it is out of reach
OPTIMISM = 0.65  # the quantile of the leads to expect, since the forecast shrinks true leads
_SHARES = np.geomspace(1e-4, 0.999, 160)
"""The shares of a rival's undrawn items at which its wealth is worked out."""


Test = TypeVar("Test", bound="SequentialTest")


class Progress(NamedTuple, Generic[Test]):
    """How far a test has come, and what the forecast expects of it."""

    test: Test
    is_answered: np.ndarray  # for each query, also if it was skipped
    is_pending: np.ndarray
    leads: np.ndarray  # [K, draws] a forecast of the candidate's final leads

    @property
    def good_draws(self) -> np.ndarray:
        """[draws] Those in which the candidate is within the tolerance, or else comes closest."""
        worst = self.leads[self.test.is_rival].min(axis=0)
        is_good = worst + self.test.tolerance > -0.5
        return is_good if is_good.any() else worst == worst.max()


def labels_to_confirm(progress: "Progress[PoolTest]") -> int | None:
    """A forecast for queries that are items. None if the test is hopeless.

    It supposes that the candidate is within the tolerance, that the pending items will be answered,
    and that the skipped ones will not.
    """
    test, is_answered, is_pending, leads = progress
    span, gain = (values[:, : len(leads)] for values in test.gains)
    is_labelled, is_past, is_good = test.evidence.is_labelled, ~test.drawable, progress.good_draws
    is_past[test.draws.item] = True
    attempt = Attempt(
        gains=Gains(span, gain * ~is_pending[:, None]),
        tolerance=-test.as_gains(np.full((len(leads), 1), -test.tolerance))[:, 0],
        resolution=test.evidence.metric.resolution,
        level=test.level,
    )
    bets, known = test.replay(attempt), is_past & is_labelled
    unknown_span = span[~known].sum(axis=0, dtype=float).clip(min=1e-30)
    mean_gains = (test.as_gains(leads) - gain[known].sum(axis=0)[:, None]) / unknown_span[:, None]

    def margins_with(skipped_share: float) -> np.ndarray:
        return margins(attempt, bets, (1 + mean_gains.clip(-1, 1)) * (1 - skipped_share) - 1)

    is_open = test.is_open & ~bets.rejected
    skips = int((is_answered & ~is_labelled)[test.draws.item].sum())
    draws = max(test.draws.item.size, 1)
    fewest_skips = max(skips - 2 * math.sqrt(skips), 0)  # early skips may be bad luck
    can_pass = (margins_with(fewest_skips / draws) > 0) & (bets.undrawn > 0)[:, None]
    has_gaps = (is_past & ~is_labelled & ~is_pending).any()
    if has_gaps and can_pass[is_open].all(axis=0)[is_good].mean() < HOPELESS:
        return None

    margin = np.quantile(margins_with(skips / draws)[:, is_good], OPTIMISM, axis=1)
    shares = shares_to_draw(attempt, bets, margin, test.known_gains)[is_open].astype(np.float32)
    is_unpaid = ~is_past & ~is_labelled
    expected = ((span[is_unpaid][:, is_open] > 0) * shares).max(axis=1, initial=0).sum()
    if test.open_sums[len(leads) :].any():  # about as many draws go to the context
        expected = min(max(2 * expected, draws / 4), is_unpaid.sum())
    return max(math.ceil(expected), 1)


def margins(attempt: Attempt, bets: Bets, mean_gains: np.ndarray) -> np.ndarray:
    """[K, draws] How far the undrawn items' mean gain lies above what the hypothesis allows."""
    return mean_gains - np.asarray(null_ceiling(attempt, bets))[:, None]


def shares_to_draw(attempt: Attempt, bets: Bets, margin: np.ndarray, seen: Gains) -> np.ndarray:
    """[K] The share of each rival's undrawn items after which it should be rejected.

    With n undrawn items, whose gains have this margin m and variance v, a stake λ has multiplied
    the wealth after a share f by about exp(−λ·n·m·ln(1 − f) − λ²·n·v·f/2). The logarithm comes
    from drawing without replacement: each win leaves the hypothesis less room. The variance is that
    of the gains that were `seen`.
    """
    from scipy.special import logsumexp  # which is slow to import

    span, seen_span = attempt.gains.span, seen.span.astype(float)
    # One label's worth of the most that the variance can be keeps it above zero.
    unit = span.sum(axis=0, dtype=float).clip(min=1e-30) / (span > 0).sum(axis=0).clip(min=1)
    squares = np.square(seen.at_worst) / seen_span.clip(min=1e-30)
    variance = (squares.sum(axis=0) + unit) / (seen_span.sum(axis=0) + unit)
    stakes = STAKES / (1 + np.asarray(null_ceiling(attempt, bets))).clip(min=0.1)[:, None]
    drift = stakes * (bets.undrawn / unit * margin)[:, None]
    drag = stakes**2 * (bets.undrawn / unit * variance)[:, None] / 2
    shares = _SHARES[:, None, None]
    log_wealth = bets.log_wealth - drift * np.log1p(-shares) - drag * shares
    is_rich = logsumexp(log_wealth, axis=2, b=attempt.level / STAKES.size) >= 0
    return np.where(is_rich.any(axis=0), _SHARES[is_rich.argmax(axis=0)], 1)
