"""How well a live selection's advice and its interval hold."""

import dataclasses
import itertools
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from experiments.output import Cell, cell, write_table
from experiments.study import Study, collection, real_collections
from jaxsel.data.collection import Collection
from jaxsel.data.pool import only
from jaxsel.kinds.registry import KINDS, describe, metric_for
from jaxsel.live.selection import Selection
from jaxsel.strategies.bayes_picker import bayes_picker
from jaxsel.strategies.contract import Belief, Strategy

_COLLECTIONS = ("pacs", "emotion", "cifar10_30", "sst2", "cola")
_BINARY = ("bank_marketing", "defects_openstack", "match_amazon_google")
_COSTS = (("0", "1", 1), ("1", "0", 10))
_BATCH = 20


class Course(NamedTuple):
    """What `status` said on the way to a confirmation."""

    is_confirmed: bool
    states: set[str]
    labels: int  # for the confirmation alone
    forecasts: list[float]  # each forecast of the labels to come, over the labels that came


def confirm(data: Collection, seed: int, tolerance: float, model: str | None = None) -> Course:
    """Without a model, it first labels until the estimate says stop, and tests the leader."""
    with tempfile.TemporaryDirectory() as folder:
        selection = _start(data, Path(folder), tolerance=tolerance, seed=seed)
        while model is None and not selection.status().can_stop:
            _label(selection, data, _BATCH)
        selection.confirm(model)
        seen = [selection.status()]
        while _state(seen[-1]) not in ("confirmed", "refuted"):
            _label(selection, data, _BATCH)
            seen.append(selection.status())
    last = seen.pop()
    return Course(
        is_confirmed=_state(last) == "confirmed",
        states=set(map(_state, seen)),
        labels=last.labels - (seen[0] if seen else last).labels,
        forecasts=[
            s.labels_remaining / (last.labels - s.labels) for s in seen if s.labels_remaining
        ],
    )


