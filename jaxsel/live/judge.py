"""From a selection's history to its verdict and its next items."""

import functools
import math

import jax
import numpy as np

from jaxsel.certainty.certificate import is_certain
from jaxsel.data.pool import Pool, vote_groups
from jaxsel.live import accuracy
from jaxsel.live.advice import Adviser
from jaxsel.live.confirming import Confirmation
from jaxsel.live.ledger import Ledger, ask_event, mask
from jaxsel.live.status import Level, Model, Progress, Verdict
from jaxsel.live.store import Event, Settings
from jaxsel.strategies.contract import Belief
from jaxsel.strategies.registry import STRATEGIES

_OVERTAKEN = 0.2  # a candidate this unlikely to be within the tolerance is not worth more labels
_PRIOR_LABELS = 10  # what the models' votes are worth before any label, roughly

_is_certain = jax.jit(is_certain)


class Judge:
    """Whatever strategy picks the items, Bayes Picker gives the estimate."""

    def __init__(self, predictions: np.ndarray, settings: Settings, num_classes: int) -> None:
        self._settings, self.num_classes = settings, num_classes
        groups = vote_groups(predictions)
        self._pool = Pool(predictions=predictions, groups=groups, num_classes=num_classes)
        self._disagreeing = self._pool.disagreeing
        self._adviser = functools.cache(self._new_adviser)

    def _new_adviser(self, name: str) -> Adviser:
        settings = self._settings
        strategy = STRATEGIES[name](*[settings.epsilon] * (name == "model_picker"))
        return Adviser(strategy, self._pool, settings.tolerance_items, settings.seed)

    def asks(self, ledger: Ledger, count: int) -> list[Event]:
        """The confirmation's draws while it has any, and else the strategy's picks."""
        settings, events = self._settings, []
        if ledger.attempt:
            events = list(Confirmation(self._pool.predictions, settings, ledger).draws(count))
        if any(event["kind"] == "ask" for event in events) or not self._disagreeing.any():
            return events
        labels, unasked = ledger.label_array(settings.num_items), self._unasked(ledger)
        advice = self._adviser(settings.strategy).advise(labels, ledger.pending, unasked, count)
        return events + [ask_event(item) for item in advice.picks.tolist()]

    def verdict(self, ledger: Ledger) -> Verdict:
        settings, predictions = self._settings, self._pool.predictions
        labels = ledger.label_array(settings.num_items)
        standing, belief = self._estimate(labels)
        best = int(standing.argmax())
        level: Level = "estimate"
        progress, remaining = None, self._labels_remaining(ledger, float(belief.within[best]))
        if ledger.attempt:
            progress, remaining = self._confirmation(ledger, standing, belief)
            if progress.state == "confirmed":
                best, level = ledger.attempt.candidate, "confirmed"
        if _is_certain(predictions, labels, best, settings.tolerance_items):
            level = "certain"

        confidence = {"confirmed": settings.confidence, "certain": 1.0}.get(level)
        confidence = confidence or round(float(belief.within[best]), 4)
        can_stop = level != "estimate" or (confidence >= settings.confidence and not progress)
        tied = np.flatnonzero(standing == standing[best])
        return Verdict(
            best=settings.models[best],
            tied=[settings.models[model] for model in tied if model != best],
            labels=len(ledger.labels),
            confidence=confidence,
            level=level,
            can_stop=can_stop,
            labels_remaining=0 if can_stop else remaining,
            models=[self._model(model, belief) for model in np.argsort(-standing, kind="stable")],
            confirmation=progress,
            accuracy=accuracy.estimate(predictions[:, best], settings, ledger),
        )

    def _estimate(self, labels: np.ndarray) -> tuple[np.ndarray, Belief]:
        if not self._disagreeing.any():
            ones = np.ones(len(self._settings.models))
            return ones, Belief._make((ones, ones, 0 * ones))
        _, standing, belief = self._adviser("bayes_picker").advise(labels, [], self._disagreeing, 0)
        assert standing is not None and belief is not None
        return standing, belief

    def _confirmation(
        self, ledger: Ledger, standing: np.ndarray, belief: Belief
    ) -> tuple[Progress, int | None]:
        assert ledger.attempt
        candidate = ledger.attempt.candidate
        attempt = Confirmation(self._pool.predictions, self._settings, ledger)
        open_rivals = int((~attempt.test.rejected).sum())
        standing = standing.clip(min=-self._settings.num_items)
        remaining = attempt.labels_remaining(standing[candidate] - standing)
        if not open_rivals:
            state = "confirmed"
        elif belief.within[candidate] < _OVERTAKEN and standing[candidate] < standing.max():
            state = "overtaken"
        else:
            state = "out_of_reach" if remaining is None else "open"
        progress = Progress(
            candidate=self._settings.models[candidate],
            attempt=ledger.attempt.number,
            open_rivals=open_rivals,
            unanswered_share=round(attempt.unanswered_share, 4),
            state=state,  # type: ignore[arg-type]
        )
        return progress, remaining

    def _labels_remaining(self, ledger: Ledger, confidence: float) -> int | None:
        """Supposes that the doubt goes on shrinking by the same factor with each label."""
        left = int((self._unasked(ledger) & self._disagreeing).sum()) + len(ledger.pending)
        so_far = math.log1p(-min(max(confidence, 0.05), 0.999))
        more = math.log1p(-self._settings.confidence) / so_far - 1
        spent = int(self._disagreeing[list(ledger.labels)].sum())
        return min(max(math.ceil(more * (spent + _PRIOR_LABELS)), 1), left) or None

    def _unasked(self, ledger: Ledger) -> np.ndarray:
        return ~mask(ledger.touched, self._settings.num_items)

    def _model(self, model: int, belief: Belief) -> Model:
        gap = 100 * float(belief.regret[model]) / self._settings.num_items
        return Model(
            name=self._settings.models[model],
            probability_best=round(float(belief.best[model]), 4),
            probability_within=round(float(belief.within[model]), 4),
            expected_gap=round(gap, 4) if math.isfinite(gap) else None,
        )
