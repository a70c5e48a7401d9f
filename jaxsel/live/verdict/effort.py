"""The answers that a verdict will take, before there are any. This is only advice.

Take a winner whose margin over a rival, with the tolerance, is M items, and whose gains over it
have the summed variance v. Once a share f of them is known, the margin is uncertain by v·(1 − f)/f
on the pool, and by v/f on new items. The verdict comes when it is z standard deviations.
The constants are fitted to real collections: see docs/methods/new-items.md.
"""

import dataclasses
import math
from statistics import NormalDist
from typing import Self

import numpy as np

from jaxsel.certainty.bets import STAKES, attempt_level
from jaxsel.certainty.evidence import has_test
from jaxsel.core.finals import leads_of, values_of
from jaxsel.core.settings import Settings
from jaxsel.live.history.ledger import Ledger
from jaxsel.live.verdict.analysis import Analysis

_DRAWS, _MOST_ITEMS, _MOST_RIVALS = 40, 1000, 100

# Outputs alone foretell the leads worse than this: a share of how far the winner's outputs are
# from a rival's, which grows as a power of the rival's rank.
_LEAD, _WITH_RANK = 0.05, 0.35
_ESTIMATING, _CONFIRMING = 0.54, 0.77  # of the answers that the formula gives
_FEW_MODELS = 6  # with more, a label says more about the others that are missing
_RANGE = 1 / 2.2, 1, 2.2

Ends = tuple[int | None, ...]
"""Low, median and high. None where the whole pool would not be enough."""


@dataclasses.dataclass(frozen=True)
class Effort:
    """Each draw of the forecast has a winner, and R rivals from the closest."""

    settings: Settings
    variances: np.ndarray  # [draws, R]
    differs: np.ndarray  # [draws, n, R] from the winner, on a sample of the items
    outputs_shown: int  # by one query: 0 if it is about an item, and so scores every model
    most: int  # the queries that are worth asking
    has_test: bool

    @classmethod
    def of(cls, analysis: Analysis, ledger: Ledger) -> Self:
        settings, scorecard = ledger.settings, analysis.scorecard(ledger)
        forecast = analysis.forecast(scorecard)
        luck = forecast.luck if settings.scope == "population" else forecast.luck_of_single_items
        ranked = np.argsort(-values_of(forecast.pool)[:, :_DRAWS].T, axis=1, kind="stable")
        races = [(order[:1], order[1 : 1 + _MOST_RIVALS]) for order in ranked]
        outputs = analysis.outputs[:: math.ceil(settings.num_items / _MOST_ITEMS)]
        outputs = outputs.reshape(*outputs.shape[:2], -1)
        variances = [leads_of(luck, winner[0])[rivals].var(axis=1) for winner, rivals in races]
        differs = [(outputs[:, rivals] != outputs[:, winner]).any(2) for winner, rivals in races]
        return cls(
            settings=settings,
            variances=np.array(variances),
            differs=np.array(differs),
            outputs_shown=ledger.kind.outputs_shown,
            most=int(analysis.informative.sum()),
            has_test=has_test(analysis.whole(scorecard.labels).evidence),
        )

    def to_estimate(self, tolerance: float, confidence: float) -> Ends:
        z = NormalDist().inv_cdf(max(confidence, 0.6))
        return self._ends(tolerance, z**2, _ESTIMATING, slice(None))

    def to_confirm(self, tolerance: float, confidence: float) -> Ends:
        """In all, with those of the estimate."""
        candidates = 1 if self.settings.scope == "pool" else max(len(self.settings.models) - 1, 1)
        z_squared = _z_squared_of_test(confidence, candidates)
        return self._ends(tolerance, z_squared, _CONFIRMING, slice(None))

    def against_one(self, tolerance: float, confidence: float) -> Ends:
        middle = self.variances.shape[1] // 2
        z_squared = _z_squared_of_test(confidence, 1)
        return self._ends(tolerance, z_squared, _CONFIRMING, slice(middle, middle + 1))

    def _ends(self, tolerance: float, z_squared: float, factor: float, rivals: slice) -> Ends:
        size, is_on_pool = self.settings.num_items, self.settings.scope == "pool"
        distances = np.sqrt(self.variances * size * self.differs.mean(axis=1))
        leads = _LEAD * distances * np.arange(1, distances.shape[1] + 1) ** _WITH_RANK
        margins = leads[:, rivals] + tolerance * size / 100 + 0.5
        noise = z_squared * self.variances[:, rivals]
        shares = noise / (margins**2 + is_on_pool * noise)

        asked = self.differs[:, :, rivals] * shares.clip(max=1)[:, None]
        # A vote takes in the winner's output, where a label or a grade of it serves all rivals.
        shared = asked.max(axis=2, initial=0) if self.outputs_shown < 2 else 0
        per_item = shared + min(self.outputs_shown, 1) * asked.sum(axis=2)
        scored = 1 if self.outputs_shown else shares.shape[1] + 1
        saving = math.sqrt(min(_FEW_MODELS / scored, 1))
        answers = factor * saving * size * np.median(per_item.mean(axis=1))
        of_pool = 0 if is_on_pool else np.median(shares.max(axis=1, initial=0))
        median = math.ceil(answers)
        low, high = math.ceil(_RANGE[0] * median), math.floor(_RANGE[2] * median)
        return tuple(
            None if times * of_pool > 1 else min(end, self.most)
            for times, end in zip(_RANGE, (low, median, high), strict=True)
        )


def _z_squared_of_test(confidence: float, candidates: int) -> float:
    """Bets reach the wealth 1/level about where a normal test has z²/2 = ln(1/level)."""
    return 2 * math.log(STAKES.size * candidates / attempt_level(1 - confidence, 1))
