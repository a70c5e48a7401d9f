"""Every model's prospects: exact where counting decides them, and otherwise from a forecast."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from jaxsel.certainty.certificate import FinalLead, cannot_win
from jaxsel.certainty.evidence import Evidence
from jaxsel.core.claim import Claim
from jaxsel.core.finals import gaps_of, values_of
from jaxsel.core.metric import Metric
from jaxsel.core.settings import Settings
from jaxsel.core.status import Model
from jaxsel.strategies.contract import Belief

_LEAST_DOUBT = 1e-4
_MOST_COMPARISONS = 10**9  # about two seconds of counting; models beyond it keep their estimate


def ranked(finals: np.ndarray, evidence: Evidence) -> np.ndarray:
    """[K] The models from the highest expected final value down, from draws [K, any] of it."""
    means = values_of(finals).mean(axis=1).round(3)  # exact ties stay ties
    order = np.argsort(-means, kind="stable")
    # The forecast cannot resolve the smallest leads, which counting may have proved.
    while (most := evidence.final_lead(order[0]).most).min() < 0:
        order = np.r_[most.argmin(), order[order != most.argmin()]]
    return order


class Choice(NamedTuple):
    best: int
    cheaper: np.ndarray  # the models that cost less, and may still be within the tolerance
    settled: float  # the chance that `best` is within the tolerance, and that none of those is


def choice(
    order: np.ndarray,
    within: np.ndarray,
    claim: Claim | None,
    passed: int | None,
    failed: int | None,
) -> Choice:
    """The model to recommend. A test that a model has passed or failed overrules its chance."""
    within = within.copy()
    if passed is not None:
        within[passed], order = 1, np.r_[passed, order[order != passed]]
    if failed is not None:
        within[failed], order = 0, np.r_[order[order != failed], failed]
    if claim is None:
        return Choice(int(order[0]), order[:0], within[order[0]])
    best = int(order[claim.choices(within)[order]][0])
    cheaper = order[claim.undercutting(within, best)[order]]
    return Choice(best, cheaper, claim.settled(within, best))


def prospects(
    finals: np.ndarray,
    order: np.ndarray,
    evidence: Evidence,
    settings: Settings,
    figures: Sequence[Mapping[str, float]],
) -> list[Model]:
    """Each model's chances and expected gap, in the order in which the models are stored."""
    tolerance, drawn_gaps = settings.tolerance_items, gaps_of(finals)
    belief = Belief.of_gaps(drawn_gaps, tolerance, evidence.metric.least_gap)
    lead = evidence.final_lead(order[0])
    # Only a model that is sure to stay close to the leader can be sure to stay close to all.
    close = order[cannot_win(-lead.most, tolerance)[order]]
    counted = close[: 1 + _MOST_COMPARISONS // max(evidence.cost, 1)]
    own_leads = {model: evidence.final_lead(model) for model in counted.tolist()}

    def chance(model: int, estimate: float, tolerance: float) -> float:
        if lead.least[model] > tolerance:
            return 0.0
        return _overruled(estimate, own_leads.get(model), tolerance)

    gaps = 100 * np.maximum(belief.regret, lead.least) / settings.num_items
    tail = (1 - settings.confidence) / 2
    lows, highs = 100 * np.quantile(drawn_gaps, [tail, 1 - tail], axis=1) / settings.num_items
    return [
        Model(
            name=name,
            probability_best=chance(model, belief.best[model], 0),
            probability_within=chance(model, belief.within[model], tolerance),
            expected_gap=round(float(gaps[model]), 4),
            gap_low=round(float(min(lows[model], gaps[model])), 4),
            gap_high=round(float(max(highs[model], gaps[model])), 4),
            price=settings.prices[model] if settings.prices else None,
            **figures[model],
        )
        for model, name in enumerate(settings.models)
    ]


def chance_within(gaps: np.ndarray, counted: FinalLead, tolerance: float, metric: Metric) -> float:
    """That a model's gap is within the tolerance, from draws of it and from counting."""
    estimate = Belief.of_gaps(gaps[None], tolerance, metric.least_gap).within[0]
    return _overruled(estimate, counted, tolerance)


def unproved(estimate: float) -> float:
    """Only counting gives a chance of exactly 0 or 1."""
    return min(max(round(float(estimate), 4), _LEAST_DOUBT), 1 - _LEAST_DOUBT)


def _overruled(estimate: float, counted: FinalLead | None, tolerance: float) -> float:
    """The chance of being within the tolerance: that of counting, if it decides."""
    if counted and counted.is_refuted(tolerance):
        return 0.0
    if counted and counted.is_certain(tolerance):
        return 1.0
    return unproved(estimate)
