"""One moment of a selection: from its answers and their forecast to its verdict."""

import dataclasses
import functools
import math
from collections.abc import Sequence

import numpy as np

from jaxsel.certainty.evidence import counted, has_test
from jaxsel.core.finals import circle_in, leads_of
from jaxsel.core.status import Confirmation, Level, Model, Slice, Verdict
from jaxsel.kinds.scorecard import Scorecard
from jaxsel.live.history.ledger import Ledger
from jaxsel.live.verdict import gate, new_items, ranking, slices
from jaxsel.live.verdict.confirmation import LiveConfirmation, Standing
from jaxsel.live.verdict.gate import Pair
from jaxsel.live.verdict.new_items import Forecast
from jaxsel.live.verdict.slices import Part

_PRIOR_LABELS = 10  # what the models' votes are worth before any label, roughly
_WORTH_TRYING = 0.1  # the chance that labelling the whole pool would reach the confidence
_PROBABLE = 0.8  # the chance from which a circle is reported
_FEWEST_TO_GIVE_UP = 30  # labels; with fewer, the forecast underrates unusual models


@dataclasses.dataclass(frozen=True)
class Moment:
    ledger: Ledger
    scorecard: Scorecard
    forecast: Forecast
    whole: Part
    slices: Sequence[Part]
    attempt: LiveConfirmation | None
    informative: np.ndarray  # whether each query's answer could change how the models compare

    def verdict(self) -> Verdict:
        settings, models = self.ledger.settings, self._models
        confirmation, to_confirm = self._confirmation
        is_testing = confirmation is not None and not confirmation.is_decided
        best, cheaper, settled = self._choice
        remaining = self._labels_to_confidence(settled)
        if remaining is None:
            cheaper = cheaper[:0]
        level: Level = "confirmed" if best == self._passed else "estimate"
        lead = counted(self.whole.evidence).final_lead(best)
        if lead.is_certain(settings.tolerance_items):
            level = "certain"

        by_level = {"confirmed": settings.confidence, "certain": 1.0}
        confidence = by_level.get(level, models[best].probability_within)
        is_sure = level != "estimate" or (confidence >= settings.confidence and not is_testing)
        can_stop = bool(is_sure and not cheaper.size)
        is_too_small = not can_stop and self.is_pool_too_small
        remaining = to_confirm if is_testing else None if is_too_small else remaining
        is_tied = lead.is_tied & [model.price == models[best].price for model in models]
        on_new_items = settings.claim_on_new_items
        # A group's items may be alike in how hard they are, even where the gaps vary freely.
        in_groups = self.forecast._replace(design_effect=self.scorecard.group_size)
        circle, chance_of_circle = circle_in(self._finals, best)
        verdict = Verdict(
            best=settings.models[best],
            tied=[settings.models[k] for k in np.flatnonzero(is_tied) if k != best],
            labels=self.ledger.num_answers,
            confidence=float(confidence),
            level=level,
            can_stop=can_stop,
            labels_remaining=0 if can_stop else remaining,
            models=[models[model] for model in self._order],
            confirmation=confirmation,
            accuracy=self.scorecard.accuracy(best),
            value=self.scorecard.value(best, in_groups.about(settings.scope)),
            can_confirm=has_test(self.whole.evidence),
            positives=self.ledger.count(settings.positive),
            cheaper=[settings.models[k] for k in cheaper],
            candidate_chance=gate.chance_on_all(self._chances) if self._tested else None,
            population_confidence=new_items.chance(self.forecast, best, on_new_items),
            more_items=new_items.more_items(
                self.forecast, best, on_new_items, settings.num_items // settings.repeats
            ),
            judge=self.scorecard.judging(settings.models),
            position_bias=self.scorecard.position_bias(),
            circle=[settings.models[k] for k in circle] if chance_of_circle >= _PROBABLE else [],
            is_pool_too_small=is_too_small,
            slices=self._described_slices(self._tested if self.attempt else Pair(best)),
        )
        return dataclasses.replace(verdict, gate=gate.gate(verdict, self.ledger.tested.candidate))

    @functools.cached_property
    def _finals(self) -> np.ndarray:
        """[K, draws] Within the scope."""
        return self.forecast.about(self.ledger.settings.scope)

    @functools.cached_property
    def _order(self) -> np.ndarray:
        return ranking.ranked(self.forecast.pool, self.whole.evidence)

    @functools.cached_property
    def _models(self) -> list[Model]:
        evidence, own = counted(self.whole.evidence), self.scorecard.figures(self.forecast.pool)
        return ranking.prospects(self._finals, self._order, evidence, self.ledger.settings, own)

    @functools.cached_property
    def _choice(self) -> ranking.Choice:
        within = np.array([model.probability_within for model in self._models])
        claim = self.scorecard.metric.claim
        confirmation, failed = self._confirmation[0], None
        # To fall behind one rival says something about the best, but one slice does not.
        if confirmation and confirmation.state == "refuted" and not self.ledger.tested.each_slice:
            failed = self.ledger.settings.models.index(confirmation.candidate)
        best, cheaper, settled = ranking.choice(self._order, within, claim, self._passed, failed)
        if self._sure_endings is not None:  # no label would show that the others are good enough
            cheaper = cheaper[self._sure_endings[cheaper].mean(axis=1) >= _WORTH_TRYING]
        return ranking.Choice(best, cheaper, settled)

    @property
    def _passed(self) -> int | None:
        """The model that a test has shown to be within the tolerance of the best."""
        confirmation = self._confirmation[0]
        if not (self.attempt and confirmation and confirmation.state == "confirmed"):
            return None
        return self.attempt.candidate if self.attempt.is_against_all else None

    @functools.cached_property
    def _sure_endings(self) -> np.ndarray | None:
        """Beyond the scope "pool", and once the forecast has labels to go by."""
        settings = self.ledger.settings
        if settings.scope == "pool" or not self._is_informed:
            return None
        return new_items.would_be_sure(self.forecast, settings.claim, self._order)

    @property
    def _is_informed(self) -> bool:
        if len(labels := self.ledger.labels) >= _FEWEST_TO_GIVE_UP:
            return True
        return not (self.informative & ~self.ledger.queries.mask(labels)).any()

    @property
    def is_pool_too_small(self) -> bool:
        confirmation = self._confirmation[0]
        if self._sure_endings is None:
            return False
        if confirmation and not confirmation.is_decided:  # some slices may still be decided
            return confirmation.state == "out_of_reach" and not self.ledger.tested.each_slice
        return bool(self._sure_endings.any(axis=0).mean() < _WORTH_TRYING)

    def _labels_to_confidence(self, confidence: float) -> int | None:
        """Supposes that the doubt goes on shrinking by the same factor with each label."""
        ledger = self.ledger
        unasked = ~ledger.queries.mask(ledger.touched)
        left = int((unasked & self.informative).sum()) + len(ledger.pending)
        so_far = math.log1p(-min(max(confidence, 0.05), 0.999))
        more = math.log1p(-ledger.settings.confidence) / so_far - 1
        spent = int(self.informative[list(ledger.labels)].sum())
        return min(max(math.ceil(more * (spent + _PRIOR_LABELS)), 1), left) or None

    @functools.cached_property
    def _tested(self) -> Pair | None:
        return Pair.of(self.ledger.tested, self.ledger.settings)

    @functools.cached_property
    def _tested_leads(self) -> list[np.ndarray]:
        """[K, draws] The candidate's leads on each part that its test is about."""
        assert self._tested
        if self.ledger.tested.each_slice:
            return self._leads_on_slices(self._tested.model)
        return [leads_of(self._finals, self._tested.model)]

    @functools.cached_property
    def _chances(self) -> list[float]:
        """Of the tested claim, on each of those parts."""
        assert self._tested
        parts = self.slices if self.ledger.tested.each_slice else [self.whole]
        model, rivals = self._tested.model, self._tested.rivals(self.ledger.settings)
        return [
            gate.chance_on(part, leads, model, rivals)
            for part, leads in zip(parts, self._tested_leads, strict=True)
        ]

    @functools.cached_property
    def _standings(self) -> list[Standing]:
        assert self.attempt
        leads = self._tested_leads
        if not self.ledger.tested.each_slice:  # under either scope, the pool's labels decide it
            leads = [leads_of(self.forecast.pool, self.attempt.candidate)]
        found = zip(self.attempt.parts, leads, self._chances, strict=True)
        return [part.standing(own_leads, chance) for part, own_leads, chance in found]

    @functools.cached_property
    def _confirmation(self) -> tuple[Confirmation | None, int | None]:
        if not (self.attempt and self._tested):
            return None, None
        chance, (model, against) = gate.chance_on_all(self._chances), self._tested
        found, remaining = self.attempt.outcome(
            self._standings, self.forecast.pool, self._order, chance
        )
        if self.ledger.tested.each_slice:
            return found, remaining
        claim = dataclasses.replace(self.ledger.settings.claim_on_new_items, against=against)
        on_new_items = new_items.chance(self.forecast, model, claim)
        return dataclasses.replace(found, population_confidence=on_new_items), remaining

    def _leads_on_slices(self, model: int) -> list[np.ndarray]:
        finals = self.forecast.about("population")
        return slices.leads_on(self.slices, self.whole.evidence, model, leads_of(finals, model))

    def _described_slices(self, pair: Pair | None) -> list[Slice]:
        assert pair
        settings, rivals = self.ledger.settings, pair.rivals(self.ledger.settings)
        if not (self.slices and rivals.size):
            return []
        is_tested = self.attempt and self.ledger.tested.each_slice
        leads = self._tested_leads if is_tested else self._leads_on_slices(pair.model)
        states = [each.state for each in self._standings] if is_tested else [None] * len(leads)
        names = [settings.models[k] for k in rivals]
        found = [
            slices.described(part, own[rivals], names, settings, state)
            for part, own, state in zip(self.slices, leads, states, strict=True)
        ]
        return sorted(found, key=lambda each: (not each.flagged, -each.gap_low, each.name))
