"""How much better one model is than others: a forecast, between bounds that need no forecast."""

import numpy as np

from jaxsel.certainty.evidence import Evidence, counted
from jaxsel.certainty.sequential import SequentialTest
from jaxsel.core.finals import leads_of
from jaxsel.core.ranges import Range


def tested(test: SequentialTest, finals: np.ndarray, rivals: np.ndarray) -> tuple[float, Range]:
    """The candidate's forecast lead over the first rival, and bounds on that over the best of them.

    `finals` [K, draws] is the forecast of the models' values.
    """
    evidence, unit = test.evidence, _unit(test.evidence)
    ranges = evidence.difference(test.candidate, test.sums)[rivals]
    bounds = Range(float(ranges.least.min() * unit), float(ranges.most.min() * unit))
    leads = leads_of(finals, test.candidate).mean(axis=1, keepdims=True)
    estimate = (test.as_gains(leads) if evidence.metric.is_loss else leads)[rivals[0], 0]
    return float(np.clip(estimate * unit, bounds.least, bounds.most)), bounds


def untested(
    evidence: Evidence, finals: np.ndarray, model: int, rival: int
) -> tuple[float | None, Range | None]:
    """The same under a metric without a test, which has no bounds until counting settles it."""
    if evidence.is_labelled.all() and evidence.metric.scope == "pool":
        totals = evidence.values_so_far * evidence.num_items
        exact = float((totals[model] - totals[rival]) * _unit(evidence))
        return exact, Range(exact, exact)
    if counted(evidence).final_lead(model).is_tied[rival]:
        return 0.0, Range(0.0, 0.0)
    if evidence.metric.is_loss:  # the forecast is a share of a loss that is not known
        return None, None
    return float(leads_of(finals, model)[rival].mean() * _unit(evidence)), None


def _unit(evidence: Evidence) -> float:
    """From a sum over the items to points, or to a loss's own unit."""
    return (1 if evidence.metric.is_loss else 100) / evidence.num_items
