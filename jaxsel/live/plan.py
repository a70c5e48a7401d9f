"""How many answers a selection will need, forecast before it has any."""

import dataclasses
import tempfile
from pathlib import Path
from typing import Any

from jaxsel.core.claim import Scope
from jaxsel.live.selection import Selection

_OTHER_TOLERANCES = 0.25, 0.5, 1, 2, 4
_LOWER_CONFIDENCE = 0.9


@dataclasses.dataclass(frozen=True)
class Labels:
    """A range of labels or grades. None means that the whole pool would not be enough."""

    low: int | None
    median: int | None
    high: int | None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Need:
    tolerance: float
    estimate: Labels
    confirmation: Labels | None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Plan(Need):
    """What a selection will take with the default strategy, from its first label on.

    Attributes:
        tolerance: The one that was asked for.
        estimate: The labels until the estimate says stop: `low`, `median` and `high`.
        confirmation: The labels in all, until that model is confirmed too. None without a test.
        tolerances: Those three again, at this and some other tolerances.
        with_less_confidence: The labels to an estimate at 90%, if more than that was asked for.
        against_one: The labels to confirm the best model against one typical rival.
        confidence: The one that was asked for.
        scope: What the verdict would be about.
        metric: The name of the metric.
        items: The size of the pool.
    """

    tolerances: list[Need]
    with_less_confidence: Labels | None
    against_one: Labels | None
    confidence: float
    scope: Scope
    metric: str
    items: int


def plan(predictions: Any, **options: Any) -> Plan:
    """Forecasts the labels or grades that a selection will need. It stores nothing.

    Args:
        predictions: As for `Selection.start`.
        **options: Any of its options, such as `tolerance`, `metric` or `scope`.
    """
    with tempfile.TemporaryDirectory() as folder:
        selection = Selection.start(predictions, Path(folder, "plan.jaxsel"), **options)
        from jaxsel.live.verdict.effort import Effort  # JAX is slow to import

        with selection._file.thinking() as (analysis, ledger):
            effort, settings = Effort.of(analysis, ledger), ledger.settings

    def need(tolerance: float) -> Need:
        estimate = Labels(*effort.to_estimate(tolerance, confidence))
        in_all = Labels(*effort.to_confirm(tolerance, confidence)) if effort.has_test else None
        return Need(tolerance=tolerance, estimate=estimate, confirmation=in_all)

    tolerance, confidence = settings.tolerance, settings.confidence
    wider = [factor * tolerance for factor in (2, 4) if factor * tolerance < 100]
    others = sorted({tolerance, *wider, *_OTHER_TOLERANCES})
    less_sure = Labels(*effort.to_estimate(tolerance, _LOWER_CONFIDENCE))
    has_rivals = effort.has_test and len(settings.models) > 2
    return Plan(
        **vars(need(tolerance)),
        tolerances=[need(float(other)) for other in others],
        with_less_confidence=less_sure if confidence > _LOWER_CONFIDENCE else None,
        against_one=Labels(*effort.against_one(tolerance, confidence)) if has_rivals else None,
        confidence=confidence,
        scope=settings.scope,
        metric=settings.metric,
        items=settings.num_items // settings.repeats,
    )
