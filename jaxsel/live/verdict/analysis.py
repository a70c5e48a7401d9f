"""From a selection's history to its verdict and its next items."""

import dataclasses
import functools
import math

import numpy as np

from jaxsel.certainty.evidence import BoundedEvidence, Evidence, testable
from jaxsel.certainty.sequential import SequentialTest
from jaxsel.core.answer import Event
from jaxsel.core.claim import Claim
from jaxsel.core.ranges import Range
from jaxsel.core.settings import Settings
from jaxsel.core.status import Gate, Level, Verdict
from jaxsel.data.collection import Collection
from jaxsel.data.pool import only
from jaxsel.kinds.registry import KINDS, metric_of
from jaxsel.live.history.ledger import Ledger, Tested, ask_event
from jaxsel.live.verdict import difference, ranking, sample
from jaxsel.live.verdict.adviser import Adviser
from jaxsel.live.verdict.confirmation import LiveConfirmation
from jaxsel.live.verdict.fragility import changes_to_overturn
from jaxsel.strategies import registry
from jaxsel.strategies.contract import Belief, Strategy
from jaxsel.strategies.driver import adapted

_PRIOR_LABELS = 10  # what the models' votes are worth before any label, roughly
_RIVALS = 3  # whose gaps decide which labels to review
_REVIEWED, _FEWEST_REVIEWED = 0.23, 20  # the share and number of labels that a verdict hangs on
_MOST_TO_REFIT = 5_000_000  # predictions; beyond that, a dozen more forecasts take too long


