"""What the judge and the confirmation of a live selection do differently for graded outputs."""

import dataclasses
import functools
import math
from collections.abc import Iterable

import numpy as np

from jaxsel.certainty import outlook
from jaxsel.certainty.confirmation import Attempt, Draw
from jaxsel.certainty.evidence import BoundedEvidence, Evidence, Gains
from jaxsel.certainty.sequential import Trial
from jaxsel.core.status import Model, Value
from jaxsel.kinds.grades.evidence import GradeEvidence, GradeTrial
from jaxsel.kinds.grades.metric import MeanGrade
from jaxsel.live.history.ledger import Ledger, mask
from jaxsel.live.verdict.adviser import Adviser, GradeAdviser
from jaxsel.live.verdict.analysis import Judge
from jaxsel.live.verdict.confirmation import HOPELESS, OPTIMISM, LiveConfirmation
from jaxsel.live.verdict.reviews import Stakes, stakes_of_grades
from jaxsel.strategies import registry
from jaxsel.strategies.contract import Strategy
from jaxsel.strategies.driver import adapted


class GradeJudge(Judge):
    _forecaster = registry.JUDGE_OF_GRADES
    _metric: MeanGrade

    @functools.cached_property
    def _informative(self) -> np.ndarray:
        return (self._pool.is_first & self._pool.disagreeing[:, None]).ravel()

    def _prospects(self, finals: np.ndarray, order: np.ndarray, evidence: Evidence) -> list[Model]:
        models, means = super()._prospects(finals, order, evidence), self._on_scale(finals.mean(1))
        pairs = zip(models, means, strict=True)
        return [dataclasses.replace(model, mean_grade=mean) for model, mean in pairs]

    def _measures(
        self, ledger: Ledger, finals: np.ndarray, model: int
    ) -> tuple[None, Value | None]:
        grades = self._evidence(ledger, ledger.label_array()).grades[:, model]
        tail = (1 - self._settings.confidence) / 2
        count = int((~np.isnan(grades)).sum())
        if count == len(grades):
            return None, Value(estimate=self._on_scale(grades.sum(keepdims=True))[0], labels=count)
        sums = np.r_[finals[model].mean(), np.quantile(finals[model], [tail, 1 - tail])]
        estimate, low, high = self._on_scale(sums)
        found = Value(estimate=estimate, low=low, high=high, labels=count, is_approximate=True)
        return None, found if count else None

    def _on_scale(self, sums: np.ndarray) -> list[float]:
        """The mean grades that these sums of shares amount to."""
        means = np.interp(sums, [0, self._settings.num_items], self._metric.scale)
        low, high = self._metric.scale
        return means.round(6 - math.floor(math.log10(high - low))).tolist()

    def _evidence(self, ledger: Ledger, labels: np.ndarray) -> GradeEvidence:
        shape, size = self._outputs.shape, self._outputs.size
        grades = self._metric.shares(labels).reshape(shape)
        settled = mask(ledger.freeze.touched if ledger.freeze else (), size).reshape(shape)
        return GradeEvidence(self._metric, self._outputs, grades, settled)

    def _confirmation(self, ledger: Ledger, evidence: BoundedEvidence) -> LiveConfirmation:
        return GradeConfirmation(evidence, self._settings, ledger)

    def _stakes(self, labels: np.ndarray, model: int, rival: int) -> Stakes:
        return stakes_of_grades(self._metric, self._outputs, labels, model, rival)

    def _new_adviser(self, strategy: Strategy) -> Adviser:
        strategy = adapted(strategy, self._metric)
        return GradeAdviser(strategy, self._metric, self._pool, self._settings.seed)

    def _forecast(self, labels: np.ndarray) -> np.ndarray:
        """A Gaussian knows no bounds, so its draws are cut to what the missing grades allow."""
        finals = self._adviser(registry.build(self._forecaster)).forecast(labels)
        shares = self._metric.shares(labels).reshape(self._outputs.shape)
        grades = np.take_along_axis(shares, self._outputs, axis=1)
        least = np.nansum(grades, axis=0)[:, None]
        return finals.clip(least, least + np.isnan(grades).sum(axis=0)[:, None])


class GradeConfirmation(LiveConfirmation):
    _evidence: GradeEvidence

    def _replayed(self, level: float, draws: list[Draw]) -> Trial:
        drawable = GradeTrial.all_items(self._settings.num_items)
        tolerance = self._settings.tolerance_items
        return GradeTrial(self._evidence, self.candidate, tolerance, level, drawable, draws)

    def _queries(self, draw: Draw) -> list[int]:
        return self._evidence.cells_for(self.candidate, draw)

    @functools.cached_property
    def _seen_gains(self) -> Gains:
        gains = self._evidence.by_item(self.candidate)
        is_seen = (gains.width == 0) & self._evidence.differs(self.candidate)
        return Gains(is_seen, gains.least * is_seen)

    def _labels_remaining(self, totals: np.ndarray, leads: np.ndarray) -> int | None:
        """It supposes that pending grades will tie, and that as many as so far will be skipped."""
        evidence, ledger, trial = self._evidence, self._ledger, self._trial

        def cells(chosen: Iterable[int]) -> np.ndarray:
            marks = mask(chosen, evidence.outputs.size)
            return evidence.spread(marks.reshape(evidence.outputs.shape))

        is_gap = cells(ledger.answers) & np.isnan(evidence.grades)
        lost = evidence.by_item(self.candidate).least * (is_gap | is_gap[:, self.candidate, None])
        gains = evidence.as_gains(self.candidate, self._seen_gains.at_worst + lost)
        attempt = Attempt(gains, trial.tolerance, evidence.metric.resolution, trial.level)
        bets = trial.replay(attempt)
        is_open, is_good = trial.is_open & ~bets.rejected, self._good_draws(leads)

        drag = lost.sum(axis=0) / (self._seen_gains.span | (lost != 0)).sum(axis=0).clip(min=1)
        to_come = totals + (lost.sum(axis=0) - bets.lead)[:, None]
        mean_gains = to_come / bets.undrawn.clip(min=1)[:, None] + drag[:, None]
        margins = outlook.margins(attempt, bets, mean_gains)[:, is_good]
        can_pass = (margins > 0) & (bets.undrawn > 0)[:, None]
        if lost.any() and can_pass[is_open].all(axis=0).mean() < HOPELESS:
            return None

        margin = np.quantile(margins, OPTIMISM, axis=1)
        shares = outlook.shares_to_draw(attempt, bets, margin, self._seen_gains) * is_open
        shares[self.candidate] = shares.max()
        return max(math.ceil(shares @ (~cells(ledger.answers)).sum(axis=0)), 1)
