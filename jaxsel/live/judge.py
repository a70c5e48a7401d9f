"""From a selection's history to its verdict and its next items."""

import dataclasses
import functools
import math

import numpy as np

from jaxsel.certainty.evidence import BoundedEvidence, Evidence
from jaxsel.certainty.trial import evidence_for, testable
from jaxsel.data.collection import Collection
from jaxsel.live import measuring, ranking
from jaxsel.live.advice import Adviser
from jaxsel.live.confirming import LiveConfirmation
from jaxsel.live.ledger import Ledger, ask_event, mask
from jaxsel.live.settings import Settings
from jaxsel.live.status import Accuracy, Level, Model, Value, Verdict
from jaxsel.live.store import Event
from jaxsel.strategies import registry
from jaxsel.strategies.contract import Strategy
from jaxsel.strategies.driver import adapted

_PRIOR_LABELS = 10  # what the models' votes are worth before any label, roughly


class Judge:
    """Whatever strategy picks the items, the registry's judge gives the estimate."""

    _forecaster = registry.JUDGE

    def __init__(self, collection: Collection, settings: Settings) -> None:
        self._settings, self.num_classes = settings, collection.num_classes
        self._metric = settings.metric_on(collection)
        self._pool = collection.pool(extras=["probabilities"])
        self._outputs = self._metric.outputs(self._pool)
        self._adviser = functools.cache(self._new_adviser)

    def require_test(self, ledger: Ledger) -> None:
        testable(self._evidence(ledger))

    def asks(self, ledger: Ledger, strategy: Strategy, count: int) -> list[Event]:
        """The confirmation's draws while it has any, and else the strategy's picks."""
        attempt = self._attempt(ledger, self._evidence(ledger)) if ledger.freeze else None
        events = list(attempt.draws(count)) if attempt else []
        if any(event["kind"] == "ask" for event in events) or not self._informative.any():
            return events
        adviser = self._adviser(strategy)
        picks = adviser.picks(ledger.label_array(), ledger.pending, self._unasked(ledger), count)
        return events + [ask_event(item) for item in picks]

    def verdict(self, ledger: Ledger) -> Verdict:
        settings, evidence, finals = self._settings, self._evidence(ledger), self._forecast(ledger)
        order, bargain = ranking.ranked(finals, evidence), self._metric.bargain
        models = self._prospects(finals, order, evidence)
        within = np.array([model.probability_within for model in models])
        best, cheaper = ranking.choice(order, within, bargain)
        settled = bargain.settled(within, best) if bargain else within[best]
        remaining = self._labels_to_confidence(ledger, settled)
        if remaining is None:
            cheaper = cheaper[:0]

        level: Level = "estimate"
        confirmation = None
        if attempt := self._attempt(ledger, evidence):
            confirmation, to_confirm = attempt.outlook(finals, order, models)
            if confirmation.state == "confirmed":
                best, level, cheaper = attempt.candidate, "confirmed", cheaper[:0]
            if confirmation.state != "refuted":
                remaining = to_confirm
        lead = evidence.final_lead(best)
        if lead.is_certain(settings.tolerance_items):
            level = "certain"

        confidence = {"confirmed": settings.confidence, "certain": 1.0}.get(level, within[best])
        is_testing = confirmation is not None and confirmation.state != "refuted"
        is_sure = level != "estimate" or (confidence >= settings.confidence and not is_testing)
        can_stop = bool(is_sure and not cheaper.size)
        is_tied = lead.is_tied & [model.price == models[best].price for model in models]
        accuracy, value = self._measures(ledger, finals, best)
        return Verdict(
            best=settings.models[best],
            tied=[settings.models[k] for k in np.flatnonzero(is_tied) if k != best],
            labels=len(ledger.labels),
            confidence=float(confidence),
            level=level,
            can_stop=can_stop,
            labels_remaining=0 if can_stop else remaining,
            models=[models[model] for model in order],
            confirmation=confirmation,
            accuracy=accuracy,
            value=value,
            can_confirm=isinstance(evidence, BoundedEvidence),
            positives=ledger.count(settings.positive),
            cheaper=[settings.models[k] for k in cheaper],
        )

    @functools.cached_property
    def _informative(self) -> np.ndarray:
        are_all_equal = (self._outputs == self._outputs[:, :1]).all()
        return self._metric.informative(self._pool) & ~are_all_equal

    def _prospects(self, finals: np.ndarray, order: np.ndarray, evidence: Evidence) -> list[Model]:
        return ranking.prospects(finals, order, evidence, self._settings)

    def _measures(
        self, ledger: Ledger, finals: np.ndarray, model: int
    ) -> tuple[Accuracy | None, Value | None]:
        gauge = measuring.Gauge.of(self._metric, self._pool, self._settings, ledger)
        return gauge.accuracy(model), gauge.value(model)

    def _evidence(self, ledger: Ledger) -> Evidence:
        return evidence_for(self._metric, self._outputs, ledger.label_array())

    def _attempt(self, ledger: Ledger, evidence: Evidence) -> LiveConfirmation | None:
        if ledger.freeze and isinstance(evidence, BoundedEvidence):
            return LiveConfirmation(evidence, self._settings, ledger)
        return None

    def _new_adviser(self, strategy: Strategy) -> Adviser:
        if not strategy.for_metric:  # only its picks are used, which suit any metric
            strategy = dataclasses.replace(strategy, recommend=None, belief=None)
        strategy = adapted(strategy, self._metric)
        return Adviser(strategy, self._metric, self._pool, self._settings.seed)

    def _forecast(self, ledger: Ledger) -> np.ndarray:
        """[K, draws] Every model's final value, up to a shared constant."""
        if not self._informative.any():
            return np.zeros((len(self._settings.models), 1))
        return self._adviser(registry.build(self._forecaster)).forecast(ledger.label_array())

    def _labels_to_confidence(self, ledger: Ledger, confidence: float) -> int | None:
        """Supposes that the doubt goes on shrinking by the same factor with each label."""
        left = int((self._unasked(ledger) & self._informative).sum()) + len(ledger.pending)
        so_far = math.log1p(-min(max(confidence, 0.05), 0.999))
        more = math.log1p(-self._settings.confidence) / so_far - 1
        spent = int(self._informative[list(ledger.labels)].sum())
        return min(max(math.ceil(more * (spent + _PRIOR_LABELS)), 1), left) or None

    def _unasked(self, ledger: Ledger) -> np.ndarray:
        return ~mask(ledger.touched, self._settings.num_queries)
