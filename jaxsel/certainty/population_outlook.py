"""How a test about new items will probably go on. This is advice, and no guarantee rests on it."""

import math

import numpy as np

from jaxsel.certainty.bets import STAKES, Draw
from jaxsel.certainty.on_population import PopulationTest
from jaxsel.certainty.outlook import OPTIMISM, Progress

_HOPELESS = 0.02  # the chance of a decision, below which the pool is too small for the test
_DRAWS_COUNTED = 100  # to tell how many answers a draw takes


def answers_to_decide(progress: Progress[PopulationTest]) -> int | None:
    """None if the rest of the pool will very probably neither confirm nor refute the candidate."""
    test, size = progress.test, progress.test.evidence.num_items
    is_answered = progress.is_answered.reshape(size, -1).any(axis=1)
    is_past = np.isin(np.arange(size), test.draws.item) & is_answered
    wanted = test.wanted(~is_past)
    if not wanted.any():
        return None
    past = test.order.first(int(wanted.any(axis=1).argmax()))
    rest = size - len(past.items)
    tolerance = -test.as_gains(np.full((len(test.is_open), 1), -test.tolerance))[:, 0] / size
    so_far = test.by_item.least[past.items].sum(axis=0, dtype=float)
    margins = (test.as_gains(progress.leads) - so_far[:, None]) / rest + tolerance[:, None]

    def items_to_win(sign: int, gains: np.ndarray, level: float) -> np.ndarray:
        """[K, draws] With a margin m and a variance v, a stake λ earns λ·m − λ²·v/2 on an item."""
        wealth = test.bet(gains, -sign * tolerance, level, past).logarithm[:, None]
        stakes = STAKES / (test.widest * test.order.largest_group)[:, None, None]
        drag = stakes**2 * _variances(test)[:, None, None] / 2
        growth = (stakes * sign * margins[:, :, None] - drag).clip(min=1e-30)
        lacking = (math.log(STAKES.size / level) - wealth).clip(min=1)
        return (lacking / growth).min(axis=2)

    to_pass = items_to_win(1, test.by_item.least, test.level)[test.is_open]
    needed = to_pass.max(axis=0)
    if test.can_refute:
        to_fail = items_to_win(-1, -test.by_item.most, test.level / test.refuters)[test.is_open]
        needed = np.minimum(needed, to_fail.min(axis=0))
    if (needed <= rest).mean() < _HOPELESS:
        return None
    ends = np.quantile(np.minimum(to_pass, needed)[:, needed <= rest], 1 - OPTIMISM, axis=1)
    wanted[:, test.is_open] &= np.arange(size)[:, None] <= len(past.items) + ends
    return max(_answers_for(test, wanted), 1)


def _variances(test: PopulationTest) -> np.ndarray:
    """[K] Of an item's gain, if the unknown ones fill their spans as the known ones did."""
    spans, known = test.gains.span[:, : len(test.is_open)], test.known_gains
    squares, seen, of_spans = (
        np.square(x, dtype=float).sum(axis=0) for x in (known.at_worst, known.span, spans)
    )
    unit = of_spans.clip(min=1e-30) / (spans > 0).sum(axis=0).clip(min=1)
    mean_group = test.evidence.num_items / (len(test.order.starts) - 1)
    return (squares + unit) / (seen + unit) * of_spans / test.evidence.num_items * mean_group


def _answers_for(test: PopulationTest, wanted: np.ndarray) -> int:
    places = np.flatnonzero(wanted.any(axis=1))
    some = places[:: 1 + len(places) // _DRAWS_COUNTED]
    draws = map(Draw, test.order.items[some].tolist(), wanted[some])
    answers = sum(len(test.evidence.queries_for(test.candidate, draw)) for draw in draws)
    return math.ceil(answers * len(places) / max(len(some), 1))