class Analysis:
    """Whichever strategy picks, the kind's own gives the estimate."""

    def __init__(self, collection: Collection, settings: Settings) -> None:
        self._settings, self.num_classes = settings, collection.num_classes
        self._kind, self._metric = KINDS[settings.metric], metric_of(settings, collection)
        self._pool = collection.pool(extras=["probabilities"])
        self._outputs = self._metric.outputs(self._pool)
        self._adviser = functools.cache(self._new_adviser)

    def require_test(self, ledger: Ledger) -> None:
        testable(self._evidence(ledger.label_array()))

    def asks(self, ledger: Ledger, strategy: Strategy, count: int) -> list[Event]:
        """The confirmation's draws while it has any, and else the strategy's picks."""
        attempt = self._attempt(ledger)
        events = list(attempt.draws(count)) if attempt else []
        if any(event["kind"] == "ask" for event in events):
            return events
        return events + [ask_event(item) for item in self.picks(ledger, strategy, count)]

    def picks(self, ledger: Ledger, strategy: Strategy, count: int) -> list[int]:
        if not self._informative.any():
            return []
        pending, unasked = ledger.queries.mask(ledger.pending), ~ledger.queries.mask(ledger.touched)
        return self._adviser(strategy).picks(ledger.label_array(), pending, unasked, count)

    def doubtful(self, ledger: Ledger, status: Verdict) -> list[int]:
        """The labels that the verdict hangs on, from those that most deserve a second answer."""
        if not ledger.labels:
            return []
        scorecard = sample.scorecard(self._metric, self._pool, ledger)
        worth = np.zeros(ledger.queries.size)
        best = self._settings.models.index(status.best)
        for place, rival in enumerate(self._rivals(status), 1):
            stakes = scorecard.stakes(self._outputs, best, rival)
            worth[stakes.queries] += stakes.worth / place
        items = np.flatnonzero(worth)
        most = max(int(_REVIEWED * len(ledger.labels)), _FEWEST_REVIEWED)
        return items[np.argsort(-worth[items], kind="stable")][:most].tolist()

    def verdict(self, ledger: Ledger) -> Verdict:
        settings, scorecard = self._settings, sample.scorecard(self._metric, self._pool, ledger)
        evidence, finals = self._evidence(scorecard.labels), self._forecast(scorecard.labels)
        order = ranking.ranked(finals, evidence)
        models = ranking.prospects(finals, order, evidence, settings, scorecard.means(finals))
        within = np.array([model.probability_within for model in models])
        confirmation, to_confirm, passed, failed = None, None, None, None
        chance = self._candidate_chance(ledger.tested, finals, evidence, within)
        if attempt := self._attempt(ledger):
            assert chance is not None
            confirmation, to_confirm = attempt.outlook(finals, order, chance)
            # To keep up with one rival says nothing about the others, but to fall behind it does.
            if confirmation.state == "confirmed" and attempt.is_against_all:
                passed = attempt.candidate
            failed = attempt.candidate if confirmation.state == "refuted" else None
        is_testing = confirmation is not None and not confirmation.is_decided

        best, cheaper, settled = ranking.choice(order, within, self._metric.claim, passed, failed)
        remaining = self._labels_to_confidence(ledger, settled)
        if remaining is None:
            cheaper = cheaper[:0]
        level: Level = "confirmed" if best == passed else "estimate"
        lead = evidence.final_lead(best)
        if lead.is_certain(settings.tolerance_items):
            level = "certain"

        confidence = {"confirmed": settings.confidence, "certain": 1.0}.get(level, within[best])
        is_sure = level != "estimate" or (confidence >= settings.confidence and not is_testing)
        can_stop = bool(is_sure and not cheaper.size)
        is_tied = lead.is_tied & [model.price == models[best].price for model in models]
        ranked = [models[model] for model in order]
        tied = [settings.models[k] for k in np.flatnonzero(is_tied) if k != best]
        verdict = Verdict(
            best=settings.models[best],
            tied=tied,
            labels=len(ledger.labels),
            confidence=float(confidence),
            level=level,
            can_stop=can_stop,
            labels_remaining=0 if can_stop else to_confirm if is_testing else remaining,
            models=ranked,
            confirmation=confirmation,
            accuracy=scorecard.accuracy(best),
            value=scorecard.value(best, finals),
            can_confirm=isinstance(evidence, BoundedEvidence),
            positives=ledger.count(settings.positive),
            cheaper=[settings.models[k] for k in cheaper],
            candidate_chance=chance,
        )
        return dataclasses.replace(verdict, gate=_gate(verdict, ledger.tested.candidate))

    def difference(
        self, ledger: Ledger, model: int, rival: int
    ) -> tuple[float | None, Range | None]:
        """The forecast, and an interval from counting and from any test of one of the two."""
        tested = ledger.freeze and ledger.freeze.candidate
        if tested == rival:
            estimate, bounds = self.difference(ledger, rival, model)
            return estimate and -estimate, bounds and -bounds + 0.0  # so that no zero has a sign

        labels, claim = ledger.label_array(), self._settings.claim
        evidence, finals = self._evidence(labels), self._forecast(labels)
        if not isinstance(evidence, BoundedEvidence):
            return difference.untested(evidence, finals, model, rival)
        each_end = dataclasses.replace(claim, confidence=(1 + claim.confidence) / 2, against=rival)
        nothing = np.zeros(labels.size, bool)
        test = SequentialTest(evidence, model, each_end, 1, settled=nothing, draws=[])
        estimate, bounds = difference.tested(test, finals, np.array([rival]))
        if tested == model and (attempt := self._attempt(ledger, each_end)):
            _, by_draws = difference.tested(attempt.test, finals, np.array([rival]))
            bounds = by_draws.clip(bounds.least, bounds.most)
        return float(np.clip(estimate, bounds.least, bounds.most)), bounds

    def labels_to_overturn(self, ledger: Ledger, verdict: Verdict) -> int | None:
        """It takes a dozen forecasts, so a verdict comes without it."""
        best = self._settings.models.index(verdict.best)

        def is_overturned(changed: np.ndarray) -> bool:
            finals, tolerance = self._forecast(changed), self._settings.tolerance_items
            belief = Belief.of_gaps(finals.max(axis=0) - finals, tolerance, self._metric.resolution)
            return bool(belief.within[best] < 0.5)

        rivals = self._rivals(verdict)
        if not (rivals and ledger.labels) or self._pool.predictions.size > _MOST_TO_REFIT:
            return None
        scorecard = sample.scorecard(self._metric, self._pool, ledger)
        stakes = scorecard.stakes(self._outputs, best, rivals[0])
        return changes_to_overturn(scorecard.labels, stakes, is_overturned)

    @functools.cached_property
    def _informative(self) -> np.ndarray:
        are_all_equal = (self._outputs == self._outputs[:, :1]).all()
        return self._metric.informative(self._pool) & ~are_all_equal

    def _evidence(self, labels: np.ndarray) -> Evidence:
        return self._kind.guarantees.evidence(
            self._metric, self._outputs, self._metric.scaled(labels)
        )

    def _attempt(self, ledger: Ledger, claim: Claim | None = None) -> LiveConfirmation | None:
        """The latest one. Its draws can also be put to another claim than its own."""
        if not ledger.freeze:
            return None
        claim = claim or dataclasses.replace(self._settings.claim, against=ledger.freeze.against)
        is_kept = ~ledger.queries.mask(ledger.changed_by_review)
        evidence = self._evidence(only(ledger.label_array(), is_kept))
        is_testable = isinstance(evidence, BoundedEvidence)
        return LiveConfirmation(testable(evidence), ledger, claim) if is_testable else None

    def _candidate_chance(
        self, tested: Tested, finals: np.ndarray, evidence: Evidence, within: np.ndarray
    ) -> float | None:
        """None without a test, and if one of its models was dropped."""
        numbers = {name: number for number, name in enumerate(self._settings.models)}
        if tested.candidate not in numbers:
            return None
        if tested.against is None:
            return float(within[numbers[tested.candidate]])
        if tested.against not in numbers:
            return None
        pair = numbers[tested.candidate], numbers[tested.against]
        return ranking.chance_against(finals, evidence, *pair, self._settings.tolerance_items)

    def _rivals(self, verdict: Verdict) -> list[int]:
        # A ranked model may have been dropped by now.
        others = set(self._settings.models) - {verdict.best, *verdict.tied}
        names = [model.name for model in verdict.models if model.name in others]
        return [self._settings.models.index(name) for name in names[:_RIVALS]]

    def _new_adviser(self, strategy: Strategy) -> Adviser:
        if strategy.for_metric:  # of any other, only the picks are used, which suit any metric
            strategy = adapted(strategy, self._metric)
        return Adviser(strategy, self._metric, self._pool, self._settings.seed)

    def _forecast(self, labels: np.ndarray) -> np.ndarray:
        """[K, draws] Every model's final value, up to a shared constant."""
        name, _, value_range = self._kind.forecasting
        if not (value_range or self._informative.any()):
            return np.zeros((len(self._settings.models), 1))
        finals = self._adviser(registry.build(name)).forecast(labels)
        if not value_range:
            return finals
        possible = value_range(self._outputs, self._metric.scaled(labels))  # a Gaussian has no ends
        return finals.clip(possible.least[:, None], possible.most[:, None])

    def _labels_to_confidence(self, ledger: Ledger, confidence: float) -> int | None:
        """Supposes that the doubt goes on shrinking by the same factor with each label."""
        unasked = ~ledger.queries.mask(ledger.touched)
        left = int((unasked & self._informative).sum()) + len(ledger.pending)
        so_far = math.log1p(-min(max(confidence, 0.05), 0.999))
        more = math.log1p(-self._settings.confidence) / so_far - 1
        spent = int(self._informative[list(ledger.labels)].sum())
        return min(max(math.ceil(more * (spent + _PRIOR_LABELS)), 1), left) or None


def _gate(verdict: Verdict, candidate: str | None) -> Gate:
    """Once a model was put to the test, the gate is about it, however sure another one is."""
    if verdict.positives == 0:  # every model scores alike, which shows nothing
        return "undecided"
    if candidate is None:
        return "passed" if verdict.level == "certain" else "undecided"
    chance, state = verdict.candidate_chance, verdict.confirmation and verdict.confirmation.state
    if chance == 0 or state == "refuted":
        return "failed"
    return "passed" if chance == 1 or state == "confirmed" else "undecided"
