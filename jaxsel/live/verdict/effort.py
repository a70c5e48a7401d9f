"""The answers that a verdict will take, under each draw of the forecast. This is only advice.

Take a winner whose margin over a rival, with the tolerance, is M items, and whose gains over it have
the summed variance v. Once a share f of them is known, the margin is uncertain by v·(1 − f)/f on
the pool, and by v/f on new items. The verdict comes when it is z standard deviations.
"""

import dataclasses
import math
from statistics import NormalDist
from typing import Self

import numpy as np

from jaxsel.certainty.bets import STAKES, attempt_level
from jaxsel.certainty.evidence import has_test
from jaxsel.core.settings import Settings
from jaxsel.live.history.ledger import Ledger
from jaxsel.live.verdict.analysis import Analysis

_DRAWS, _MOST_ITEMS, _MOST_RIVALS = 200, 1000, 100

Ends = tuple[int | None, int | None, int | None]


@dataclasses.dataclass(frozen=True)
class Effort:
    settings: Settings
    leads: np.ndarray  # [draws, R] of each draw's winner over its rivals, from the closest
    variances: np.ndarray  # [draws, R]
    differs: np.ndarray  # [draws, n, R] on a sample of the items
    outputs_shown: int
    most: int  # the queries that are worth asking
    has_test: bool

    @classmethod
    def of(cls, analysis: Analysis, ledger: Ledger) -> Self:
        settings, scorecard = ledger.settings, analysis.scorecard(ledger)
        forecast = analysis.forecast(scorecard)
        finals, luck = forecast.pool[:, :_DRAWS].T, forecast.luck
        if settings.scope == "pool":
            luck = forecast.luck_of_single_items
        ranked = np.argsort(-finals, axis=1, kind="stable")[:, : 1 + _MOST_RIVALS]
        outputs = analysis.outputs[:: -(-settings.num_items // _MOST_ITEMS)]
        outputs = outputs.reshape(*outputs.shape[:2], -1)
        return cls(
            settings=settings,
            leads=np.array(
                [each[m[0]] - each[m[1:]] for each, m in zip(finals, ranked, strict=True)]
            ),
            variances=np.array([(luck[m[1:]] - luck[m[0]]).var(axis=1) for m in ranked]),
            differs=np.array(
                [(outputs[:, m[1:]] != outputs[:, m[:1]]).any(axis=2) for m in ranked]
            ),
            outputs_shown=ledger.kind.outputs_shown,
            most=int(analysis.informative.sum()),
            has_test=has_test(analysis.whole(scorecard.labels).evidence),
        )

    def to_estimate(self, tolerance: float, confidence: float) -> Ends:
        return self._ends(self._estimating(tolerance, confidence))

    def to_confirm(self, tolerance: float, confidence: float) -> Ends:
        return self._ends(
            self._estimating(tolerance, confidence) + self._testing(tolerance, confidence)
        )

    def against_one(self, tolerance: float, confidence: float) -> Ends:
        return self._ends(self._testing(tolerance, confidence, [self.leads.shape[1] // 2]))

    def _estimating(self, tolerance: float, confidence: float) -> np.ndarray:
        return self._answers(tolerance, NormalDist().inv_cdf(confidence) ** 2, slice(None))

    def _testing(self, tolerance: float, confidence: float, rivals=slice(None)) -> np.ndarray:
        return self._answers(
            tolerance, 2 * math.log(STAKES.size / attempt_level(1 - confidence, 1)), rivals
        )

    def _answers(self, tolerance: float, z_squared: float, rivals, shrink=1) -> np.ndarray:
        """[draws] Infinite where the pool is too small."""
        size = self.settings.num_items
        margins, noise = (
            shrink * self.leads[:, rivals] + tolerance * size / 100 + 0.5,
            z_squared * self.variances[:, rivals],
        )
        shares = noise / (margins**2 + (noise if self.settings.scope == "pool" else 0))
        asked = self.differs[:, :, rivals] * shares[:, None].astype(np.float32)
        per_item = asked.max(axis=2, initial=0) + self.outputs_shown * asked.sum(axis=2)
        return np.where((shares > 1).any(axis=1), np.inf, size * per_item.mean(axis=1))

    def _ends(self, answers: np.ndarray) -> Ends:
        return None, None, None
