"""A plan, in words and as a figure."""

from collections.abc import Iterator
from dataclasses import astuple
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
    about = f"these {count(plan.items, 'item')}"
    about = "new items like these" if plan.scope == "population" else about
    within = _tolerance(plan, plan.tolerance)
    aim = f"To be {100 * plan.confidence:g}% sure of a model within {within} on {about}"
    if plan.estimate.median is None:
        return f"{aim}, this pool is probably too small."
    answers = count(plan.estimate.median, _noun(plan))
    return f"{aim}, expect about {answers}. That is a rough forecast."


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
    ends = {
        aim: np.array([astuple(getattr(need, aim)) for need in plan.tolerances], float)
        for aim in _AIMS
        if getattr(plan, aim)
    }
    beyond = 1.3 * np.nanmax(list(ends.values()), initial=1)  # stands for "more than the pool"
    for shift, aim in zip((-0.08, 0.08), ends, strict=False):
        (title, colour), (low, median, high), across = _AIMS[aim], ends[aim].T, places + shift
        axes.vlines(across, low, np.nan_to_num(high, nan=beyond), colour, linewidth=6, alpha=0.3)
        axes.plot(across, median, "o-", color=colour, label=title)
        axes.plot(across, np.where(np.isnan(high), beyond, np.nan), "^", color=colour)
    axes.set_xticks(places, [f"{need.tolerance:g}" for need in plan.tolerances])
    axes.set(xlabel=f"Tolerance ({METRICS[plan.metric].unit()})", ylabel=f"{_noun(plan).title()}s")
    axes.set_ylim(bottom=0)
    items = count(plan.items, "simulated item" if is_simulated else "item")
    axes.set_title(f"Forecast for {items}")
    note = "▲ The pool may be too small" if plan.scope == "population" else None
    figure.legend(title=note, loc="outside lower center", ncols=2, frameon=False)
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
    if labels.median is None:
        return "probably too few items"
    if labels.high is None:
        return f"{labels.median:,}, if the pool suffices"
    return f"{labels.median:,} ({labels.low:,} to {labels.high:,})"
