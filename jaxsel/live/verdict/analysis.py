"""From a selection's history to its verdict and its next items."""

import dataclasses
import functools

import numpy as np

from jaxsel.certainty.attempts import attempt_at
from jaxsel.certainty.evidence import Evidence, has_test, testable
from jaxsel.core.answer import Event
from jaxsel.core.claim import Claim
from jaxsel.core.finals import gaps_of
from jaxsel.core.partition import Partition
from jaxsel.core.ranges import Range
from jaxsel.core.settings import Settings
from jaxsel.core.status import Verdict
from jaxsel.data.collection import Collection
from jaxsel.data.pool import only
from jaxsel.kinds.registry import KINDS, metric_of
from jaxsel.kinds.scorecard import Scorecard
from jaxsel.live.history.ledger import Ledger, ask_event
from jaxsel.live.verdict import difference, new_items, sample
from jaxsel.live.verdict.adviser import Adviser
from jaxsel.live.verdict.confirmation import LiveConfirmation
from jaxsel.live.verdict.fragility import changes_to_overturn
from jaxsel.live.verdict.new_items import Forecast
from jaxsel.live.verdict.slices import Part
from jaxsel.live.verdict.verdict import Moment
from jaxsel.strategies import registry
from jaxsel.strategies.contract import Belief, Strategy
from jaxsel.strategies.driver import adapted
from jaxsel.strategies.sampling import UNSEEN_VARIANCE, standard_draws

_RIVALS = 3  # whose gaps decide which labels to review, and how far groups matter
_REVIEWED, _FEWEST_REVIEWED = 0.23, 20  # the share and number of labels that a verdict hangs on
_MOST_TO_REFIT = 5_000_000  # predictions; beyond that, a dozen more forecasts take too long
_DRAWS = 1000


