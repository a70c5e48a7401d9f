"""A plan, in words and as a figure."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from jaxsel.files import staged
from jaxsel.kinds.registry import KINDS, METRICS
from jaxsel.live.plan import Labels, Plan
from jaxsel.report.selection.terms import count

_AIMS = {
    "estimate": ("To an estimate", "#0072b2"),
    "confirmation": ("To a confirmation", "#d55e00"),
}


def summary(plan: Plan) -> str:
    about = f"these {count(plan.items, 'item')}" if plan.scope == "pool" else "new items like these"
    within = _tolerance(plan, plan.tolerance)
    aim = f"To be {100 * plan.confidence:g}% sure of a model within {within} on {about}"
    if plan.estimate.median is None:
        return f"{aim}, this pool is probably too small."
    return (
        f"{aim}, expect about {count(plan.estimate.median, _noun(plan))}. That is a rough forecast."
    )


def table(plan: Plan) -> tuple[list[str], list[list[str]]]:
    aims = [aim for aim in _AIMS if getattr(plan, aim)]
    rows = [
        [_tolerance(plan, need.tolerance), *(_range(getattr(need, aim)) for aim in aims)]
        for need in plan.tolerances
    ]
    return ["Tolerance", *(_AIMS[aim][0] for aim in aims)], rows


def advice(plan: Plan) -> Iterator[str]:
    """What would make the job cheaper."""
    now, noun = plan.estimate.median or np.inf, _noun(plan)
    wider = (need for need in plan.tolerances if need.tolerance > plan.tolerance)
    if need := next((need for need in wider if (need.estimate.median or np.inf) < 0.8 * now), None):
        answers = f"{need.estimate.median:,} {noun}s"
        yield f"With --tolerance {need.tolerance:g}, an estimate takes about {answers}."
    if plan.with_less_confidence and (fewer := plan.with_less_confidence.median) and fewer < now:
        yield f"With --confidence 0.9, it takes about {fewer:,}."
    if plan.against_one and plan.against_one.median:
        yield (
            "If a model need only keep up with the one in production, confirm --against takes "
            f"about {plan.against_one.median:,} {noun}s in all, if that is a middling one."
        )
    if plan.estimate.high is None:
        yield "More items would help: the pool may be too small to speak of new ones."


def draw(plan: Plan, path: Path, is_simulated: bool) -> None:
    from matplotlib.figure import Figure  # which is slow to import

    figure = Figure(figsize=(6, 4), dpi=150, layout="constrained")
    axes, places = figure.add_subplot(), np.arange(len(plan.tolerances))
    for shift, (aim, (title, colour)) in zip((-0.08, 0.08), _AIMS.items(), strict=True):
        if getattr(plan, aim):
            ends = [list(vars(getattr(need, aim)).values()) for need in plan.tolerances]
            low, median, high = np.array(ends, float).T
            top = np.nan_to_num(high, nan=np.nanmax(np.r_[low, median, high, plan.items]))
            axes.vlines(places + shift, low, top, colour, linewidth=6, alpha=0.3)
            axes.plot(places + shift, median, "o-", color=colour, label=title)
            axes.plot((places + shift)[np.isnan(high)], top[np.isnan(high)], "^", color=colour)
    axes.set_xticks(places, [f"{need.tolerance:g}" for need in plan.tolerances])
    axes.set(xlabel=f"Tolerance ({METRICS[plan.metric].unit()})", ylabel=f"{_noun(plan).title()}s")
    axes.set_ylim(bottom=0)
    axes.set_title(
        f"Forecast for {count(plan.items, 'simulated item' if is_simulated else 'item')}"
    )
    axes.legend(title="▲ may take more than the pool" if plan.scope == "population" else None)
    with staged(path.parent) as scratch:
        figure.savefig(scratch / path.name)


def _noun(plan: Plan) -> str:
    return KINDS[plan.metric].words.answer


def _tolerance(plan: Plan, points: float) -> str:
    sign = METRICS[plan.metric].gap_sign()
    return f"{points:g}{sign}" if sign else count(points, "point")


def _range(labels: Labels) -> str:
    if labels.low is None:
        return "too few items"
    if labels.median is None or labels.high is None:
        return f"{labels.low:,} or more, if the pool suffices"
    return f"{labels.median:,} ({labels.low:,} to {labels.high:,})"