def live_forecasts(study: Study) -> None:
    """The leader within 0.5 points, and from the start the runner-up with 0.5 points to spare."""
    cells, seeds = [], range(max(study.realisations // 8, 3))
    for data in map(collection, _COLLECTIONS):
        accuracies = describe(data).accuracies
        assert accuracies is not None
        second = np.argsort(-accuracies)[1]
        room = round(100 * (accuracies.max() - accuracies[second]) + 0.5, 2)
        for name, courses in {
            "leader": [confirm(data, seed, 0.5) for seed in seeds],
            "runner-up": [confirm(data, seed, room, data.model_names[second]) for seed in seeds],
        }.items():
            cells += [cell(data, f"{name}: {key}", value) for key, value in _figures(courses)]
    write_table(study.folder / "live_forecasts", "What status foretells of a confirmation", cells)


def winners_interval(study: Study) -> None:
    """Forty simulated models that all flip coins, so that the sample alone picks the winner."""
    rng, runs = np.random.default_rng(0), 2 * study.realisations
    predictions, cells = rng.integers(2, size=(1000, 40)), []
    for name, before in {"the sample alone": 0, "50 chosen labels first": 50}.items():
        covered = 0
        for seed in range(runs):
            data = _simulated(predictions, rng.integers(2, size=1000))
            with tempfile.TemporaryDirectory() as folder:
                selection = _start(data, Path(folder), seed=seed)
                if before:
                    _label(selection, data, before)
                    selection.status()
                _label(selection, data, 100, uniform=True)
                status = selection.status()
            truth = np.mean(predictions[:, data.model_names.index(status.best)] == data.labels)
            assert status.accuracy
            covered += status.accuracy.low <= truth <= status.accuracy.high
        cells.append(Cell(name, "covered %", 100 * covered / runs, source="simulated"))
    write_table(study.folder / "winners_interval", f"The 95% interval, {runs} runs each", cells)


def value_intervals(study: Study) -> None:
    """The approximate intervals at their narrowest: for a model that was chosen beforehand."""
    jobs: list[tuple[Iterator[Collection], str]] = [
        (real_collections("probabilities", _BINARY), "f1 roc_auc balanced_accuracy cost log_loss"),
        (
            real_collections("probabilities", ["roman_numerals"]),
            "balanced_accuracy macro_f1 log_loss",
        ),
        (map(collection, ["emotion", "domain_drift"]), "balanced_accuracy macro_f1"),
        (real_collections("regression", ["bandgap", "m3"]), "mae rmse"),
    ]
    runs, cells = 3 * study.realisations, []
    for collections, metrics in jobs:
        for data, name, size in itertools.product(collections, metrics.split(), (100, 300)):
            covered, width = _coverage(data, name, size, runs)
            row = f"{data.title}, {name}"
            cells += [Cell(row, f"{size}: covered %", covered), Cell(row, f"{size}: width", width)]
    title = f"The 95% interval in {runs} samples, and its median width in points or % of the loss"
    write_table(study.folder / "value_intervals", title, cells)


def _coverage(data: Collection, name: str, size: int, runs: int) -> tuple[float, float]:
    """The models take turns. A sample that gives no value counts as a miss."""
    assert data.labels is not None
    metric = metric_for(data, name, costs=_COSTS if name == "cost" else None)
    pool, rng = data.pool(extras=metric.needs), np.random.default_rng(0)
    truths = abs(metric.value(metric.totals(metric.outputs(pool), data.labels)))
    covered, widths = 0, []
    for run in range(runs):
        model, order = run % data.num_models, rng.permutation(data.num_items)
        labels, sampled = only(data.labels, order < size), np.flatnonzero(order < size)
        found = (
            KINDS[name].scorecard(metric, pool, labels, sampled, 0.95, favourite=model).value(model)
        )
        if found and found.low is not None and found.high is not None:
            covered += found.low <= truths[model] <= found.high
            widths.append((found.high - found.low) / (truths[model] if metric.is_loss else 1))
    return 100 * covered / runs, 100 * float(np.median(widths))


def refitting(study: Study) -> None:
    """A simulation keeps a fit for a few labels, and a live selection refits after each one."""
    cells = []
    for data in map(collection, ("pacs", "emotion", "domain_drift", "sst2", "rte")):
        strategies, budget = (
            [bayes_picker(), _as_in_a_live_selection()],
            min(400, data.default_pool_size),
        )
        for row in study.run(data, strategies, budget=budget).summary():
            cells += [
                cell(data, f"{row['strategy']}: {key}", row[f"stop_{key}"])
                for key in ("share", "labels", "correct")
            ]
    write_table(study.folder / "refitting", "A 95% stop, with kept and with fresh fits", cells)


def _as_in_a_live_selection() -> Strategy:
    """It refits for every label and draws every model's count, until it is 95% sure."""
    plain: Any = bayes_picker()

    def judged(data: Any, params: Any, state: Any) -> tuple[Any, jax.Array]:
        expired = state._replace(decision=state.decision._replace(labels=jnp.float32(-jnp.inf)))
        state = plain.refit(data, params, expired)
        return state, plain.forecast(data, params, state)

    def belief(data: Any, params: Any, both: Any, tolerance: Any = 0) -> Belief:
        return Belief.of_gaps(both[1].max(axis=0) - both[1], tolerance)

    def recommend(data: Any, params: Any, both: Any) -> jax.Array:
        return both[1].mean(axis=1).round(3)

    def refit(data: Any, params: Any, both: Any) -> Any:
        has_stopped = (
            belief(data, params, both).within[recommend(data, params, both).argmax()] >= 0.95
        )
        return jax.lax.cond(has_stopped, lambda: both, lambda: judged(data, params, both[0]))

    return Strategy(
        name="live",
        prepare=plain.prepare,
        init=lambda data, params, key: judged(data, params, plain.init(data, params, key)),
        score=lambda data, params, both: plain.score(data, params, both[0]),
        update=lambda data, params, both, *seen: (
            plain.update(data, params, both[0], *seen),
            both[1],
        ),
        refit=refit,
        recommend=recommend,
        belief=belief,
    )


def _figures(courses: list[Course]) -> Iterator[tuple[str, float]]:
    passed = [course for course in courses if course.is_confirmed]
    yield "confirmed", len(passed)
    for state in ("out_of_reach", "overtaken"):
        yield state, sum(state in course.states for course in passed)
    if foretold := [course for course in passed if course.forecasts]:
        yield "labels", float(np.median([course.labels for course in foretold]))
        yield "first forecast / labels", float(np.median([c.forecasts[0] for c in foretold]))
        yield "any forecast / labels", float(np.median([f for c in foretold for f in c.forecasts]))


def _simulated(predictions: np.ndarray, labels: np.ndarray) -> Collection:
    return Collection(
        name="coins",
        source="simulated",
        predictions=predictions,
        labels=labels,
        model_names=tuple(f"coin_{model}" for model in range(predictions.shape[1])),
        class_names=("0", "1"),
    )


def _start(data: Collection, folder: Path, **options: Any) -> Selection:
    return Selection.start(dataclasses.replace(data, labels=None), folder / "pick", **options)


def _label(selection: Selection, data: Collection, count: int, uniform: bool = False) -> None:
    assert data.labels is not None
    items = [question.item_id for question in selection.ask(count, uniform=uniform)]
    rows = np.flatnonzero(np.isin(data.ids, items))
    selection.tell(
        dict(zip(data.ids[rows], np.array(data.class_names)[data.labels[rows]], strict=True))
    )


def _state(status: Any) -> str:
    return status.confirmation.state