class Analysis:
    """Whichever strategy picks, the kind's own gives the estimate."""

    def __init__(
        self,
        collection: Collection,
        settings: Settings,
        groups: Partition | None = None,
        slices: Partition | None = None,
        repeated_items: Partition | None = None,
    ) -> None:
        self._settings = settings
        self._kind, self._metric = KINDS[settings.metric], metric_of(settings, collection)
        self._pool = collection.pool(extras=["probabilities"])
        self._groups, self._slices, self._repeated_items = groups, slices, repeated_items
        self.outputs = self._metric.outputs(self._pool)
        self._latest: tuple[tuple[int, int], Moment] | None = None
        self._adviser = functools.cache(self._new_adviser)

    def require_test(self, ledger: Ledger) -> None:
        testable(self._evidence(ledger.label_array()))

    def asks(self, ledger: Ledger, strategy: Strategy, count: int) -> list[Event]:
        """What people who are set aside had, then any confirmation's draws, or else picks."""
        if orphans := ledger.orphans[:count]:
            first, after = list(map(ask_event, orphans)), ledger.copy()
            for event in first:
                after.add(event)
            return first + self._new_asks(after, strategy, count - len(first))
        if self._settings.scope != "pool" and self._moment(ledger).is_pool_too_small:
            return []
        return self._new_asks(ledger, strategy, count)

    def _new_asks(self, ledger: Ledger, strategy: Strategy, count: int) -> list[Event]:
        attempt = self._attempt(ledger)
        events = list(attempt.draws(count)) if attempt else []
        if any(event["kind"] == "ask" for event in events):
            return events
        return events + [ask_event(item) for item in self._picks(ledger, strategy, count)]

    def _picks(self, ledger: Ledger, strategy: Strategy, count: int) -> list[int]:
        if not self.informative.any():
            return []
        pending, unasked = ledger.queries.mask(ledger.pending), ~ledger.queries.mask(ledger.touched)
        return self._adviser(strategy).picks(ledger.label_array(), pending, unasked, count)

    def doubtful(self, ledger: Ledger, status: Verdict) -> list[int]:
        """The labels that the verdict hangs on, from those that most deserve a second answer."""
        if not ledger.labels:
            return []
        scorecard = self.scorecard(ledger)
        worth = np.zeros(ledger.queries.size)
        best = self._settings.models.index(status.best)
        for place, rival in enumerate(self._rivals(status), 1):
            stakes = scorecard.stakes(self.outputs, best, rival)
            worth[stakes.queries] += stakes.worth / place
        items = np.flatnonzero(worth)
        most = max(int(_REVIEWED * len(ledger.labels)), _FEWEST_REVIEWED)
        return items[np.argsort(-worth[items], kind="stable")][:most].tolist()

    def verdict(self, ledger: Ledger) -> Verdict:
        return self._moment(ledger).verdict()

    def _moment(self, ledger: Ledger) -> Moment:
        """A verdict and the picks after it share one."""
        if not self._latest or self._latest[0] != (ledger.revision, ledger.plans):
            self._latest = (ledger.revision, ledger.plans), self._new_moment(ledger)
        return self._latest[1]

    def _new_moment(self, ledger: Ledger) -> Moment:
        scorecard = self.scorecard(ledger)
        attempts = [ledger.versions.attempts.get(name, 1) for name in self._settings.models]
        forecast = new_items.without_flattery(self.forecast(scorecard), attempts)
        return Moment(
            ledger=ledger,
            scorecard=scorecard,
            forecast=forecast,
            whole=self.whole(scorecard.labels),
            slices=self._parts(scorecard.labels),
            attempt=self._attempt(ledger),
            informative=self.informative,
        )

    def difference(
        self, ledger: Ledger, model: int, rival: int
    ) -> tuple[float | None, Range | None]:
        """The forecast, and an interval from counting and from any test of one of the two."""
        tested = None if ledger.tested.each_slice else ledger.freeze and ledger.freeze.candidate
        if tested == rival:
            estimate, bounds = self.difference(ledger, rival, model)
            return estimate and -estimate, bounds and -bounds + 0.0  # so that no zero has a sign

        labels, claim = ledger.label_array(), self._settings.claim
        evidence, finals = self._evidence(labels), self._forecast(labels).pool
        if not has_test(evidence):
            return difference.untested(evidence, finals, model, rival)
        each_end = dataclasses.replace(claim, confidence=(1 + claim.confidence) / 2, against=rival)
        nothing, groups = np.zeros(labels.size, bool), self._groups and self._groups.part_of
        test = attempt_at(
            evidence, model, each_end, settled=nothing, groups=groups, seed=self._settings.seed
        )
        estimate, bounds = difference.tested(test, finals, np.array([rival]))
        if tested == model and (attempt := self._attempt(ledger, each_end)):
            _, by_draws = difference.tested(attempt.parts[0].test, finals, np.array([rival]))
            bounds = by_draws.clip(bounds.least, bounds.most) if claim.scope == "pool" else by_draws
        return float(np.clip(estimate, bounds.least, bounds.most)), bounds

    def labels_to_overturn(self, ledger: Ledger, verdict: Verdict) -> int | None:
        """It takes a dozen forecasts, so a verdict comes without it."""
        best, scope = self._settings.models.index(verdict.best), self._settings.scope
        tolerance = self._settings.tolerance_items

        def is_overturned(changed: np.ndarray) -> bool:
            finals = self.forecast(dataclasses.replace(scorecard, labels=changed)).about(scope)
            belief = Belief.of_gaps(gaps_of(finals), tolerance, self._metric.least_gap)
            return bool(belief.within[best] < 0.5)

        rivals = self._rivals(verdict)
        if not (rivals and ledger.labels) or self._pool.predictions.size > _MOST_TO_REFIT:
            return None
        scorecard = self.scorecard(ledger)
        stakes = scorecard.stakes(self.outputs, best, rivals[0])
        return changes_to_overturn(scorecard.labels, stakes, is_overturned)

    @functools.cached_property
    def informative(self) -> np.ndarray:
        are_all_equal = (self.outputs == self.outputs[:, :1]).all()
        return self._metric.informative(self._pool) & ~are_all_equal

    def scorecard(self, ledger: Ledger) -> Scorecard:
        return sample.scorecard(self._metric, self._pool, ledger, self._groups)

    def forecast(self, scorecard: Scorecard) -> Forecast:
        """Its luck allows for groups, as far as they matter between the leading models."""
        forecast = self._forecast(scorecard.labels)
        forecast = forecast._replace(noise=scorecard.noise(forecast.luck, self._repeated_items))
        if not self._groups:
            return forecast
        order = forecast.order.tolist()
        pairs = ([order[0], rival] for rival in order[1 : 1 + _RIVALS])
        effects = [
            new_items.design_effect(self._groups, scorecard.leads(pair), self._differs(*pair))
            for pair in pairs
        ]
        return forecast._replace(design_effect=max(effects, default=1))

    def _differs(self, model: int, rival: int) -> np.ndarray:
        """[N] Whether the two models' outputs differ."""
        by_part = self.outputs[:, model] != self.outputs[:, rival]
        return by_part.reshape(len(self.outputs), -1).any(axis=1)

    def whole(self, labels: np.ndarray) -> Part:
        rows, queries = np.arange(len(self.outputs)), np.arange(labels.size)
        return Part("", rows, queries, self._evidence(labels), self._settings.tolerance_items)

    def _parts(self, labels: np.ndarray) -> list[Part]:
        """The slices."""
        settings, metric = self._settings, self._metric
        queries = self._kind.queries(*self._pool.predictions.shape)

        def part(name: str, rows: np.ndarray) -> Part:
            own, outputs = queries.of_items(rows).ravel(), metric.outputs(self._pool.take(rows))
            evidence = self._kind.guarantees.evidence(metric, outputs, metric.scaled(labels[own]))
            claim = Claim.of(
                settings.tolerance,
                settings.confidence,
                len(rows),
                metric.resolution,
                settings.scope,
            )
            return Part(name, rows, own, evidence, claim.tolerance)

        return list(map(part, self._slices.names, self._slices.rows)) if self._slices else []

    def _evidence(self, labels: np.ndarray) -> Evidence:
        return self._kind.guarantees.evidence(
            self._metric, self.outputs, self._metric.scaled(labels)
        )

    def _attempt(self, ledger: Ledger, claim: Claim | None = None) -> LiveConfirmation | None:
        """The latest one. Its draws can also be put to another claim than its own."""
        if not (freeze := ledger.freeze):
            return None
        claim = claim or dataclasses.replace(
            self._settings.claim, against=freeze.against, candidates=freeze.candidates
        )
        labels = only(ledger.label_array(), ~ledger.queries.mask(ledger.changed_by_review))
        parts = self._parts(labels) if freeze.each_slice else [self.whole(labels)]
        is_testable = all(has_test(part.evidence) for part in parts)
        return LiveConfirmation(parts, ledger, claim, self._groups) if is_testable else None

    def _rivals(self, verdict: Verdict) -> list[int]:
        # A ranked model may have been dropped by now.
        others = set(self._settings.models) - {verdict.best, *verdict.tied}
        names = [model.name for model in verdict.models if model.name in others]
        return [self._settings.models.index(name) for name in names[:_RIVALS]]

    def _new_adviser(self, strategy: Strategy) -> Adviser:
        if strategy.for_metric:  # of any other, only the picks are used, which suit any metric
            strategy = adapted(strategy, self._metric)
        return Adviser(strategy, self._metric, self._pool, self._settings.seed)

    def _forecast(self, labels: np.ndarray) -> Forecast:
        name, _, value_range = self._kind.forecasting
        if not (value_range or self.informative.any()):
            unseen = UNSEEN_VARIANCE**0.5 * standard_draws(len(self._settings.models), _DRAWS)
            return Forecast(np.zeros_like(unseen), unseen)
        forecast = self._adviser(registry.build(name)).forecast(labels)
        if not value_range:
            return forecast
        possible = value_range(self.outputs, self._metric.scaled(labels))  # a Gaussian has no ends
        return forecast._replace(
            pool=forecast.pool.clip(possible.least[:, None], possible.most[:, None])
        )
